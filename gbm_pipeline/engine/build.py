"""Carries out a plan: skips what is fresh, computes the rest, checks it, and commits month by month."""

from collections import deque
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import groupby

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.needs import Call, Memo, Node, Window
from gbm_pipeline.engine.plan import Plan
from gbm_pipeline.engine.stored_months import Months, Partition
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.errors import DataCheckError
from gbm_pipeline.store import parquet
from gbm_pipeline.store.manifests import Manifest, Metadata

Progress = Callable[[Node, int, int], None]
"""Called with a node, the months done and the months to do."""


class Build:
    def __init__(self, catalog: Catalog, progress: Progress | None = None) -> None:
        self.catalog = catalog
        self.workers = Workers(catalog.settings.compute)
        self.computed: dict[Node, list[Month]] = {}
        self.changed: set[tuple[Node, Month]] = set()
        """Those of the computed months that are new, or came out differently."""
        self.refused: dict[tuple[Node, Month], Metadata] = {}
        """The months that failed a check."""
        self._progress = progress or (lambda node, done, total: None)
        self._memo = Memo()

    def run(self, plan: Plan, again: Collection[tuple[str, Month]] = ()) -> None:
        """Make the plan's months fresh, and compute the months of the assets in `again` even if they are.

        A month that fails a check stops only the months that depend on it. The first such failure is raised last.
        """
        catalog = self.catalog
        for node, needed in plan.needs.items():
            owner, fresh = catalog.graph[node.table].owner, catalog.fresh(node)
            due = {m for m in needed if (m not in fresh or (owner, m) in again) and (node, m) not in self.refused}
            # Functions get unbroken ranges; fresh months in between come out the same and are passed over.
            span = months.span(min(due), max(due)) if due else []
            ready = {month: catalog.fingerprint(node, month) for month in span}
            for is_ready, stretch in groupby(span, lambda month: ready[month] is not None):  # noqa: B023
                if is_ready and (todo := {month: str(ready[month]) for month in stretch if month in due}):
                    self._compute(node, todo)
        if messages := [message for asset in plan.assets for message in self._note_failures(asset)]:
            raise DataCheckError(min(messages))

    def close(self) -> None:
        self._memo = Memo()
        self.workers.close()

    def _compute(self, node: Node, fingerprints: dict[Month, str]) -> None:
        asset, wanted = self.catalog.graph[node.table], months.span(min(fingerprints), max(fingerprints))
        self._progress(node, 0, len(fingerprints))
        own = {month: made for month, made in sorted(self.catalog.fresh(node).items()) if month < wanted[0]}
        before = Months(own, self.catalog.store.root, self.catalog.columns(node), months.span)
        setup = self.catalog.setup(node.model)
        call = Call(setup, wanted, self.workers, self._memo, partial(self._months, wanted), before)
        partitions = asset.compute(**asset.arguments(call))
        self._commit_all(node, (partition for partition in partitions if partition.month in fingerprints), fingerprints)

    def _months(self, wanted: list[Month], window: Window) -> Months:
        catalog, window = self.catalog, self.catalog.bound(window)
        fresh, months_in = catalog.fresh(window.node), partial(catalog.months_in, window)
        manifests = {month: fresh[month] for month in months_in(wanted[0], wanted[-1])}
        return Months(manifests, catalog.store.root, catalog.columns(window.node), months_in)

    def _commit_all(self, node: Node, partitions: Iterable[Partition], fingerprints: dict[Month, str]) -> None:
        done = self.computed.setdefault(node, [])
        before = len(done)
        pending: deque[tuple[Month, Future[Manifest]]] = deque()

        def commit_oldest() -> None:
            month, stored = pending.popleft()
            earlier, manifest = self.catalog.manifests(node).get(month), stored.result()
            self.catalog.record(node, month, manifest)
            if earlier is None or earlier.content != manifest.content:
                self.changed.add((node, month))
            done.append(month)
            self._progress(node, len(done) - before, len(fingerprints))

        with ThreadPoolExecutor(self.workers.threads) as writers:
            try:
                for partition in partitions:
                    month = partition.month
                    if self.catalog.failed_checks(node, month, partition.metadata):
                        self.refused[node, month] = partition.metadata
                        continue
                    pending.append((month, writers.submit(self._store, node, partition, fingerprints[month])))
                    while pending and (pending[0][1].done() or len(pending) > 2 * self.workers.threads):
                        commit_oldest()
            finally:
                while pending:  # Months that finished before a failure are kept.
                    commit_oldest()

    def _store(self, node: Node, partition: Partition, fingerprint: str) -> Manifest:
        objects, code = self.catalog.store.objects, self.catalog.code_version(node.table)
        content, rows = parquet.encode(partition.month, node.model, partition.rows, self.catalog.columns(node))
        attachment = objects.put(node.table, *partition.attachment) if partition.attachment else None
        return Manifest(
            objects.put(node.table, content, ".parquet"), rows, code, fingerprint, partition.metadata, attachment
        )

    def _note_failures(self, asset: str) -> list[str]:
        """Bring the asset's record of failed checks up to date, and give this build's."""
        catalog, new = self.catalog, dict[Month, dict[str, str]]()
        for (node, month), metadata in self.refused.items():
            if catalog.graph[node.table].owner == asset:
                new.setdefault(month, {}).update(catalog.failed_checks(node, month, metadata))
        earlier = catalog.store.failures(asset)
        standing = {
            m: failed
            for m, failed in earlier.items()
            if m in catalog.months and any(m not in catalog.fresh(n) for n in catalog.nodes(asset))
        }
        catalog.store.note_failures(asset, standing | new)
        return [next(iter(failed.values())) for failed in new.values()]
