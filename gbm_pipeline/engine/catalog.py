"""Which months of which tables are up to date under one set of settings. Fingerprints decide."""

from functools import cache

from pydantic import BaseModel

from gbm_pipeline.common import months
from gbm_pipeline.common.code_versions import code_version, mentioned
from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.engine import stored_months
from gbm_pipeline.engine.asset import Graph
from gbm_pipeline.engine.needs import ALL_HISTORY, Derived, Node, Setup, Window
from gbm_pipeline.errors import GbmError
from gbm_pipeline.models.catalogue import specs_behind
from gbm_pipeline.sources.opening import open_source
from gbm_pipeline.sources.source import Source
from gbm_pipeline.store.files import digest, digest_of
from gbm_pipeline.store.manifests import Manifest, Metadata, Store


class Catalog:
    def __init__(self, graph: Graph, settings: Settings, source: Source | None = None) -> None:
        specs_behind(settings, settings.models)  # Refuses a name that is no model.
        self.graph = graph
        self.settings = settings
        self.store = Store(settings.data_dir)
        self.source = source or open_source(settings)
        self.months = months.span(self.source.profile.first, self.source.last_month)
        if not self.months:
            raise GbmError(f"the source begins in {self.source.profile.first}, which is not a finished month yet")
        self._position = {month: index for index, month in enumerate(self.months)}
        # Bound to the instance, so that they go when it does.
        self.windows = cache(self._windows)
        self.key = cache(self._key)
        self.columns = cache(self._columns)
        self.manifests = cache(self._manifests)
        self._basis = cache(self._own_basis)
        self._dated = cache(self._dated_signatures)
        self._survey = cache(self.store.objects.survey)
        self._fresh: dict[Node, dict[Month, Manifest]] = {}

    @property
    def assets(self) -> list[str]:
        return [name for name, table in self.graph.items() if not table.part_of]

    def setup(self, model: str | None = None) -> Setup:
        return Setup(self.settings, self.source, model or "")

    def nodes(self, table: str) -> list[Node]:
        return [Node(table, model) for model in (self.settings.models if self.graph[table].per_model else [None])]

    def upstream(self, asset: str) -> dict[str, int]:
        """The other assets that `asset` reads, each with the most months it looks back."""
        furthest: dict[str, int] = {}
        pending = [(node, 0) for node in self.nodes(asset)]
        while pending:
            node, behind = pending.pop()
            for window in self.windows(node):
                back, owner = min(behind + window.back, ALL_HISTORY), self.graph[window.node.table].owner
                if owner == asset:
                    pending.append((window.node, back))
                else:
                    furthest[owner] = max(furthest.get(owner, 0), back)
        return furthest

    def span(self, table: str) -> list[Month]:
        """The months of a table that the settings ask for."""
        first, settings = self.months[0], self.settings
        if self.graph[table].from_start:
            first = min(settings.start or first, settings.inception or first)
        return [month for month in self.months if first <= month <= (settings.end or month)]

    def months_in(self, window: Window, first: Month, last: Month | None = None) -> list[Month]:
        """What the months from `first` to `last` read through `window`."""
        begin = self._position[first] - window.back
        if window.since:
            begin = max(begin, months.number(window.since) - months.number(self.months[0]))
        return self.months[max(begin, 0) : max(self._position[last or first] - window.lag + 1, 0)]

    def fresh(self, node: Node) -> dict[Month, Manifest]:
        """The stored months that pass their checks, and whose inputs are still what they were made from."""
        if node not in self._fresh:
            sound = self._survey(node.table)
            self._fresh[node] = {
                month: found
                for month, found in self.manifests(node).items()
                if month in self._position
                and sound.get(found.file)
                and sound.get(found.attachment or found.file)
                and found.fingerprint == self.fingerprint(node, month)
                and not self.failed_checks(node, month, found.metadata)
            }
        return self._fresh[node]

    def failed_checks(self, node: Node, month: Month, metadata: Metadata) -> dict[str, str]:
        """The message of each blocking check that a month with this metadata fails."""
        whose = f"{node.model}: " if node.model else ""
        return {
            check.name: f"{month} failed the {check.name} check and was not stored: {whose}{found.words}"
            for check in self.graph[node.table].checks
            if check.blocking and (found := check.measure(metadata, self.settings)) and not found.passed
        }

    def fingerprint(self, node: Node, month: Month) -> str | None:
        """What an up-to-date manifest holds; None while an input is missing or stale."""
        parts = [self._basis(node), month, *(str(found) for since, found in self._dated(node) if since <= month)]
        for window in self.windows(node):
            upstream = self.fresh(window.node)
            try:
                parts += [upstream[needed].content for needed in self.months_in(window, month)]
            except KeyError:
                return None
        return digest("|".join(parts).encode())

    def code_version(self, table: str) -> str:
        return code_version(self.graph[table].compute.__module__, stored_months.__name__)

    def why_not_fresh(self, node: Node, month: Month) -> str | None:
        if month in self.fresh(node):
            return None
        manifest, sound = self.manifests(node).get(month), self._survey(node.table)
        if manifest is None or not {manifest.file, manifest.attachment or manifest.file} <= sound.keys():
            return "missing"
        if not (sound[manifest.file] and sound[manifest.attachment or manifest.file]):
            return "stale: its file is damaged"
        if manifest.code != self.code_version(node.table):
            return "stale: the code changed"
        if self.failed_checks(node, month, manifest.metadata):
            return "stale: it fails a check"
        for window in self.windows(node):
            if behind := [needed for needed in self.months_in(window, month) if needed not in self.fresh(window.node)]:
                if (asset := self.graph[window.node.table].owner) != self.graph[node.table].owner:
                    return f"stale: {asset} is not up to date"
                # An asset is no reason for itself.
                why = self.why_not_fresh(window.node, behind[-1])
                return f"stale: {window.node} is missing" if why == "missing" else why
        return "stale: its inputs changed" if self.windows(node) else "stale: the source files changed"

    def record(self, node: Node, month: Month, manifest: Manifest) -> None:
        self.store.commit(node.table, self.key(node), month, manifest, self.manifests(node).get(month))
        self.fresh(node)[month] = self.manifests(node)[month] = manifest
        self._survey(node.table).update({manifest.file: True, manifest.attachment or manifest.file: True})
        self._forget_downstream(node)

    def _forget_downstream(self, node: Node) -> None:
        for other in [other for other in self._fresh if any(window.node == node for window in self.windows(other))]:
            if self._fresh.pop(other, None) is not None:
                self._forget_downstream(other)

    def _windows(self, node: Node) -> list[Window]:
        needs = self.graph[node.table].needs.values()
        return [self.bound(window) for need in needs for window in need.windows(self.setup(node.model))]

    def bound(self, window: Window) -> Window:
        """A model reads its own share of a table, if the table has shares."""
        return window if self.graph[window.node.table].per_model else window._replace(node=Node(window.node.table))

    def _columns(self, node: Node) -> dict[str, str]:
        return {name: column.kind for name, column in self.graph[node.table].columns_in(self.setup(node.model)).items()}

    def _key(self, node: Node) -> str:
        choices = [need.key(self.setup(node.model)) for need in self.graph[node.table].needs.values()]
        upstream = [[self.key(window.node), window.since] for window in self.windows(node)]
        key = digest_of([self.source.identity, choices, upstream, list(self.columns(node))])[:16]
        return f"{node.model}-{key}" if node.model else key

    def _manifests(self, node: Node) -> dict[Month, Manifest]:
        return self.store.manifests(node.table, self.key(node))

    def _dated_signatures(self, node: Node) -> list[tuple[Month, object]]:
        needs = self.graph[node.table].needs.values()
        return [pair for need in needs for pair in sorted(need.signatures(self.setup(node.model)).items())]

    def _own_basis(self, node: Node) -> str:
        table, setup = self.graph[node.table], self.setup(node.model)
        # Keys leave defaults out, so a default that the code uses counts here.
        values = [need.value(setup) for need in table.needs.values() if isinstance(need, Derived) and not need.signed]
        sections = [value.model_dump(mode="json") for value in values if isinstance(value, BaseModel)]
        used = [{name: section[name] for name in mentioned(section, table.compute.__module__)} for section in sections]
        signatures = [need.signature(setup) for need in table.needs.values()]
        return digest_of([self.code_version(node.table), signatures, used, self.months[0], self.columns(node)])
