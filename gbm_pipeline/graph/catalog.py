"""Which months of which tables are up to date under one set of settings. Fingerprints decide."""

from __future__ import annotations

from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from gbm_pipeline import months
from gbm_pipeline.config import Settings
from gbm_pipeline.errors import GbmError, unknown
from gbm_pipeline.graph.table import ALL_HISTORY, Input, Node, Scope, Table
from gbm_pipeline.graph.tables import TABLES
from gbm_pipeline.models.catalogue import MODELS
from gbm_pipeline.months import Month
from gbm_pipeline.sources.source import Source, open_source
from gbm_pipeline.store.files import digest, digest_of
from gbm_pipeline.store.manifests import Manifest, Store

PACKAGE = Path(__file__).parent.parent
SHARED_CODE = ("arrays.py", "months.py", "sessions.py", "store/parquet.py", "steps/context.py")


@cache
def _code_digest(part: str) -> str:
    path = PACKAGE / part
    return digest(b"".join(file.read_bytes() for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])))


@cache
def _library_version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None


def code_version(table: Table) -> str:
    step = f"steps/{table.step.partition(':')[0]}.py"
    code = [_code_digest(part) for part in (*SHARED_CODE, step, *table.code)]
    return digest_of([code, [_library_version(name) for name in table.libraries]])


class Catalog:
    def __init__(self, settings: Settings, source: Source | None = None) -> None:
        for model in settings.models:
            if model not in MODELS:
                raise GbmError(unknown("model", model, MODELS))
        self.settings = settings
        self.store = Store(settings.data_dir)
        self.source = source or open_source(settings)
        self.months = months.span(self.source.profile.first, self.source.last_month)
        if not self.months:
            raise GbmError(f"the source begins in {self.source.profile.first}, which is not a finished month yet")
        self._position = {month: index for index, month in enumerate(self.months)}
        # Bound to the instance, so that they go when it does.
        self.inputs = cache(self._inputs)
        self.key = cache(self._key)
        self.columns = cache(self._columns)
        self.manifests = cache(self._manifests)
        self._basis = cache(self._own_basis)
        self._fresh: dict[Node, dict[Month, Manifest]] = {}

    def scope(self, node: Node) -> Scope:
        return Scope(self.settings, self.source, node.model)

    def nodes(self, asset: str) -> list[Node]:
        """What materialising `asset` is asked to make. Its helper tables follow as their inputs."""
        return [Node(asset, model) for model in (self.settings.models if TABLES[asset].per_model else [None])]

    def upstream(self, asset: str) -> dict[str, int]:
        """The other assets that `asset` reads, each with the most months it looks back."""
        reach: dict[str, int] = {}
        pending = [(node, 0) for node in self.nodes(asset)]
        while pending:
            node, behind = pending.pop()
            for source in self.inputs(node):
                back, owner = min(behind + source.back, ALL_HISTORY), TABLES[source.table].asset
                if owner == asset:
                    pending.append((source.node, back))
                else:
                    reach[owner] = max(reach.get(owner, 0), back)
        return reach

    def window(self, source: Input, first: Month, last: Month | None = None) -> list[Month]:
        """The months of `source` that the months from `first` to `last` read."""
        begin = self._position[first] - source.back
        if source.since:
            begin = max(begin, months.number(source.since) - months.number(self.months[0]))
        return self.months[max(begin, 0) : max(self._position[last or first] - source.lag + 1, 0)]

    def fresh(self, node: Node) -> dict[Month, Manifest]:
        """The stored months whose inputs, all the way up to the source, are what they were made from."""
        if node not in self._fresh:
            self._fresh[node] = {
                month: manifest
                for month, manifest in self.manifests(node).items()
                if month in self._position and manifest.fingerprint == self.fingerprint(node, month)
            }
        return self._fresh[node]

    def due(self, asset: str, wanted: list[Month]) -> list[Month]:
        """Those of the `wanted` months that are missing or stale, for any model."""
        return [month for month in wanted if any(month not in self.fresh(node) for node in self.makes(asset, month))]

    def makes(self, asset: str, month: Month) -> list[Node]:
        """`nodes`, with the tables that the asset adds to the source's newest month."""
        added = [name for name, table in TABLES.items() if table.part_of == asset and table.newest_only]
        always = ["feature_ic"] * (asset == "oos_predictions")
        return [node for name in [asset, *always, *added * (month == self.months[-1])] for node in self.nodes(name)]

    def fingerprint(self, node: Node, month: Month) -> str | None:
        """What an up-to-date manifest holds; None while an input is missing or stale."""
        parts = [self._basis(node), month]
        for source in self.inputs(node):
            upstream = self.fresh(source.node)
            try:
                parts += [upstream[needed].content for needed in self.window(source, month)]
            except KeyError:
                return None
        return digest("|".join(parts).encode())

    def why_not_fresh(self, node: Node, month: Month) -> str | None:
        if month in self.fresh(node):
            return None
        manifest = self.manifests(node).get(month)
        if manifest is None:
            return "missing"
        if manifest.code != code_version(TABLES[node.table]):
            return "stale: the code changed"
        for source in self.inputs(node):
            if behind := [needed for needed in self.window(source, month) if needed not in self.fresh(source.node)]:
                if (asset := TABLES[source.table].asset) != TABLES[node.table].asset:
                    return f"stale: {asset} is not up to date"
                # An asset is no reason for itself.
                why = self.why_not_fresh(source.node, behind[-1])
                return f"stale: {source.node} is missing" if why == "missing" else why
        return "stale: its inputs changed" if self.inputs(node) else "stale: the source files changed"

    def record(self, node: Node, month: Month, manifest: Manifest) -> None:
        self.store.commit(node.table, self.key(node), month, manifest)
        self.manifests(node)[month] = manifest
        self.fresh(node)[month] = manifest
        self._forget_downstream(node)

    def _forget_downstream(self, node: Node) -> None:
        for other in [other for other in self._fresh if any(source.node == node for source in self.inputs(other))]:
            if self._fresh.pop(other, None) is not None:
                self._forget_downstream(other)

    def _inputs(self, node: Node) -> list[Input]:
        return list(TABLES[node.table].inputs(self.scope(node)))

    def _columns(self, node: Node) -> dict[str, str]:
        return {"month": "date", **TABLES[node.table].columns(self.scope(node))}

    def _key(self, node: Node) -> str:
        upstream = [self.key(source.node) for source in self.inputs(node)]
        settings = digest_of([self.source.identity, TABLES[node.table].settings(self.scope(node)), upstream])[:16]
        return f"{node.model}-{settings}" if node.model else settings

    def _manifests(self, node: Node) -> dict[Month, Manifest]:
        stored = self.store.manifests(node.table, self.key(node))
        present = self.store.object_names(node.table) | {None} if stored else set()
        return {month: found for month, found in stored.items() if {found.file, found.attachment} <= present}

    def _own_basis(self, node: Node) -> str:
        table = TABLES[node.table]
        return digest_of(
            [code_version(table), table.outside(self.scope(node)), self.months[0], list(self.columns(node).items())]
        )
