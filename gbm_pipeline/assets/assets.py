"""One month-partitioned, single-run asset for each declared table."""

import warnings
from collections.abc import Iterator
from typing import Any

import dagster as dg

from gbm_pipeline import months, preflight
from gbm_pipeline.assets.state import RunState
from gbm_pipeline.build import Build
from gbm_pipeline.errors import DataCheckError, GbmError
from gbm_pipeline.graph.catalog import Catalog, code_version
from gbm_pipeline.graph.table import Node
from gbm_pipeline.graph.tables import ASSETS, TABLES
from gbm_pipeline.months import Month
from gbm_pipeline.pipeline import upstream_assets, wanted_months
from gbm_pipeline.publish import REPORT, is_hidden, publish
from gbm_pipeline.steps.checks import CHECKS
from gbm_pipeline.store.manifests import Store
from gbm_pipeline.store.snapshot import Snapshot


def monthly_partitions(catalog: Catalog) -> dg.MonthlyPartitionsDefinition:
    """From the source's first month to its last finished one. A live source is open-ended."""
    end = None if catalog.settings.source == "live" else f"{months.shift(catalog.months[-1], 1)}-01"
    return dg.MonthlyPartitionsDefinition(f"{catalog.months[0]}-01", end_date=end, timezone=months.TIME_ZONE)


def build_assets(catalog: Catalog) -> list[dg.AssetsDefinition]:
    partitions = monthly_partitions(catalog)
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return [_asset(catalog, name, partitions) for name in ASSETS]


def _asset(catalog: Catalog, name: str, partitions: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    table = TABLES[name]
    columns = catalog.columns(catalog.nodes(name)[0])

    @dg.asset(
        name=name,
        group_name=table.group,
        description=("Synthetic data. " if catalog.source.profile.synthetic else "") + table.description,
        deps=[
            dg.AssetDep(upstream, partition_mapping=dg.TimeWindowPartitionMapping(start_offset=-back))
            for upstream, back in catalog.upstream(name).items()
        ],
        partitions_def=partitions,
        backfill_policy=dg.BackfillPolicy.single_run(),
        code_version=code_version(table),
        metadata={"dagster/column_schema": dg.TableSchema.from_name_type_dict(columns)},
        check_specs=[dg.AssetCheckSpec(c, asset=name, description=CHECKS.get(c), blocking=True) for c in table.checks],
        required_resource_keys={"state"},
    )
    def materialise(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        state: RunState = context.resources.state
        store = state.build.catalog.store
        try:
            wanted = _months_of(context)
            if state.catches_up:
                _catch_up(context, state.build, name, wanted)
            elif "dagster/backfill" in context.run.tags:
                _fill_upstream(context, state.build, name, wanted[-1])
            state.build.materialise(name, wanted)
            store.note_check(name, None)
            state.finished.add(context.asset_key)
            if state.publishes and state.finished >= context.job_def.asset_layer.selected_asset_keys:
                _publish(context, state, wanted[-1])
        except GbmError as error:
            if isinstance(error, DataCheckError):
                yield from _report_failed_check(context, store, error)
            raise dg.Failure(str(error), allow_retries=False) from error
        for month in wanted:
            context.add_asset_metadata(_metadata(state.build.catalog, name, month), partition_key=f"{month}-01")
        selected = [key.name for key in context.selected_asset_check_keys]
        yield dg.MaterializeResult(check_results=[dg.AssetCheckResult(check_name=c, passed=True) for c in selected])

    return materialise


def _months_of(context: dg.AssetExecutionContext) -> list[Month]:
    if not (context.has_partition_key or context.has_partition_key_range):
        raise GbmError("name the months to build, with --partition or --partition-range")
    keys = context.partition_key_range
    if keys.start > keys.end:
        raise GbmError(f"the range {keys.start}...{keys.end} is reversed; give the earlier month first")
    return months.span(keys.start[:7], keys.end[:7])


def _report_failed_check(
    context: dg.AssetExecutionContext, store: Store, error: DataCheckError
) -> Iterator[dg.AssetCheckResult]:
    owner = next(table.asset for table in TABLES.values() if error.check in table.checks)
    store.note_check(owner, str(error))
    if dg.AssetKey(owner) == context.asset_key:
        yield dg.AssetCheckResult(check_name=error.check, passed=False, description=str(error))
    else:
        failed = dg.AssetCheckEvaluation(dg.AssetKey(owner), error.check, passed=False, description=str(error))
        context.instance.report_runless_asset_event(failed)


def _catch_up(context: dg.AssetExecutionContext, build: Build, asset: str, own: list[Month]) -> None:
    """Build every month that a whole run would. Dagster records the run's own range; the others are reported here."""
    wanted = wanted_months(build.catalog, asset, preflight.last_month(build.catalog))
    made = _make(build, asset, sorted({*wanted, *own}))
    on_record = context.instance.get_materialized_partitions(context.asset_key)
    for month in wanted:
        if month not in own and (month in made or f"{month}-01" not in on_record):
            context.log_event(_materialisation(build.catalog, asset, month))


def _fill_upstream(context: dg.AssetExecutionContext, build: Build, asset: str, last: Month) -> None:
    """Dagster widens a backfill to all later months downstream, whose inputs it may not have asked for."""
    for upstream in upstream_assets(build.catalog, list(build.catalog.upstream(asset))):
        wanted = wanted_months(build.catalog, upstream, last)
        if not (made := _make(build, upstream, wanted) if wanted else []):
            continue
        # Outside the run, since a backfill ends only when it counts exactly the partitions it asked for.
        report = context.instance.report_runless_asset_event
        for month in made:
            report(_materialisation(build.catalog, upstream, month))
        for check in TABLES[upstream].checks:
            report(dg.AssetCheckEvaluation(dg.AssetKey(upstream), check, passed=True))


def _make(build: Build, asset: str, wanted: list[Month]) -> list[Month]:
    due = build.catalog.due(asset, wanted)
    build.materialise(asset, wanted)
    return due


def _materialisation(catalog: Catalog, asset: str, month: Month) -> dg.AssetMaterialization:
    return dg.AssetMaterialization(asset, metadata=_metadata(catalog, asset, month), partition=f"{month}-01")


def _publish(context: dg.AssetExecutionContext, state: RunState, last: Month) -> None:
    """Only a run that got as far as a month's returns may replace a result that had more months."""
    catalog = state.build.catalog
    report = catalog.fresh(Node("portfolio_report", catalog.settings.headline)).get(last)
    is_whole = dg.AssetKey("portfolio_report") in state.finished and bool(report and report.rows)
    if not publish(catalog, may_drop_scores=is_whole).same_as(Snapshot.open(catalog.store.root)):
        context.log.warning("Stored, but readers keep the last whole result until portfolio_report is built as well.")


def _metadata(catalog: Catalog, asset: str, month: Month) -> dict[str, Any]:
    manifests = {node: catalog.fresh(node)[month] for node in catalog.nodes(asset)}
    metadata: dict[str, Any] = {"dagster/partition_row_count": sum(found.rows for found in manifests.values())}
    for node, manifest in manifests.items():
        shown = {} if is_hidden(catalog, asset, month) else manifest.metadata
        for key, value in {"rows": manifest.rows, "file": manifest.file, **shown}.items():
            metadata[f"{node.model}/{key}" if node.model else key] = value
    if asset == "portfolio_report":
        report = (catalog.store.root / REPORT).resolve()
        # Browsers follow no link from a web page to a file, so the path is there too, with a button to copy it.
        metadata |= {"report": dg.MetadataValue.url(report.as_uri()), "report_path": dg.MetadataValue.path(report)}
    return metadata
