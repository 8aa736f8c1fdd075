"""Which months are built, stale or missing under some settings, and why. Reads manifests and no data."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gbm_pipeline import months, preflight
from gbm_pipeline.config import Settings
from gbm_pipeline.graph.catalog import Catalog
from gbm_pipeline.graph.tables import ASSETS
from gbm_pipeline.months import Month
from gbm_pipeline.pipeline import scheduled_assets, wanted_months
from gbm_pipeline.store.snapshot import Snapshot

BUILT = "built"


@dataclass(frozen=True)
class AssetStatus:
    asset: str
    months: dict[str, list[Month]]
    """`built`, or why not, to the months in that state. A month is built when it is for every model."""

    def count(self, state: str) -> int:
        return sum(len(found) for why, found in self.months.items() if why.startswith(state))


def asset_statuses(catalog: Catalog) -> list[AssetStatus]:
    """The assets of a monthly run, and any other that has been built under these settings."""
    last, usual = preflight.last_month(catalog), scheduled_assets(catalog)
    shown = [name for name in ASSETS if name in usual or any(map(catalog.manifests, catalog.nodes(name)))]
    statuses = []
    for asset in shown:
        states = defaultdict(list)
        for month in wanted_months(catalog, asset, last):
            states[_state(catalog, asset, month)].append(month)
        statuses.append(AssetStatus(asset, dict(states)))
    return statuses


def _state(catalog: Catalog, asset: str, month: Month) -> str:
    nodes = catalog.nodes(asset)
    reasons = {str(node.model): why for node in nodes if (why := catalog.why_not_fresh(node, month))}
    if not reasons:
        return BUILT
    why = min(reasons.values())
    models = [model for model, reason in reasons.items() if reason == why]
    return why if len(models) == len(nodes) else f"{why} ({', '.join(models)})"


def notes(catalog: Catalog, active: Snapshot | None) -> Iterator[str]:
    """What explains the months that are not built."""
    settings = catalog.settings
    if changed := changed_settings(active, settings):
        yield f"The published results were made with other settings: {', '.join(changed)}."
    yield from held_back(settings, catalog.months[-1])
    if settings.source == "live" and not settings.end and catalog.months[-1] < months.newest_finished():
        awaited = months.span(months.shift(catalog.months[-1], 1), months.newest_finished())
        yield f"Not downloaded yet: {months.describe(awaited)}."
    if catalog.store.has_writer():
        yield "A run is in progress."
    for failure in catalog.store.failed_checks():
        yield f"At the last attempt, {failure}."


def held_back(settings: Settings, source_last: Month) -> list[str]:
    """`end` carries over from run to run, and would silently stop a monthly job."""
    if not settings.end or settings.end >= source_last:
        return []
    return [f"end = {settings.end}, though the source reaches {source_last}; `--set end=none` goes on to it."]


def changed_settings(active: Snapshot | None, settings: Settings) -> list[str]:
    """The names of the settings that differ from the active ones. A fetch, not a run, decides [live]."""
    return list(_differences(active.settings, settings.model_dump(mode="json", exclude={"live"}))) if active else []


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(name), dict):
            yield from _differences(old[name], value, f"{prefix}{name}.")
        elif old.get(name) != value and name != "data_dir":
            yield prefix + name
