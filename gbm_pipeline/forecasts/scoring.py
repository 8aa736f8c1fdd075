"""Forecasts against what was then filed: MASE with intervals, and the choice of a model."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import month_numbers
from gbm_pipeline.config.forecasts import MODELS, NAIVE
from gbm_pipeline.forecasts.columns import SERVED, TARGETS
from gbm_pipeline.forecasts.intervals import interval_score
from gbm_pipeline.forecasts.lags import TOLERANCE_DAYS, mean

RESAMPLES = 500
FEWEST_QUARTERS = 4
"""Calendar quarters of scored forecasts before an interval is given, or any model is trusted over the naive."""


def with_outcomes(forecasts: pd.DataFrame, panel: pd.DataFrame) -> pd.DataFrame:
    """`forecasts` in their order, with `actual`, the month it became known and `residual`; NaN until filed."""
    actuals = panel.melt(["ticker", "period_end", "month"], list(TARGETS), "target", "actual").dropna()
    actuals = actuals.rename(columns={"month": "actual_month"}).astype({"ticker": str, "target": str})
    if forecasts.empty:
        return forecasts.assign(actual=np.nan, actual_month=forecasts["month"], residual=np.nan)
    joined = pd.merge_asof(
        forecasts.assign(row=np.arange(len(forecasts))).sort_values("period_end"),
        actuals.sort_values("period_end"),
        on="period_end",
        by=["ticker", "target"],
        direction="nearest",
        tolerance=pd.Timedelta(days=TOLERANCE_DAYS),
    )
    joined = joined.sort_values("row", ignore_index=True).drop(columns="row")
    return joined.assign(residual=joined["actual"] - joined["forecast"])


class Standing(NamedTuple):
    """A row of `forecast_leaderboard`. Lows and highs are NaN under `FEWEST_QUARTERS`."""

    model: str
    points: int
    companies: int
    mase: float
    mase_low: float
    mase_high: float
    versus_naive: float
    versus_naive_low: float
    versus_naive_high: float
    coverage: float
    interval_score: float


class Contest:
    """One target's models on the points that they share, from rows of `with_outcomes`.

    A point's error is |actual - forecast| over the company's scale at the origin. MASE is the mean over companies of
    each one's mean error.
    """

    def __init__(self, rows: pd.DataFrame) -> None:
        rows = rows.dropna(subset="actual")
        if "served" in rows:
            rows = pd.concat([rows, rows[rows["served"]].assign(model=SERVED)], ignore_index=True)
        low, high = (rows.get(end, pd.Series(np.nan, rows.index)) for end in ("low", "high"))
        parts = {
            "error": rows["residual"].abs() / rows["scale"],
            "covered": rows["actual"].between(low, high).astype(float).where(low.notna()),
            "interval_score": interval_score(low, high, rows["actual"]) / rows["scale"],
        }
        wide = rows.assign(**parts).pivot(index=["actual_month", "ticker", "month"], columns="model", values=[*parts])
        self.models = [model for model in (*MODELS, SERVED) if ("error", model) in wide]
        # Until there is enough to learn from, the naive forecasts alone. Those points are no contest.
        wide = wide.loc[wide.reindex(columns=[("error", model) for model in MODELS[1:]]).notna().any(axis=1)]
        self._errors, self._covered, self._interval_scores = (
            wide[[(part, m) for m in self.models]].to_numpy(float) for part in parts
        )
        if np.isnan(self._errors).any():
            raise AssertionError("the models were not scored on the same points")
        self._settled, self._origin = (month_numbers(wide.index.get_level_values(n)) for n in ("actual_month", "month"))
        self._company = wide.index.get_level_values("ticker").factorize(sort=True)[0]
        self._draws: dict[tuple[int, int], np.ndarray] = {}

    def winner(self, month: int) -> str:
        """On points settled by `month`: the most explainable model that the best does not beat by more than chance."""
        draws = self._judged(month)[1]
        if len(draws) <= 1:
            return NAIVE
        draws = draws[:, [model != SERVED for model in self.models]]
        behind = draws[1:] - draws[1:, [draws[0].argmin()]]
        return self.models[np.argmax(np.quantile(behind, 0.025, axis=0) <= 0)]

    def standings(self, month: int, since: int = 0) -> list[Standing]:
        """A row per model, on the points settled by `month` whose origin is not before `since`."""
        points, draws = self._judged(month, since)
        companies, rows = len(np.unique(self._company[points])), []
        for column, model in enumerate(self.models if points.any() else []):
            mase, versus_naive = _with_interval(draws[:, column]), _with_interval(draws[:, column] / draws[:, 0])
            coverage, score = mean(np.array([self._covered[points, column], self._interval_scores[points, column]]))
            rows.append(Standing(model, int(points.sum()), companies, *mase, *versus_naive, coverage, score))
        return rows

    def _judged(self, month: int, since: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The points that count, and their `_mase`, which a month's winner and its standings share."""
        points = (self._settled <= month) & (self._origin >= since)
        if (month, since) not in self._draws:
            self._draws[month, since] = self._mase(points)
        return points, self._draws[month, since]

    def _mase(self, points: np.ndarray) -> np.ndarray:
        """By model: the MASE, then its resamples. Shocks hit many companies at once, so quarters are drawn too."""
        if not points.any():
            return np.empty((0, len(self.models)))
        company, quarter = (
            np.unique(key[points], return_inverse=True)[1] for key in (self._company, self._origin // 3)
        )
        shape = company.max() + 1, quarter.max() + 1
        of_company, of_quarter = _bootstrap_weights(*shape)

        def totals(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(company * shape[1] + quarter, values, shape[0] * shape[1]).reshape(shape) @ of_quarter

        weight = of_company / totals(None)
        return np.column_stack([np.einsum("cr,cr->r", totals(errors), weight) for errors in self._errors[points].T])


@lru_cache(16)
def _bootstrap_weights(companies: int, quarters: int) -> tuple[np.ndarray, np.ndarray]:
    """Of each company and each quarter, by resample. The first column is the sample itself."""
    rng, resamples = np.random.default_rng(0), RESAMPLES if quarters >= FEWEST_QUARTERS else 0
    of_company, of_quarter = (
        np.hstack([np.ones((count, 1)), rng.standard_exponential((count, resamples))])
        for count in (companies, quarters)
    )
    return of_company / of_company.sum(0), of_quarter


def contests_in(outcomes: pd.DataFrame) -> dict[str, Contest]:
    return {target: Contest(rows) for target in TARGETS if len(rows := outcomes[outcomes["target"] == target])}


def leaderboard_rows(contests: Mapping[str, Contest], month: int, since: int = 0) -> pd.DataFrame:
    rows = [(target, *row) for target, contest in contests.items() for row in contest.standings(month, since)]
    return pd.DataFrame(rows, columns=["target", *Standing._fields])


def _with_interval(draws: np.ndarray) -> tuple[float, float, float]:
    low, high = np.quantile(draws[1:], [0.025, 0.975]) if len(draws) > 1 else (np.nan, np.nan)
    return draws[0], low, high
