"""What an asset is handed of another table, and what it hands back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import month_numbers
from gbm_pipeline.common.months import Month
from gbm_pipeline.store import parquet
from gbm_pipeline.store.manifests import Manifest, Metadata
from gbm_pipeline.store.objects import verified


@dataclass(frozen=True)
class Partition:
    month: Month
    rows: Any = None
    """A DataFrame, an Arrow table or a dict of arrays; None for a month without rows."""
    metadata: Metadata = field(default_factory=dict)
    attachment: tuple[bytes, str] | None = None
    """A saved model: its bytes and its file suffix."""


@dataclass(frozen=True)
class Months:
    """Those months of a table that the months being made may read, and no others."""

    manifests: Mapping[Month, Manifest]
    _root: Path
    _columns: Mapping[str, str]
    _window: Callable[[Month, Month], Sequence[Month]]

    @property
    def first(self) -> Month:
        return next(iter(self.manifests))

    @property
    def contents(self) -> list[str]:
        """Equal contents are equal rows."""
        return [manifest.content for manifest in self.manifests.values()]

    def needed_by(self, some: Sequence[Month]) -> Self:
        """Just what some of the months being made may read."""
        return replace(self, manifests={month: self.manifests[month] for month in self._window(some[0], some[-1])})

    def between(self, first: Month, last: Month) -> Self:
        return replace(self, manifests={m: made for m, made in self.manifests.items() if first <= m <= last})

    def only(self, month: Month) -> Self:
        return replace(self, manifests={month: self.manifests[month]} if month in self.manifests else {})

    def read(
        self,
        columns: Sequence[str] | None = None,
        categories: Sequence[str] = (),
        reduce: Callable[[pa.Table], pa.Table] | None = None,
    ) -> pd.DataFrame:
        """The rows in month order. The arguments are those of `parquet.read`."""
        if files := [self._root / manifest.file for manifest in self.manifests.values() if manifest.rows]:
            return parquet.read(files, columns, categories, reduce)
        return parquet.empty(self._columns, columns)

    def by_ticker(self, *columns: str) -> pd.DataFrame:
        """Month, ticker (as codes) and `columns`."""
        return self.read(["month", "ticker", *columns], categories=["ticker"])

    def attachments(self) -> dict[Month, bytes]:
        named = {month: found.attachment for month, found in self.manifests.items() if found.attachment}
        return {month: verified(self._root / name).read_bytes() for month, name in named.items()}


def by_month(frame: pd.DataFrame, wanted: Sequence[Month]) -> Iterator[tuple[Month, pa.Table]]:
    """The rows of each wanted month, in their order, from a frame with a `month` column of dates."""
    numbers = month_numbers(frame["month"])
    order = np.argsort(numbers, kind="stable")
    table = pa.Table.from_pandas(frame, preserve_index=False).combine_chunks()
    ordered = numbers[order]
    for month in wanted:
        start, stop = np.searchsorted(ordered, [months.number(month), months.number(month) + 1])
        yield month, table.take(order[start:stop])


def partitions_of(frames: Sequence[pd.DataFrame], wanted: Sequence[Month]) -> Iterator[Partition]:
    return (Partition(*pair) for pair in by_month(pd.concat(frames), wanted)) if frames else map(Partition, wanted)


def chunks(wanted: Sequence[Month], size: int) -> list[Sequence[Month]]:
    """Months in groups, for assets whose memory would otherwise grow with the range."""
    return [wanted[start : start + size] for start in range(0, len(wanted), size)]
