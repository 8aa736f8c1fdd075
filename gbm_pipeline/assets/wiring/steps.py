"""The assets as Dagster's: month-partitioned, with a whole range in one run."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
from pydantic import Field

from gbm_pipeline.assets import report
from gbm_pipeline.assets.wiring.links import report_link, report_url
from gbm_pipeline.assets.wiring.resources import lacks_download
from gbm_pipeline.assets.wiring.session import CATCH_UP_TAG, Session
from gbm_pipeline.common import closes, months
from gbm_pipeline.engine import preflight
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.needs import FromSource
from gbm_pipeline.engine.plan import usual_assets
from gbm_pipeline.errors import DataCheckError, GbmError

DOWNLOAD = "live_download"
MONTHS_UNTIL_RELOAD = 24


class StepConfig(dg.Config):
    force: bool = Field(False, description="Compute the run's months again, refits included, even if up to date.")


def monthly_partitions(catalog: Catalog) -> dg.MonthlyPartitionsDefinition:
    """From the source's first month to `end`, or to its last finished one. A live source is open-ended."""
    is_live, end = catalog.settings.source == "live", catalog.settings.end
    newest = closes.newest_closed(catalog.settings.data.exchange) if is_live else catalog.months[-1]
    # Between a month's last close and the 1st, Dagster's own clock does not have its partition yet.
    is_early = newest > months.newest_finished()
    last = end if is_live and not is_early else min(end or "9999", newest)
    return dg.MonthlyPartitionsDefinition(
        f"{catalog.months[0]}-01",
        end_date=last and f"{months.shift(last, 1)}-01",
        timezone=months.TIME_ZONE,
        end_offset=int(is_early and last == newest),
    )


def dagster_assets(catalog: Catalog) -> list[dg.AssetsDefinition]:
    with (
        warnings.catch_warnings(action="ignore", category=dg.BetaWarning),
        warnings.catch_warnings(action="ignore", category=dg.PreviewWarning),
    ):
        shared = {
            "partitions_def": monthly_partitions(catalog),
            "backfill_policy": dg.BackfillPolicy.single_run(),
            "required_resource_keys": {"store", "settings"},
        }
        downloads = [_download(shared)] if catalog.settings.source == "live" else []
        return [*downloads, *(_table(catalog, name, shared) for name in catalog.assets), _report(catalog, shared)]


@contextmanager
def _as_failure(context: dg.AssetExecutionContext) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        context.resources.store.note_failure(error)
        if isinstance(error, GbmError):
            raise dg.Failure(str(error), allow_retries=False) from error
        raise


def _download(shared: dict[str, Any]) -> dg.AssetsDefinition:
    @dg.asset(name=DOWNLOAD, group_name="sources", **shared)
    def live_download(context: dg.AssetExecutionContext) -> None:
        """Prices from Yahoo, filings from the SEC and macro series from FRED, up to the newest finished month."""
        with _as_failure(context):
            store = context.resources.store
            # A whole run also asks again for whatever failed before.
            if CATCH_UP_TAG in context.run.tags or lacks_download(store.settings(context), context):
                store.download(context)
            # Planning the step refuses months that the download did not bring.
            with (session := store.session(context)).step(context):
                session.history.tell_covered(context, DOWNLOAD, session.catalog.months[-1], {})

    return live_download


def _table(catalog: Catalog, name: str, shared: dict[str, Any]) -> dg.AssetsDefinition:
    table, setup = catalog.graph[name], catalog.setup(catalog.nodes(name)[0].model)
    columns = [dg.TableColumn(column, kind, meaning) for column, (kind, meaning) in table.columns_in(setup).items()]
    # Dagster walks back month by month, in every step, so all of history is asked for with no more than will do.
    furthest = len(catalog.months) + MONTHS_UNTIL_RELOAD
    deps = {upstream: -min(back, furthest) for upstream, back in catalog.upstream(name).items()}
    if catalog.settings.source == "live" and any(isinstance(need, FromSource) for need in table.needs.values()):
        deps[DOWNLOAD] = 0
    remarks = [
        f"[Download the report]({report_url(catalog)})." * (name == "portfolio_report"),
        "Synthetic data." * catalog.source.profile.synthetic,
        table.description,
        f"Months before {preflight.earliest_score(catalog)} are warm-up, and hold no scores." * table.per_model,
    ]
    checks = [
        dg.AssetCheckSpec(
            check.name,
            asset=name,
            description=check.description,
            blocking=check.blocking,
            partitions_def=shared["partitions_def"],
        )
        for check in table.checks
    ]

    @dg.asset(
        name=name,
        group_name=table.group,
        description=" ".join(filter(None, remarks)),
        deps=[
            dg.AssetDep(upstream, partition_mapping=dg.TimeWindowPartitionMapping(start_offset=back))
            for upstream, back in deps.items()
        ],
        code_version=catalog.code_version(name),
        metadata={"dagster/column_schema": dg.TableSchema(columns)},
        check_specs=checks,
        **shared,
    )
    def materialise(
        context: dg.AssetExecutionContext, config: StepConfig
    ) -> Iterator[dg.MaterializeResult | dg.Output | dg.AssetObservation]:
        with _as_failure(context):
            session: Session = context.resources.store.session(context)
            try:
                with session.step(context):
                    planned, history = session.plan.as_far_as(name), session.history
                    session.build.run(planned, {(name, month) for month in session.range if config.force})
                    history.log_work(context, planned, name)
                    history.tell(context, planned)
                    if session.publishes and session.remaining == {name}:
                        session.publish(context)
            except DataCheckError:
                yield from session.history.refusals()
                raise
        for month in [] if history.is_thrown_away else session.range:
            context.add_asset_metadata(history.metadata(name, month), partition_key=f"{month}-01")
        yield dg.MaterializeResult()
        # An AssetCheckResult can only speak for the whole range, so the checks' outputs are given bare.
        history.tell_checks(context, name, session.range)
        for key in context.selected_asset_check_keys:
            yield dg.Output(None, context.assets_def.get_output_name_for_asset_check_key(key))

    return materialise


def _report(catalog: Catalog, shared: dict[str, Any]) -> dg.AssetsDefinition:
    usual = usual_assets(catalog, scheduled=True)
    final = [asset for asset in usual if not any(asset in catalog.upstream(other) for other in usual)]
    description = (
        f"[Download the report]({report_url(catalog)}). "
        "Points readers at the results, puts the newest book on record, and writes that report."
    )

    @dg.asset(name=report.NAME, group_name="report", description=description, deps=final, **shared)
    def publish(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        with _as_failure(context), (session := context.resources.store.session(context)).step(context):
            session.publish(context)
        return dg.MaterializeResult(metadata=report_link(session.catalog))

    return publish
