"""Small array helpers that the core shares."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month

if TYPE_CHECKING:
    import pandas as pd


def rank(values: np.ndarray, tolerance: float = 0) -> np.ndarray:
    """Ranks from 1, with ties averaged and NaN kept. Equal to pandas' `rank`, without its cost per call.

    Neighbours within `tolerance` are tied.
    """
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    ordered = values[order]
    edges = np.flatnonzero(np.concatenate(([True], ordered[1:] > ordered[:-1] + tolerance, [True])))
    ranks = np.full(len(values), np.nan)
    if len(order):
        ranks[order] = np.repeat((edges[:-1] + edges[1:] + 1) / 2, np.diff(edges))
    return ranks


def centred_rank(values: np.ndarray, tolerance: float = 0) -> np.ndarray:
    """Ranks spread evenly over (-0.5, 0.5)."""
    return (rank(values, tolerance) - 0.5) / max(np.count_nonzero(~np.isnan(values)), 1) - 0.5


def correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Pearson's correlation; NaN under three pairs or where either side is constant."""
    if len(a) < 3:
        return np.nan
    a, b = a - a.mean(), b - b.mean()
    scale = np.sqrt((a * a).sum() * (b * b).sum())
    return float((a * b).sum() / scale) if scale > 0 else np.nan


def rank_correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Spearman's correlation over the pairs in which both are known."""
    known = ~(np.isnan(a) | np.isnan(b))
    return correlation(rank(a[known]), rank(b[known]))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom`, missing unless `bottom` is positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def group_mean(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each value, the mean of the known values that share its group code."""
    known = ~np.isnan(values)
    return ratio(np.bincount(groups, np.where(known, values, 0)), np.bincount(groups, known))[groups]


def day_numbers(dates: pd.Series | np.ndarray) -> np.ndarray:
    """Days since 1970-01-01 for each date."""
    return np.asarray(dates).astype("datetime64[D]").view(np.int64)


def month_numbers(dates: pd.Series | np.ndarray) -> np.ndarray:
    """Months since 1970-01 for each date."""
    days = day_numbers(dates)
    if len(days) == 0:
        return days
    # numpy's calendar arithmetic is slow on millions of rows, so it is done once per distinct day.
    first = days.min()
    calendar = np.arange(first, days.max() + 1).astype("datetime64[D]").astype("datetime64[M]")
    return calendar.view(np.int64)[days - first]


def month_slices(numbers: np.ndarray) -> dict[int, slice]:
    """The rows of each month number in a sorted array."""
    found, starts, counts = np.unique(numbers, return_index=True, return_counts=True)
    return {int(m): slice(int(start), int(start + n)) for m, start, n in zip(found, starts, counts, strict=True)}


def positions(tickers: pd.Series, among: pd.Index) -> np.ndarray:
    """Where each ticker stands in `among`; -1 if absent."""
    codes, distinct = tickers.factorize()
    return among.get_indexer(distinct.astype(str))[codes]


def monthly_matrices(
    frame: pd.DataFrame, columns: Sequence[str], first: Month, last: Month, tickers: pd.Index
) -> dict[str, np.ndarray]:
    """Columns of a frame with month and ticker as months-by-tickers matrices, NaN where there is no row."""
    row, column = month_numbers(frame["month"]) - months.number(first), positions(frame["ticker"], tickers)
    keep = slice(None) if (column >= 0).all() else column >= 0
    cells, matrices = (row * len(tickers) + column)[keep], {}
    for name in columns:
        matrices[name] = np.full((len(months.span(first, last)), len(tickers)), np.nan)
        matrices[name].ravel()[cells] = frame[name].to_numpy(float, na_value=np.nan)[keep]
    return matrices


def normal_scores(values: np.ndarray) -> np.ndarray:
    """The normal quantile of each value's rank; 0 where it is missing."""
    ranks = rank(values)
    quantiles = _normal_quantiles(np.count_nonzero(~np.isnan(ranks)))
    return quantiles[np.fmax(2 * ranks - 1, 0).astype(int)]


@cache
def _normal_quantiles(count: int) -> np.ndarray:
    """At each half rank, since ties share one. SciPy's import would slow every quick command."""
    return np.array([0, *map(NormalDist().inv_cdf, (np.arange(1, 2 * count) / (2 * count)).tolist())])
