"""80% intervals for forecasts, from the errors that were known when each was made, and their score."""

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import month_numbers

COVERAGE = 0.8
FEWEST_ERRORS = 20
LAST_MISS_WEIGHT = 0.25
RECENT_MONTHS = 3
RECENT_ERRORS = 200
"""In a small market, the recent errors reach further back than those months to find this many."""
CALMEST = 0.1
"""A run of exact forecasts must not give an interval of no width."""
DEEPEST_FALL = 1e-3
"""The least share of its forecast that a revenue counts as, since zero has no log."""


def intervals(rows: pd.DataFrame) -> pd.DataFrame:
    """`low` and `high` for one model's forecasts of one target, given as rows of `with_outcomes`.

    Split conformal: the 10th and 90th percentiles of all errors settled by each origin, in units of the company's own
    miss times the market's turbulence. NaN while too few have settled.
    """
    rows = rows.sort_values(["actual_month", "ticker", "month"])
    origins, known = month_numbers(rows["month"]), month_numbers(rows["actual_month"].dropna())
    forecast, residual = rows["forecast"].to_numpy(), rows["residual"].to_numpy()
    # Revenue falls by a share of itself, so its shortfalls count in logs and its floor stays above zero.
    revenue = np.where((rows["target"] == "revenue") & (forecast > 0), forecast, np.nan)
    shortfall = revenue * np.log((1 + residual / revenue).clip(DEEPEST_FALL))
    error = np.where(shortfall < 0, shortfall, residual)[: len(known)]

    unit = _own_miss(rows)
    unit = unit * _turbulence(np.abs(error) / unit[: len(known)], known, origins)
    scaled, offsets = error / unit[: len(known)], np.full((len(rows), 2), np.nan)
    for month in np.unique(origins):
        if len(past := scaled[known <= month]) >= FEWEST_ERRORS:
            low, high = np.quantile(past, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], method="weibull")
            offsets[origins == month] = min(low, 0), max(high, 0)
    below, above = offsets.T * unit
    low = np.where(rows["target"] == "revenue", forecast * np.exp(below / np.fmax(revenue, 1)), forecast + below)
    return pd.DataFrame({"low": np.minimum(low, forecast), "high": forecast + above}, rows.index)


def _own_miss(rows: pd.DataFrame) -> np.ndarray:
    """The company's usual miss, moved towards its last. So a shock widens the intervals of those that it hit."""
    before = rows.sort_values("month").groupby("ticker")[["residual", "actual_month"]].shift().reindex(rows.index)
    last = before["residual"].abs().where(before["actual_month"] <= rows["month"], rows["usual_miss"])
    return ((1 - LAST_MISS_WEIGHT) * rows["usual_miss"] + LAST_MISS_WEIGHT * last).to_numpy()


def _turbulence(sizes: np.ndarray, known: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """For each origin, the root of the median size of the recent errors. Only a part of a shock carries on."""
    turbulence = np.ones(len(origins))
    for month in np.unique(origins):
        start, stop = np.searchsorted(known, [month - RECENT_MONTHS, month], side="right")
        if stop >= FEWEST_ERRORS:
            recent = sizes[min(start, max(stop - RECENT_ERRORS, 0)) : stop]
            turbulence[origins == month] = np.sqrt(max(np.median(recent), CALMEST))
    return turbulence


def interval_score(low: pd.Series, high: pd.Series, actual: pd.Series) -> pd.Series:
    """Winkler's score: the width, plus ten times the distance by which the outcome fell outside. Lower is better."""
    return high - low + 2 / (1 - COVERAGE) * (actual - actual.clip(low, high)).abs()
