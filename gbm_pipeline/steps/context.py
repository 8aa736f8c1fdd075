"""What a step is handed, and what it hands back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from gbm_pipeline import months
from gbm_pipeline.arrays import month_numbers
from gbm_pipeline.config import Settings
from gbm_pipeline.graph.catalog import Catalog
from gbm_pipeline.graph.table import Input, Node, Scope
from gbm_pipeline.months import Month
from gbm_pipeline.sessions import month_ends, sessions
from gbm_pipeline.sources.source import Source
from gbm_pipeline.store import parquet
from gbm_pipeline.store.manifests import Manifest
from gbm_pipeline.workers import Workers

Value = TypeVar("Value")


@dataclass(frozen=True)
class Partition:
    month: Month
    rows: Any = None
    """A DataFrame, an Arrow table or a dict of arrays; None for a month without rows."""
    metadata: dict[str, Any] = field(default_factory=dict)
    attachment: tuple[bytes, str] | None = None
    """A saved model: its bytes and its file suffix."""


@dataclass(frozen=True)
class StepContext:
    """Gives a step the inputs that its table declares for the months being made, and nothing else."""

    catalog: Catalog
    node: Node
    workers: Workers
    memo: dict[str, tuple[Any, Any]]

    @property
    def settings(self) -> Settings:
        return self.catalog.settings

    @property
    def source(self) -> Source:
        return self.catalog.source

    @property
    def scope(self) -> Scope:
        return self.catalog.scope(self.node)

    @property
    def model(self) -> str:
        return str(self.node.model)

    def declared(self, table: str, model: str | None = None) -> Input:
        for source in self.catalog.inputs(self.node):
            if source.table == table and model in (None, source.model):
                return source
        raise LookupError(f"{self.node} does not declare {table} as an input")

    def manifests(self, table: str, wanted: Sequence[Month], model: str | None = None) -> dict[Month, Manifest]:
        """The months of `table` that the `wanted` months depend on."""
        source = self.declared(table, model)
        fresh = self.catalog.fresh(source.node)
        return {month: fresh[month] for month in self.catalog.window(source, wanted[0], wanted[-1])}

    def read(
        self,
        table: str,
        wanted: Sequence[Month],
        columns: Sequence[str] | None = None,
        model: str | None = None,
        categories: Sequence[str] = (),
        reduce: Callable[[pa.Table], pa.Table] | None = None,
    ) -> pd.DataFrame:
        """The rows of `table` that the `wanted` months depend on, in month order."""
        found = self.manifests(table, wanted, model).values()
        if files := [self.catalog.store.root / manifest.file for manifest in found if manifest.rows]:
            return parquet.read(files, columns, categories, reduce)
        return parquet.empty(self.catalog.columns(self.declared(table, model).node), columns)

    def shared(self, name: str, key: Any, make: Callable[[], Value]) -> Value:
        """`make()`, kept under `name` while `key` stays the same, so that the run's models share one copy."""
        if name not in self.memo or self.memo[name][0] != key:
            self.memo.pop(name, None)
            self.memo[name] = key, make()
        return self.memo[name][1]

    def sessions(self, first: Month, last: Month) -> np.ndarray:
        return sessions(first, last, self.settings.data.exchange)

    def month_ends(self, first: Month, last: Month) -> np.ndarray:
        return month_ends(first, last, self.settings.data.exchange)


def by_month(frame: pd.DataFrame, wanted: Sequence[Month]) -> Iterator[tuple[Month, pa.Table]]:
    """The rows of each wanted month, in their order, from a frame with a `month` column of dates."""
    numbers = month_numbers(frame["month"])
    order = np.argsort(numbers, kind="stable")
    table = pa.Table.from_pandas(frame, preserve_index=False).combine_chunks()
    ordered = numbers[order]
    for month in wanted:
        start, stop = np.searchsorted(ordered, [months.number(month), months.number(month) + 1])
        yield month, table.take(order[start:stop])


def chunks(wanted: Sequence[Month], size: int) -> list[Sequence[Month]]:
    """Months in groups, for steps whose memory would otherwise grow with the range."""
    return [wanted[start : start + size] for start in range(0, len(wanted), size)]
