"""Carries out a plan: skips what is fresh, computes the rest, checks it, and commits month by month."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial
from itertools import groupby

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.needs import Call, Memo, Node, Window
from gbm_pipeline.engine.plan import Plan
from gbm_pipeline.engine.stored_months import Months, Partition
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.engine.writer import Writer
from gbm_pipeline.errors import DataCheckError
from gbm_pipeline.store.manifests import Metadata
from gbm_pipeline.store.recent import RECENT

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
        self.memo = Memo()
        self._open = ExitStack()
        self._open.enter_context(RECENT.in_use())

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
        self.memo.clear()
        self._open.close()
        self.workers.close()

    def _compute(self, node: Node, fingerprints: dict[Month, str]) -> None:
        asset, wanted = self.catalog.graph[node.table], months.span(min(fingerprints), max(fingerprints))
        self._progress(node, 0, len(fingerprints))
        own = {month: made for month, made in sorted(self.catalog.fresh(node).items()) if month < wanted[0]}
        before = Months(own, self.catalog.store.root, self.catalog.columns(node), months.span)
        setup = self.catalog.setup(node.model)
        call = Call(setup, wanted, self.workers, self.memo, partial(self._months, wanted), before)
        partitions = asset.compute(**asset.arguments(call))
        passing = (each for each in partitions if each.month in fingerprints and not self._refuses(node, each))
        written = Writer(self.catalog, node, fingerprints).write(passing, self.workers.threads)
        done = self.computed.setdefault(node, [])
        for count, (month, manifest) in enumerate(written, 1):
            earlier = self.catalog.manifests(node).get(month)
            self.catalog.record(node, month, manifest)
            if earlier is None or earlier.content != manifest.content:
                self.changed.add((node, month))
            done.append(month)
            self._progress(node, count, len(fingerprints))

    def _refuses(self, node: Node, partition: Partition) -> bool:
        if failed := self.catalog.failed_checks(node, partition.month, partition.metadata):
            self.refused[node, partition.month] = partition.metadata
        return bool(failed)

    def _months(self, wanted: list[Month], window: Window) -> Months:
        catalog, window = self.catalog, self.catalog.bound(window)
        fresh, months_in = catalog.fresh(window.node), partial(catalog.months_in, window)
        manifests = {month: fresh[month] for month in months_in(wanted[0], wanted[-1])}
        return Months(manifests, catalog.store.root, catalog.columns(window.node), months_in)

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
