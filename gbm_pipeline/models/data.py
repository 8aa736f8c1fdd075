"""Feature matrices and labels, in month order, so that any training window is one slice."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import month_numbers

NEUTRAL = 0.5
"""What a model sees for a missing factor. It cannot then learn from who is missing, which survivors' data betrays."""
CIRCLE, GOLDEN_STEP = 2**32, np.uint32(2654435769)
MONTHS_OF_STARTS = 2400
Made = TypeVar("Made")


@dataclass(frozen=True)
class Features:
    names: tuple[str, ...]
    values: np.ndarray
    """Rows by features, float32, in [0, 1]."""
    month: np.ndarray
    """Each row's month number, ascending."""

    @classmethod
    def from_panel(cls, panel: pd.DataFrame, names: Sequence[str]) -> Features:
        """From rows of `normalised_panel` in month order. NaN becomes `NEUTRAL`."""
        values = np.empty((len(panel), len(names)), np.float32)
        for column, name in enumerate(names):
            values[:, column] = panel[name].to_numpy()
        values[np.isnan(values)] = NEUTRAL
        return cls(tuple(names), values, month_numbers(panel["month"]))

    def rows(self, first: int, last: int) -> slice:
        """The rows of the month numbers from `first` to `last`."""
        start, stop = self.month.searchsorted([first, last + 1])
        return slice(int(start), int(stop))


class Arc(NamedTuple):
    """A share of the rows. Each row has a fixed place on a circle, and the arc begins at `turn` of the way round.

    So arcs at different turns hold different rows, and a shorter arc at the same turn holds no new ones.
    """

    turn: float = 0
    share: float = 1

    def rows_among(self, data: TrainingSet, start: int, stop: int) -> np.ndarray:
        places = data.cached("places", lambda: _places(data.month))[start:stop] - np.uint32(self.turn * CIRCLE)
        return start + np.flatnonzero(places < int(self.share * CIRCLE))


def _places(month: np.ndarray) -> np.ndarray:
    """Steps of the golden ratio spread a month's rows evenly. Each month starts anywhere, so no name keeps a place."""
    starts = np.random.default_rng(0).integers(CIRCLE, size=MONTHS_OF_STARTS, dtype=np.uint32)
    return np.arange(len(month), dtype=np.uint32) * GOLDEN_STEP + starts[month % MONTHS_OF_STARTS]


class Drawn(NamedTuple):
    whole: TrainingSet
    rows: np.ndarray
    arc: Arc


@dataclass(frozen=True)
class TrainingSet(Features):
    """Only labelled rows. The label of month t is made of returns up to t + `horizon`."""

    label: np.ndarray
    percentile: np.ndarray
    """The forward return's rank within its month, in (0, 1)."""
    horizon: int
    _drawn: Drawn | None = field(default=None, init=False, compare=False)
    _cache: dict[Any, Any] = field(default_factory=dict, init=False, compare=False)
    _lock: threading.RLock = field(default_factory=threading.RLock, init=False, compare=False)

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

    def sample(self, rows: slice, count: int, turn: float) -> TrainingSet:
        """Up to `count` of those rows, spread evenly and kept in month order."""
        arc = Arc(turn, count / (rows.stop - rows.start))
        drawn = arc.rows_among(self, rows.start, rows.stop)[-count:]
        parts = {name: getattr(self, name).take(drawn, 0) for name in ("values", "month", "label", "percentile")}
        return self._made_of(self.drawn(drawn)._replace(arc=arc), **parts)

    def relabelled(self, order: np.ndarray) -> TrainingSet:
        """Each row with the label of the row that `order` names."""
        return self._made_of(self.drawn(slice(None)), label=self.label[order], percentile=self.percentile[order])

    def drawn(self, rows: slice | np.ndarray) -> Drawn:
        """Where those rows lie in the whole set, which is binned once for many fits."""
        drawn = self._drawn or Drawn(self, self.cached("rows", lambda: np.arange(len(self.label))), Arc())
        return drawn._replace(rows=drawn.rows[rows])

    def _made_of(self, drawn: Drawn, **parts: Any) -> TrainingSet:
        made = replace(self, **parts)
        object.__setattr__(made, "_drawn", drawn)
        return made

    def cached(self, key: Any, make: Callable[[], Made]) -> Made:
        with self._lock:
            if key not in self._cache:
                self._cache[key] = make()
            return self._cache[key]

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name not in ("_cache", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _cache={}, _lock=threading.RLock())


def bin_centres(bins: int, features: int) -> np.ndarray:
    """A stand-in for the data when bins are chosen, so that edges are the same for every fit and never look ahead."""
    return np.tile(((np.arange(bins) + 0.5) / bins)[:, None], (1, features)).astype(np.float32)
