"""The monthly schedule: one run that adds the new month and catches up on all that is missing or stale."""

from contextlib import suppress

import dagster as dg
from dagster._check import CheckError

from gbm_pipeline import months, preflight
from gbm_pipeline.assets.launch import range_tags
from gbm_pipeline.assets.state import CATCH_UP_TAG, as_it_is_now
from gbm_pipeline.graph.catalog import Catalog
from gbm_pipeline.graph.table import Node
from gbm_pipeline.months import Month
from gbm_pipeline.pipeline import scheduled_assets, wanted_months
from gbm_pipeline.publish import is_published

# By the 5th a weekend and a holiday have passed, so the month's last prices and macro values are out.
CRON = "0 6 5 * *"


def monthly_schedule(loaded: Catalog) -> dg.ScheduleDefinition:
    assets = scheduled_assets(loaded)
    job = dg.define_asset_job(
        "monthly_update",
        selection=assets,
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
        catalog = as_it_is_now(loaded)
        is_live = catalog.settings.source == "live"
        # A live source is downloaded in the run, since a tick has only a minute.
        last = _last_live_month(catalog, context) if is_live else preflight.last_month(catalog)
        due = {month for asset in assets for month in catalog.due(asset, wanted_months(catalog, asset, last))}
        if not due and not is_live and is_published(catalog):
            return dg.SkipReason(f"Everything is up to date, as far as {last}.")
        # Every asset builds the run's range, so it leaves out the history before `start`, which the run catches up on.
        first = min(due.intersection(wanted_months(catalog, "portfolio_report", last)), default=last)
        if is_live and not catalog.manifests(Node("raw_prices")):
            first = last  # Where the prices begin may not be known before the download.
        return dg.RunRequest(tags={**range_tags(first, last), CATCH_UP_TAG: "true"})

    return monthly


def _last_live_month(catalog: Catalog, context: dg.ScheduleEvaluationContext) -> Month:
    ended = months.newest_finished()
    with suppress(CheckError):  # A tick evaluated by hand may have no time.
        ended = min(ended, months.shift(months.of(context.scheduled_execution_time), -1))
    return catalog.settings.end or max(ended, catalog.months[-1])
