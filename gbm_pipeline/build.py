"""Brings months of an asset up to date: skips what is fresh, computes the rest, and commits month by month."""

from __future__ import annotations

import os
import shlex
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gbm_pipeline import months
from gbm_pipeline.errors import GbmError
from gbm_pipeline.graph.catalog import Catalog, code_version
from gbm_pipeline.graph.table import Node
from gbm_pipeline.graph.tables import TABLES
from gbm_pipeline.months import Month
from gbm_pipeline.store.manifests import Manifest
from gbm_pipeline.workers import Workers

if TYPE_CHECKING:
    from gbm_pipeline.steps.context import Partition

Progress = Callable[[Node, int, int], None]
"""Called with a node, the months done and the months to do."""


class Build:
    def __init__(self, catalog: Catalog, progress: Progress | None = None) -> None:
        self.catalog = catalog
        self.workers = Workers(catalog.settings.compute)
        self.computed: dict[Node, list[Month]] = {}
        self._progress = progress or (lambda node, done, total: None)
        self._memo: dict[str, tuple[Any, Any]] = {}

    def materialise(self, asset: str, wanted: Sequence[Month]) -> None:
        """Make `wanted` months of `asset` fresh. Other assets that it reads must be fresh already."""
        if not wanted or list(wanted) != sorted(wanted):
            raise GbmError("the range of months is empty or reversed; give the earlier month first")
        known = self.catalog.months
        if outside := [month for month in wanted if not known[0] <= month <= known[-1]]:
            raise GbmError(
                f"the source's finished months are {known[0]} to {known[-1]}, without {months.describe(outside)}"
            )
        for node in self.catalog.makes(asset, wanted[-1]):
            self._ensure(node, wanted[-1:] if node.table != asset and TABLES[node.table].newest_only else wanted)

    def close(self) -> None:
        self._memo.clear()
        self.workers.close()

    def _ensure(self, node: Node, wanted: Sequence[Month]) -> None:
        catalog = self.catalog
        if not (todo := [month for month in wanted if month not in catalog.fresh(node)]):
            return
        for source in catalog.inputs(node):
            needed = catalog.window(source, todo[0], todo[-1])
            # An ensemble's members belong to the same run even where they are not shown.
            is_member = source.model is not None and source.model not in catalog.settings.models
            if TABLES[source.table].asset == TABLES[node.table].asset or is_member:
                self._ensure(source.node, needed)
            elif gaps := [month for month in needed if month not in catalog.fresh(source.node)]:
                raise GbmError(self._explain_gap(node, source.node, gaps, todo[-1]))
        if todo := [month for month in todo if month not in catalog.fresh(node)]:
            self._compute(node, todo)

    def _compute(self, node: Node, todo: list[Month]) -> None:
        from gbm_pipeline.steps.context import StepContext

        module, _, function = TABLES[node.table].step.partition(":")
        self._progress(node, 0, len(todo))
        step = getattr(import_module(f"gbm_pipeline.steps.{module}"), function)
        context = StepContext(self.catalog, node, self.workers, self._memo)
        # Steps are given unbroken ranges; fresh months in between come out the same and are passed over.
        partitions = step(context, months.span(todo[0], todo[-1]))
        self._commit_all(node, (partition for partition in partitions if partition.month in todo), len(todo))

    def _commit_all(self, node: Node, partitions: Iterable[Partition], total: int) -> None:
        code = code_version(TABLES[node.table])
        done = self.computed.setdefault(node, [])
        before = len(done)
        pending: deque[tuple[Month, Future[Manifest]]] = deque()

        def commit_oldest() -> None:
            month, stored = pending.popleft()
            self.catalog.record(node, month, stored.result())
            done.append(month)
            self._progress(node, len(done) - before, total)

        with ThreadPoolExecutor(self.workers.threads) as writers:
            try:
                for partition in partitions:
                    fingerprint = str(self.catalog.fingerprint(node, partition.month))
                    pending.append((partition.month, writers.submit(self._store, node, partition, code, fingerprint)))
                    while pending and (pending[0][1].done() or len(pending) > 2 * self.workers.threads):
                        commit_oldest()
            finally:
                while pending:  # Months that finished before a failure are kept.
                    commit_oldest()

    def _store(self, node: Node, partition: Partition, code: str, fingerprint: str) -> Manifest:
        from gbm_pipeline.store import parquet

        store = self.catalog.store
        content, rows = parquet.encode(partition.month, node.model, partition.rows, self.catalog.columns(node))
        attachment = store.put(node.table, *partition.attachment) if partition.attachment else None
        return Manifest(
            store.put(node.table, content, ".parquet"), rows, code, fingerprint, partition.metadata, attachment
        )

    def _explain_gap(self, node: Node, upstream: Node, gaps: list[Month], last: Month) -> str:
        asset = TABLES[upstream.table].asset
        state = self.catalog.why_not_fresh(upstream, gaps[0])
        variables = [name for name in ("GBM_CONFIG", "GBM_SOURCE", "GBM_DATA_DIR") if os.environ.get(name)]
        fill = "".join(f"{name}={shlex.quote(os.environ[name])} " for name in variables) + (
            f"dagster asset materialize -m gbm_pipeline.definitions --select '*{TABLES[node.table].asset}' "
            f"--partition-range {self.catalog.months[0]}-01...{last}-01"
        )
        return f"{node} needs {asset} for {months.describe(gaps)} ({state}); fill it with `gbm run` or `{fill}`"
