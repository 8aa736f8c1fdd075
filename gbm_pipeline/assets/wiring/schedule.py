"""The monthly schedule: it looks every hour, and starts one run as soon as a month's data can be there."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import takewhile

import dagster as dg

from gbm_pipeline.assets import report
from gbm_pipeline.assets.wiring.links import NEW_MONTHS_TAG
from gbm_pipeline.assets.wiring.resources import as_it_is_now
from gbm_pipeline.assets.wiring.session import CATCH_UP_TAG, range_tags, whole_run_tags
from gbm_pipeline.assets.wiring.steps import DOWNLOAD
from gbm_pipeline.common import closes, months
from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.config.loading import as_values
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.engine.plan import plan, usual_assets
from gbm_pipeline.errors import GbmError
from gbm_pipeline.notifications.news import notify
from gbm_pipeline.sources.live.fetch import lacks_data, wanted_month
from gbm_pipeline.sources.opening import open_source
from gbm_pipeline.sources.parts import PARTS
from gbm_pipeline.store.files import digest_of

CRON = "5 * * * *"
JOB = "monthly_update"
BASIS_TAG, TIME_TAG = "gbm/basis", "gbm/asked_at"
"""A digest of a run's last month, files and settings, and when the schedule asked for it."""
STILL_SECONDS = 2
RUNS_RECALLED = 50
DIED = "the last scheduled run was killed, or could not start; the schedule tries again"


def monthly_schedule(loaded: Catalog, current_settings: Callable[[], Settings]) -> dg.ScheduleDefinition:
    assets = usual_assets(loaded, scheduled=True)
    job = dg.define_asset_job(
        JOB,
        selection=[*[DOWNLOAD] * (loaded.settings.source == "live"), *assets, report.NAME],
        description="Download if the source is live, build what is missing or stale, and publish.",
        run_tags={CATCH_UP_TAG: "true"},
    )

    @dg.schedule(
        name="monthly",
        job=job,
        cron_schedule=CRON,
        execution_timezone=months.TIME_ZONE,
        description="Looks every hour. Adds a month as soon as it has closed, and any that were missed or are stale.",
    )
    def monthly(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        # Newest first. A tick that is evaluated by hand may have no instance.
        runs = (
            context.instance.get_runs(dg.RunsFilter(job_name=JOB), limit=RUNS_RECALLED) if context.instance_ref else []
        )
        try:
            catalog = as_it_is_now(loaded, current_settings())
            decision = _decide(runs, loaded, catalog, assets)
        except Exception as error:
            notify(loaded.store.root, context.log.warning, [error])
            raise
        if isinstance(decision, dg.RunRequest):
            if runs and _has_died(runs[0], context.instance):
                notify(catalog.store.root, context.log.warning, [GbmError(DIED)])
        elif not catalog.store.has_writer():
            # A source that has stopped updating starts no run, and a failed delivery should not wait a month.
            notify(catalog.store.root, context.log.warning, catalog=lambda: catalog)
        return decision

    return monthly


def _decide(
    runs: Sequence[dg.DagsterRun], loaded: Catalog, catalog: Catalog, assets: Sequence[str]
) -> dg.RunRequest | dg.SkipReason:
    settings, signature = catalog.settings, catalog.source.signature(*PARTS)
    if catalog.store.has_writer() or any(run.status == dg.DagsterRunStatus.QUEUED for run in runs):
        return dg.SkipReason("Another run is queued or in progress.")
    # A live source is downloaded in the run, since a tick has only a minute.
    downloads = settings.source == "live" and lacks_data(settings)
    last = wanted_month(settings) if downloads else settings.end or catalog.months[-1]
    tags = _download_tags(catalog, last) if downloads else _build_tags(catalog, assets, last)
    if tags is None:
        return dg.SkipReason(f"Everything is up to date, as far as {last}.")
    basis = digest_of([last, signature, as_values(settings)])
    if reason := _why_not_again(runs, basis, downloads):
        return dg.SkipReason(reason)
    if settings.source not in ("live", "demo"):
        # Half a file can look like a smaller market, and pass every check.
        time.sleep(STILL_SECONDS)
        if open_source(settings).signature(*PARTS) != signature:
            return dg.SkipReason("The source's files are still being written.")
    has_grown = {NEW_MONTHS_TAG: "true"} if downloads or catalog.months != loaded.months else {}
    return dg.RunRequest(tags=tags | has_grown | {BASIS_TAG: basis, TIME_TAG: closes.now().isoformat()})


def _download_tags(catalog: Catalog, last: Month) -> dict[str, str]:
    # Where the prices begin may not be known before the first download.
    first = min(months.shift(catalog.months[-1], 1), last) if catalog.manifests(Node("raw_prices")) else last
    return range_tags(first, last) | {CATCH_UP_TAG: "true"}


def _build_tags(catalog: Catalog, assets: Sequence[str], last: Month) -> dict[str, str] | None:
    """None if there is nothing to do."""
    planned = plan(catalog, assets)
    is_wanting = any(map(planned.due, planned.assets)) or report.had_failures(planned)
    return whole_run_tags(planned, last) if is_wanting or not report.is_published(catalog) else None


def _has_died(run: dg.DagsterRun, instance: dg.DagsterInstance) -> bool:
    """A run that failed outside its steps could not tell anyone itself."""
    return run.is_failure and not instance.all_logs(run.run_id, dg.DagsterEventType.STEP_FAILURE)


def _why_not_again(runs: Sequence[dg.DagsterRun], basis: str, downloads: bool) -> str | None:
    """Judged by the latest runs, as far back as they were for the same month, files and settings."""
    if not (earlier := list(takewhile(lambda run: run.tags.get(BASIS_TAG) == basis, runs))):
        return None
    if earlier[0].is_success:
        # Otherwise a `gbm run` with other settings would be undone within the hour.
        return None if downloads else "The schedule has already run on these files and settings."
    first, latest = (datetime.fromisoformat(run.tags[TIME_TAG]) for run in (earlier[-1], earlier[0]))
    if closes.is_time_to_retry(first, latest):
        return None
    return "The last runs on these files and settings did not succeed, so the next one waits."
