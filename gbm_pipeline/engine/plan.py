"""What a run needs. `gbm run`, the schedule, backfills, `dagster asset materialize` and `gbm status` all ask here."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from graphlib import TopologicalSorter

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.errors import GbmError


@dataclass(frozen=True)
class Plan:
    catalog: Catalog
    needs: dict[Node, list[Month]]
    """The months that must be fresh, upstream first."""

    @property
    def assets(self) -> list[str]:
        return list(dict.fromkeys(node.table for node in self.needs if not self.catalog.graph[node.table].part_of))

    def months(self, asset: str) -> list[Month]:
        return sorted({month for node in self.catalog.nodes(asset) for month in self.needs.get(node, ())})

    def due(self, asset: str) -> list[Month]:
        """Those of its months that are missing or stale now, for any model."""
        fresh = [self.catalog.fresh(node) for node in self.catalog.nodes(asset)]
        return [month for month in self.months(asset) if not all(month in each for each in fresh)]

    def as_far_as(self, asset: str) -> "Plan":
        """The part of the plan that is for `asset` and all that it depends on."""
        kept = with_upstream(self.catalog, [asset])
        return Plan(
            self.catalog,
            {node: found for node, found in self.needs.items() if self.catalog.graph[node.table].owner in kept},
        )


def plan(
    catalog: Catalog, assets: Collection[str] | None = None, first: Month | None = None, last: Month | None = None
) -> Plan:
    """For `assets` from `first` to `last`, with every upstream month that those read.

    Without `first` it is a whole run, which keeps all the history of the upstream assets too. `assets` defaults to
    those of `gbm run`, and `last` to the last month that the settings ask for.
    """
    known, last = catalog.months, last or catalog.settings.end or catalog.months[-1]
    if first and first > last:
        raise GbmError(f"the range {first}...{last} is reversed; give the earlier month first")
    if absent := [month for month in months.span(first or last, last) if not known[0] <= month <= known[-1]]:
        raise GbmError(f"{months.describe(absent)} is outside the source's finished months, {known[0]} to {known[-1]}")
    assets = usual_assets(catalog) if assets is None else assets
    wanted: dict[Node, set[Month]] = {}
    for asset in assets if first else with_upstream(catalog, assets):
        span = [month for month in catalog.span(asset) if (first or month) <= month <= last]
        wanted |= {node: set(span[-1:] if catalog.graph[asset].newest_only else span) for node in catalog.nodes(asset)}
    order = upstream_first(catalog, wanted)
    for node in reversed(order):
        for window in catalog.windows(node) if (own := wanted.get(node, set())) else ():
            wanted.setdefault(window.node, set()).update(catalog.months_in(window, min(own), max(own)))
    return Plan(catalog, {node: sorted(wanted[node]) for node in order if wanted.get(node)})


def usual_assets(catalog: Catalog, scheduled: bool = False) -> list[str]:
    """Those of `gbm run`, or of the schedule, which may add the forecasts."""
    everything = scheduled and catalog.settings.forecasts.scheduled
    return with_upstream(catalog, [name for name in catalog.assets if everything or not catalog.graph[name].on_request])


def with_upstream(catalog: Catalog, assets: Iterable[str]) -> list[str]:
    nodes = upstream_first(catalog, [node for asset in assets for node in catalog.nodes(asset)])
    return [name for name in dict.fromkeys(node.table for node in nodes) if name in catalog.assets]


def upstream_first(catalog: Catalog, nodes: Iterable[Node]) -> list[Node]:
    """A table's models stay together, so that they can share what they load."""
    found: dict[Node, None] = {}

    def visit(node: Node) -> None:
        for window in catalog.windows(node) if node not in found else ():
            visit(window.node)
        found[node] = None

    for node in nodes:
        visit(node)
    tables: TopologicalSorter[str] = TopologicalSorter()
    for node in found:
        tables.add(
            node.table, *(window.node.table for window in catalog.windows(node) if window.node.table != node.table)
        )
    order = list(tables.static_order())
    return sorted(found, key=lambda node: order.index(node.table))
