"""A whole run, as the `gbm` commands make it: find what is not fresh, have Dagster materialise that, and publish."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from gbm_pipeline import months, preflight
from gbm_pipeline.build import Build, Progress
from gbm_pipeline.config import Settings
from gbm_pipeline.errors import GbmError
from gbm_pipeline.graph.catalog import Catalog
from gbm_pipeline.graph.table import Node
from gbm_pipeline.graph.tables import ASSETS, TABLES
from gbm_pipeline.months import Month
from gbm_pipeline.publish import publish, take_snapshot
from gbm_pipeline.store.snapshot import Snapshot

UNFINISHED = "run.unfinished"
FROM_START = ("models", "portfolio")
"""Groups that begin at `start`. The others are history, and begin where the source does."""


@dataclass(frozen=True)
class Outcome:
    snapshot: Snapshot
    computed: dict[Node, list[Month]]
    """The months that were not fresh and so were made."""


def run(
    settings: Settings,
    targets: Sequence[str] = ("portfolio_report",),
    progress: Progress | None = None,
    activate: bool = True,
    until: Month | None = None,
) -> Outcome:
    """Bring `targets` and all that they depend on up to date.

    With `activate` off, readers are not pointed at the result. `until` makes a partial run that stops at that month.
    """
    catalog = Catalog(settings)
    preflight.check_settings(catalog)
    last = preflight.last_month(catalog, until)
    assets = upstream_assets(catalog, targets)
    if "oos_predictions" in assets:
        preflight.check_history(catalog, last)

    build = Build(catalog, progress)
    with catalog.store.writer_lock():
        # An interrupted run leaves months in the store that Dagster never heard of, so they are reported again.
        marker = catalog.store.root / UNFINISHED
        interrupted = marker.exists()
        marker.touch()
        try:
            catalog.source.keep_profile()
            for _, stage in groupby(assets, _stage):
                _bring_up_to_date(build, list(stage), last, interrupted)
        finally:
            build.close()
        if "oos_predictions" in assets:
            _require_scores(catalog, last, marker)
        snapshot = publish(catalog, may_drop_scores=until is None) if activate else take_snapshot(catalog)
        marker.unlink()
    return Outcome(snapshot, build.computed)


def _stage(asset: str) -> str:
    table = TABLES[asset]
    return "newest" if table.newest_only else "from start" if table.group in FROM_START else table.group


def upstream_assets(catalog: Catalog, targets: Sequence[str]) -> list[str]:
    """`targets` and the assets they depend on, upstream first."""
    needed, pending = set(), list(targets)
    while pending:
        if (asset := pending.pop()) not in needed:
            needed.add(asset)
            pending += catalog.upstream(asset)
    return sorted(needed, key=ASSETS.index)


def scheduled_assets(catalog: Catalog) -> list[str]:
    forecasts = [name for name in ASSETS if TABLES[name].group == "forecasts" and catalog.settings.forecasts.scheduled]
    return upstream_assets(catalog, ["portfolio_report", *forecasts])


def wanted_months(catalog: Catalog, asset: str, last: Month) -> list[Month]:
    first, settings = catalog.months[0], catalog.settings
    if TABLES[asset].group in FROM_START:
        first = max(first, min(settings.start or first, settings.inception or first))
    return months.span(last if TABLES[asset].newest_only else first, last)


def _bring_up_to_date(build: Build, assets: list[str], last: Month, everything: bool) -> None:
    catalog = build.catalog
    wanted = {asset: wanted_months(catalog, asset, last) for asset in assets}
    due = wanted if everything else {asset: catalog.due(asset, wanted[asset]) for asset in assets}
    if due := {asset: found for asset, found in due.items() if found}:
        from gbm_pipeline.assets.launch import launch

        launch(build, list(due), min(found[0] for found in due.values()), max(found[-1] for found in due.values()))


def _require_scores(catalog: Catalog, last: Month, marker: Path) -> None:
    scored = catalog.fresh(Node("oos_predictions", catalog.settings.headline))
    if not any(scored[month].rows for month in wanted_months(catalog, "oos_predictions", last)):
        marker.unlink()
        panel = catalog.fresh(Node("factor_panel"))[last]
        left_out = [
            f"{count} {why.replace('_', ' ')}" for why, count in panel.metadata.items() if type(count) is int and count
        ]
        raise GbmError(
            f"too little history with eligible names for any score: {last} has {panel.rows} eligible"
            + (f" (left out: {', '.join(left_out)})" if left_out else "")
            + "; see the [universe] settings"
        )
