"""Macro series as known at each month's close, and regime features scaled on their own past."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import day_numbers, month_numbers
from gbm_pipeline.common.months import Month
from gbm_pipeline.factors.factor import Factor
from gbm_pipeline.factors.window import Window

if TYPE_CHECKING:
    import pandas as pd

EXPIRY_MONTHS = 13
"""No value counts for longer, however slow its series."""
EXPIRY_PERIODS = 2.5
SHORTEST_EXPIRY_DAYS = 10
"""Enough for a long weekend at the month's end, after a week of holidays."""
FEWEST_MONTHS = 12


def known_by_month(macro: pd.DataFrame, first: Month, last: Month) -> dict[str, np.ndarray]:
    """For each series in rows of the `macro` table: its newest observation's latest vintage at each month's close.

    It is NaN once `EXPIRY_PERIODS` of the series' own period have passed since it was published.
    """
    wanted = np.arange(months.number(first), months.number(last) + 1)
    last_days = day_numbers((wanted + 1).astype("datetime64[M]")) - 1
    known = {}
    for series, rows in macro.groupby("series", sort=True, observed=True):
        newest = rows[rows["date"] >= rows["date"].cummax()]
        steps = newest["date"].drop_duplicates().diff().dt.days
        period = steps.rolling(5, min_periods=1).median().reindex(newest.index).ffill().fillna(np.inf).to_numpy()
        at = np.searchsorted(month_numbers(newest["month"]), wanted, side="right") - 1
        age = last_days - day_numbers(newest["published"])[at]
        current = (at >= 0) & (wanted - month_numbers(newest["published"])[at] <= EXPIRY_MONTHS)
        current &= age <= np.maximum(EXPIRY_PERIODS * period[at], SHORTEST_EXPIRY_DAYS)
        known[str(series)] = np.where(current, newest["value"].to_numpy()[at], np.nan)
    return known


def _own_percentile(series: str, change_over: int, window: Window) -> np.ndarray:
    path = window.macro(series)
    if change_over:
        path = path[change_over:] - path[:-change_over]
    past = path[~np.isnan(path)]
    if len(past) < FEWEST_MONTHS or np.isnan(path[-1]):
        return np.array(np.nan)
    return np.mean(past <= path[-1])


def regime_factors(macro_series: Sequence[str]) -> list[Factor]:
    return [
        Factor(
            f"{series.lower()}_{name}",
            "macro",
            f"The {meaning} of {series}, as a percentile of its own month-ends so far.",
            partial(_own_percentile, series, change_over),
            needs=(f"macro:{series}",),
            ranked=False,
            feature_set="macro",
        )
        for series in macro_series or ["VIXCLS"]
        for name, meaning, change_over in (("level", "level", 0), ("change_3m", "3-month change", 3))
    ]
