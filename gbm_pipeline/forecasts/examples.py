"""What forecasters learn from and are asked: for each quarter, the features known then and the next change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import day_numbers, month_numbers
from gbm_pipeline.forecasts import features
from gbm_pipeline.forecasts.columns import TARGETS
from gbm_pipeline.forecasts.lags import Quarters, mean

MILLION = 1e6
MISSING = -1e6
"""Stands for an unknown feature, below any real value, so that one split sets those rows apart."""
FEWEST_CHANGES = 4
"""Changes on the year that a company needs before it is forecast: eight quarters of history."""


def transformed(target: str, dollars: np.ndarray) -> np.ndarray:
    """Log for revenue; asinh of $ millions for figures that can be negative."""
    return features.log(dollars) if target == "revenue" else np.arcsinh(dollars / MILLION)


@dataclass(frozen=True)
class Examples:
    """One row per company and origin: the month in which a quarter became known, and the next is forecast."""

    target: str
    names: list[str]
    ticker: np.ndarray
    month: np.ndarray
    is_origin: np.ndarray
    """False where a newer quarter arrived in the same month; such a row is only learnt from."""
    values: np.ndarray
    history: np.ndarray
    """The target's lags, in dollars."""
    history_ends: np.ndarray
    baseline: np.ndarray
    """A rule-of-thumb forecast. Trees cannot extrapolate, so they predict the change from this."""
    scale: np.ndarray
    """The seasonal naive's mean absolute error over the company's history so far: the denominator of MASE."""
    usual_miss: np.ndarray
    """The baseline's mean absolute error over the last two years: the unit of intervals."""
    actual: np.ndarray
    actual_month: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, **{name: v[rows] for name, v in vars(self).items() if isinstance(v, np.ndarray)})

    def settled_before(self, month: int) -> Self:
        """The rows whose next quarter was on file before `month`."""
        return self.take((np.maximum(self.actual_month, self.month) < month) & ~np.isnan(self.label))

    @property
    def naive(self) -> np.ndarray:
        return self.history[:, 3]

    @property
    def period_end(self) -> np.ndarray:
        """When the forecast quarter should end: a year after the same quarter last did."""
        return (pd.to_datetime(self.history_ends[:, 3], unit="D") + pd.DateOffset(years=1)).to_numpy("datetime64[D]")

    @property
    def label(self) -> np.ndarray:
        return transformed(self.target, self.actual) - transformed(self.target, self.baseline)

    @property
    def weight(self) -> np.ndarray:
        """Scaled error per unit of label, so that absolute loss on labels comes close to MASE on levels."""
        weight = np.hypot(self.baseline, MILLION) / self.scale
        weight = np.minimum(weight, np.quantile(weight, 0.95))
        return weight / weight.mean()

    def level(self, change: np.ndarray) -> np.ndarray:
        moved = transformed(self.target, self.baseline) + change
        return np.exp(moved) if self.target == "revenue" else np.sinh(moved) * MILLION


def examples_by_target(
    panel: pd.DataFrame, returns: pd.DataFrame, macro: pd.DataFrame, macro_series: Sequence[str]
) -> dict[str, Examples]:
    """From rows of `quarterly_panel`, `monthly_returns` and `macro`. A company is included target by target."""
    quarters = Quarters(panel)
    revenue, shared = features.revenue_features(quarters)
    shared |= features.stock_returns(quarters, returns) | features.macro_changes(quarters, macro, macro_series)
    return {target: _examples(quarters, target, revenue, shared) for target in TARGETS}


def _examples(quarters: Quarters, target: str, revenue: np.ndarray, shared: Mapping[str, np.ndarray]) -> Examples:
    rows, history = quarters.rows, quarters.lags(target)
    baseline, columns = revenue, dict(shared)
    if target != "revenue":
        baseline, guesses, ratios = features.margin_features(quarters, target, revenue)
        columns |= {name: transformed(target, guess) - transformed(target, baseline) for name, guess in guesses.items()}
        columns |= ratios
    yearly_changes = np.abs(history[:, :8] - history[:, 4:12])
    scale = quarters.mean_so_far(yearly_changes[:, 0], FEWEST_CHANGES)
    misses = np.abs(history[:, :8] - quarters.lags(baseline)[:, 1:9])
    month, newest = month_numbers(rows["month"]), rows["is_newest"].to_numpy(bool)
    values = np.column_stack(list(columns.values()))
    everything = Examples(
        target,
        list(columns),
        rows["ticker"].to_numpy(),
        month,
        ~rows.duplicated(["ticker", "month", "is_newest"], keep="last").to_numpy(),
        np.where(np.isfinite(values), values, MISSING).astype(np.float32),
        history,
        quarters.lags(day_numbers(rows["period_end"])),
        baseline,
        scale,
        # The second term keeps a short or lucky record from giving an interval of no width.
        mean(misses, 0.25 * mean(yearly_changes, scale)),
        quarters.following(target),
        quarters.following(month),
    )
    return everything.take(newest & (scale > 0) & ~np.isnan(baseline + history[:, 0] + history[:, 3]))
