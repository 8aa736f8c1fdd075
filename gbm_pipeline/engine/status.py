"""Which months are built, stale or missing under some settings, and why. Reads manifests and no data."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.config.stored import differences
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.plan import plan, usual_assets
from gbm_pipeline.engine.settings import LAST_RUN
from gbm_pipeline.errors import DamagedError
from gbm_pipeline.store.record import entry_files, read_entry
from gbm_pipeline.store.snapshot import POINTER, Snapshot
from gbm_pipeline.store.spares import damaged_records

BUILT = "built"
UNFINISHED = "run.unfinished"
"""A file that is in the data directory from the start of a run until it has built all its months."""


@dataclass(frozen=True)
class AssetStatus:
    asset: str
    months: dict[str, list[Month]]
    """`built`, or why not, to the months in that state. A month is built when it is for every model."""

    def count(self, state: str) -> int:
        return sum(len(found) for why, found in self.months.items() if why.startswith(state))


def asset_statuses(catalog: Catalog) -> list[AssetStatus]:
    """The assets of a monthly run, and any other that has been built under these settings."""
    stored = [name for name in catalog.assets if any(map(catalog.manifests, catalog.nodes(name)))]
    planned, statuses = plan(catalog, [*usual_assets(catalog, scheduled=True), *stored]), []
    for asset in planned.assets:
        states = defaultdict(list)
        for month in planned.months(asset):
            states[_state(catalog, asset, month)].append(month)
        statuses.append(AssetStatus(asset, dict(states)))
    if harmed := _harmed(catalog):
        statuses.append(AssetStatus("report", {f"stale: {name} is damaged": catalog.months[-1:] for name in harmed}))
    return statuses


def _harmed(catalog: Catalog) -> list[str]:
    """The store's damaged records, and a snapshot that has gone."""
    root = catalog.store.root
    gone = [POINTER] * ((root / LAST_RUN).exists() and not (root / POINTER).exists())
    return gone + [path.relative_to(root).as_posix() for path in damaged_records(root)]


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
    if active and (changed := differences(active.settings, settings)):
        yield f"The published results were made with other settings: {', '.join(changed)}."
    yield from held_back(settings, catalog.months[-1])
    if settings.source == "live" and not settings.end and catalog.months[-1] < months.newest_finished():
        awaited = months.span(months.shift(catalog.months[-1], 1), months.newest_finished())
        yield f"Not downloaded yet: {months.describe(awaited)}."
    if catalog.store.has_writer():
        yield "A run is in progress."
    for failures in filter(None, map(catalog.store.failures, catalog.assets)):
        (_, failed), *later = failures.items()
        more = f" Later months that failed: {months.describe([month for month, _ in later])}." * bool(later)
        yield f"At the last attempt, {next(iter(failed.values()))}.{more}"
    yield from _lost_books(catalog)


def damage(catalog: Catalog) -> list[str]:
    """A sentence for each of the store's records, and each file of a published book, that is damaged or gone."""
    return [*(f"{name} is damaged; `gbm run` mends it." for name in _harmed(catalog)), *_lost_books(catalog)]


def _lost_books(catalog: Catalog) -> Iterator[str]:
    root = catalog.store.root
    for path in entry_files(root):
        try:
            pinned = read_entry(root, path).objects()
        except DamagedError as error:
            yield f"{error}."
            continue
        for name in sorted(name for name in pinned if not catalog.store.objects.holds(name)):
            yield (
                f"{name}, of the book published for {path.parent.name}, is damaged or gone. "
                "Only a backup, or a run with that book's settings and data, brings it back."
            )


def held_back(settings: Settings, source_last: Month) -> list[str]:
    """`end` carries over from run to run, and would silently stop a monthly job."""
    if not settings.end or settings.end >= source_last:
        return []
    return [f"end = {settings.end}, though the source reaches {source_last}; `--set end=none` goes on to it."]
