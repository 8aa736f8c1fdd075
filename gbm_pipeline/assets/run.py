"""A whole run, as the `gbm` commands make it: plan, have Dagster materialise what is due, and publish."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.assets.report import had_failures, publish_with_report
from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.engine import preflight
from gbm_pipeline.engine.build import Build, Progress
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.engine.plan import plan
from gbm_pipeline.engine.publish import take_snapshot
from gbm_pipeline.engine.status import UNFINISHED
from gbm_pipeline.store.snapshot import Snapshot


@dataclass(frozen=True)
class Outcome:
    snapshot: Snapshot
    computed: dict[Node, list[Month]]
    """The months that were not fresh and so were made."""


def run(
    settings: Settings,
    targets: Sequence[str] | None = None,
    progress: Progress | None = None,
    activate: bool = True,
    until: Month | None = None,
) -> Outcome:
    """Bring `targets`, or all that `gbm run` makes, up to date with all that they depend on.

    With `activate` off, readers are not pointed at the result. `until` makes a partial run that stops at that month.
    """
    catalog = open_catalog(settings)
    preflight.check_settings(catalog)
    last = until or settings.end or catalog.months[-1]
    planned = plan(catalog, targets, last=last)
    if scores := targets is None or "oos_predictions" in targets:
        preflight.check_history(catalog, last)
    with catalog.store.writer_lock(), closing(Build(catalog, progress)) as build:
        # An interrupted run leaves months in the store that Dagster never heard of, so they are reported again.
        interrupted = (marker := catalog.store.root / UNFINISHED).exists() or had_failures(planned)
        marker.touch()
        catalog.source.keep_profile()
        snapshot = None
        if due := [asset for asset in planned.assets if interrupted or planned.due(asset)]:
            # Dagster's import would double a run with nothing to do.
            from gbm_pipeline.assets.wiring.launch import launch

            snapshot = launch(build, planned, due, publishes=activate and targets is None)
        marker.unlink()
        if scores:
            preflight.require_scores(catalog, last)
        if snapshot is None and activate:
            snapshot = publish_with_report(catalog, partial=bool(until))
        # A look at the factors tries no model, even where one happens to have scores under these settings.
        snapshot = snapshot or take_snapshot(catalog, is_trial=scores)
        catalog.store.objects.note_verified()
    return Outcome(snapshot, build.computed)
