"""Feature matrices and labels, in month order, so that any training window is one slice."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from gbm_pipeline import months
from gbm_pipeline.arrays import centred_rank, group_mean, month_numbers, month_slices, monthly_matrices, positions
from gbm_pipeline.config.research import Model
from gbm_pipeline.factors.normalise import winsorise

NEUTRAL = 0.5
"""What a model sees for a missing factor. It cannot then learn from who is missing, which survivors' data betrays."""
Made = TypeVar("Made")
_CACHE_LOCK = threading.RLock()


@dataclass(frozen=True)
class Features:
    names: tuple[str, ...]
    values: np.ndarray
    """Rows by features, float32, in [0, 1]."""
    month: np.ndarray
    """Each row's month number, ascending."""

    @classmethod
    def from_panel(cls, panel: pd.DataFrame, names: Sequence[str]) -> Features:
        values = np.empty((len(panel), len(names)), np.float32)
        for column, name in enumerate(names):
            values[:, column] = panel[name].to_numpy()
        values[np.isnan(values)] = NEUTRAL
        return cls(tuple(names), values, month_numbers(panel["month"]))

    def rows(self, first: int, last: int) -> slice:
        """The rows of the month numbers from `first` to `last`."""
        start, stop = np.searchsorted(self.month, [first, last + 1])
        return slice(int(start), int(stop))


@dataclass(frozen=True)
class TrainingSet(Features):
    """Only labelled rows. The label of month t is made of returns up to t + `horizon`."""

    label: np.ndarray
    percentile: np.ndarray
    """The forward return's rank within its month, in (0, 1)."""
    horizon: int
    _cache: dict[Any, Any] = field(default_factory=dict, init=False, compare=False)

    def known_months(self, month: int, window: int | None = None) -> np.ndarray:
        """The months whose labels were complete at `month`'s close. Every fit takes its rows from here."""
        labelled = self.cached("months", lambda: np.unique(self.month))
        return labelled[labelled <= month - self.horizon][-(window or len(labelled)) :]

    def group_sizes(self, rows: slice) -> np.ndarray:
        return np.unique(self.month[rows], return_counts=True)[1]

    def grades(self, rows: slice, count: int) -> np.ndarray:
        """Within-month quantile labels, from 0 for the worst return."""
        return (self.percentile[rows] * count).astype(np.int32)

    def keeping(self, rows: slice, kept: np.ndarray) -> TrainingSet:
        """Those rows alone, with the features that are not `kept` held neutral."""
        values = np.where(kept, self.values[rows], np.float32(NEUTRAL))
        parts = {name: getattr(self, name)[rows] for name in ("month", "label", "percentile")}
        return replace(self, values=values, **parts)

    def cached(self, key: Any, make: Callable[[], Made]) -> Made:
        with _CACHE_LOCK:
            if key not in self._cache:
                self._cache[key] = make()
            return self._cache[key]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_cache": {}}


def forward_returns(panel: pd.DataFrame, returns: pd.DataFrame, horizon: int) -> np.ndarray:
    """For each panel row, the return over the next `horizon` months; NaN where `returns` does not reach that far.

    A name that stops trading keeps what it had earned.
    """
    month, earned = month_numbers(panel["month"]), month_numbers(returns["month"])
    if len(month) == 0 or len(earned) == 0:
        return np.full(len(month), np.nan)
    first, last = min(month.min(), earned.min()), max(month.max(), earned.max()) + horizon
    tickers = pd.Index(panel["ticker"].unique().astype(str))
    span = months.from_number(first), months.from_number(last)
    matrices = monthly_matrices(returns.assign(listed=1.0), ["total_return", "listed"], *span, tickers)
    growth = np.where(np.isnan(matrices["listed"]), 1, 1 + matrices["total_return"])
    growth[earned.max() + 1 - first :] = np.nan
    column = positions(panel["ticker"], tickers)
    return np.prod([growth[month - first + ahead, column] for ahead in range(1, horizon + 1)], axis=0) - 1


def training_set(
    panel: pd.DataFrame, returns: pd.DataFrame, names: Sequence[str], settings: Model, target: str
) -> TrainingSet:
    """From rows of `normalised_panel` and `monthly_returns`."""
    forward = forward_returns(panel, returns, settings.horizon)
    labelled = ~np.isnan(forward)
    features, forward = Features.from_panel(panel, names), forward[labelled]
    month = features.month[labelled]
    sector = panel["sector"].factorize()[0][labelled] + 1
    label, percentile = np.empty((2, len(forward)), np.float32)
    for rows in month_slices(month).values():
        earned = forward[rows] - group_mean(forward[rows], sector[rows]) if settings.sector_neutral else forward[rows]
        ranks = centred_rank(earned)
        label[rows] = ranks if target == "rank" else earned if target == "raw" else _standardised(earned)
        percentile[rows] = ranks + 0.5
    values = features.values if labelled.all() else features.values[labelled]
    return TrainingSet(features.names, values, month, label, percentile, settings.horizon)


def _standardised(returns: np.ndarray) -> np.ndarray:
    clipped = winsorise(returns)
    return (clipped - clipped.mean()) / (clipped.std() or 1)


def bin_centres(bins: int, features: int) -> np.ndarray:
    """A stand-in for the data when bins are chosen, so that edges are the same for every fit and never look ahead."""
    return np.tile(((np.arange(bins) + 0.5) / bins)[:, None], (1, features)).astype(np.float32)
