"""The monthly schedule: one run that adds the new month and catches up on all that is missing or stale."""

from collections.abc import Callable
from contextlib import suppress

import dagster as dg
from dagster._check import CheckError

from gbm_pipeline.assets import report
from gbm_pipeline.assets.wiring.links import NEW_MONTHS_TAG
from gbm_pipeline.assets.wiring.resources import as_it_is_now
from gbm_pipeline.assets.wiring.session import CATCH_UP_TAG, range_tags, whole_run_tags
from gbm_pipeline.assets.wiring.steps import DOWNLOAD
from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.engine.plan import plan, usual_assets

# By the 5th a weekend and a holiday have passed, so the month's last prices and macro values are out.
CRON = "0 6 5 * *"


def monthly_schedule(loaded: Catalog, current_settings: Callable[[], Settings]) -> dg.ScheduleDefinition:
    assets = usual_assets(loaded, scheduled=True)
    job = dg.define_asset_job(
        "monthly_update",
        selection=[*[DOWNLOAD] * (loaded.settings.source == "live"), *assets, report.NAME],
        description="Download if the source is live, build what is missing or stale, and publish.",
        run_tags={CATCH_UP_TAG: "true"},
    )

    @dg.schedule(
        name="monthly",
        job=job,
        cron_schedule=CRON,
        execution_timezone=months.TIME_ZONE,
        description="Adds the month that has just ended, and any that were missed or have gone stale.",
    )
    def monthly(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        catalog = as_it_is_now(loaded, current_settings())
        if catalog.settings.source == "live":  # It is downloaded in the run, since a tick has only a minute.
            last = _last_live_month(catalog, context)
            # Where the prices begin may not be known before the first download.
            first = min(months.shift(catalog.months[-1], 1), last) if catalog.manifests(Node("raw_prices")) else last
            return dg.RunRequest(tags=range_tags(first, last) | {CATCH_UP_TAG: "true"})
        planned, last = plan(catalog, assets), catalog.settings.end or catalog.months[-1]
        if (
            not any(map(planned.due, planned.assets))
            and not report.had_failures(planned)
            and report.is_published(catalog)
        ):
            return dg.SkipReason(f"Everything is up to date, as far as {last}.")
        has_grown = {NEW_MONTHS_TAG: "true"} if catalog.months != loaded.months else {}
        return dg.RunRequest(tags=whole_run_tags(planned, last) | has_grown)

    return monthly


def _last_live_month(catalog: Catalog, context: dg.ScheduleEvaluationContext) -> Month:
    ended = months.newest_finished()
    with suppress(CheckError):  # A tick evaluated by hand may have no time.
        ended = min(ended, months.shift(months.of(context.scheduled_execution_time), -1))
    return catalog.settings.end or max(ended, catalog.months[-1])
