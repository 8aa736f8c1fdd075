"""Tells Dagster what happened to each month, so that its UI shows what the store holds."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, partial

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData
from dagster._core.events import AssetMaterializationPlannedData

from gbm_pipeline.assets import report
from gbm_pipeline.assets.wiring.home import is_thrown_away
from gbm_pipeline.assets.wiring.links import report_link
from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.engine import preflight
from gbm_pipeline.engine.build import Build
from gbm_pipeline.engine.checks import Check
from gbm_pipeline.engine.plan import Plan
from gbm_pipeline.store.manifests import Metadata
from gbm_pipeline.store.snapshot import NO_MODEL, POINTER, Snapshot


class History:
    def __init__(self, build: Build, context: dg.AssetExecutionContext, own: list[Month], steps: set[str]) -> None:
        """`own` is the run's range, which Dagster itself records for each of `steps` that succeeds."""
        self._build, self._catalog, self._instance = build, build.catalog, context.instance
        self._own, self._steps, self.is_thrown_away = own, steps, is_thrown_away(context)
        self._told: set[tuple[str, Month]] = set()
        self._published = active.tables if (active := Snapshot.read(self._catalog.store.root, POINTER)) else {}
        self._green = cache(self._shown_green)

    def metadata(self, asset: str, month: Month) -> Metadata:
        catalog, found = self._catalog, dict[str, object]()
        manifests = {node: manifest for node in catalog.nodes(asset) if (manifest := catalog.fresh(node).get(month))}
        if month not in catalog.span(asset) or not manifests:
            why = "only a run's last month is made" if month in catalog.span(asset) else "it is outside start to end"
            return {"outcome": f"not built: {why}"}
        rows = sum(manifest.rows for manifest in manifests.values())
        found["outcome"] = (
            "built" if any(month in self._build.computed.get(node, ()) for node in manifests) else "reused"
        )
        if not rows and month <= preflight.earliest_score(catalog) and catalog.graph[asset].group != "sources":
            found["note"] = "warm-up: too little history yet for any row"
        for node, manifest in manifests.items():
            shown = {} if catalog.graph[asset].is_hidden(catalog.settings, month) else manifest.metadata
            for key, value in {"rows": manifest.rows, "file": manifest.file, **shown}.items():
                found[f"{node.model}/{key}" if node.model else key] = value
        if asset == "portfolio_report":
            found = {**report_link(catalog), **found}
        return found | {"dagster/partition_row_count": rows}

    def log_work(self, context: dg.AssetExecutionContext, planned: Plan, asset: str) -> None:
        for node, needed in planned.needs.items():
            if self._catalog.graph[node.table].owner == asset:
                is_fit, made = node.table == "fits", set(self._build.computed.get(node, ()))
                held = {month for month in needed if not is_fit or self._catalog.fresh(node)[month].rows}
                parts = {"fitted" if is_fit else "built": held & made, "reused": held - made}
                words = [f"{what} {months.describe(sorted(found))}" for what, found in parts.items() if found]
                context.log.info(f"{node}: {'; '.join(words) or 'too little history to fit'}")

    def tell(self, context: dg.AssetExecutionContext, planned: Plan) -> None:
        """Report the months that Dagster would not hear of: those that changed, or that it does not show as built."""
        for asset in planned.assets:
            built = sorted(set(planned.months(asset)) - set(planned.due(asset)))
            news = self._unheard(asset, built, self._changed(asset))
            self._materialise(context, asset, news, partial(self.metadata, asset))
            self.tell_checks(context, asset, news)

    def tell_covered(self, context: dg.AssetExecutionContext, asset: str, last: Month, metadata: Metadata) -> None:
        """The download and the report cover every month up to `last`, whichever the run was for."""
        covered = months.span(self._catalog.months[0], last)
        self._materialise(context, asset, self._unheard(asset, covered), lambda month: metadata)

    def after_failure(self, context: dg.AssetExecutionContext, planned: Plan) -> None:
        """Leave red just the months that are not built. Dagster would choose the run's range of every later step."""
        self.tell(context, planned)
        for asset in planned.assets:
            due = [month for month in planned.due(asset) if (asset, month) not in self._told]
            good = [month for month in self._own_untold(asset) if month not in due]
            self._materialise(context, asset, good, partial(self.metadata, asset))
            self._show_failed(context, asset, [month for month in due if not self._is_own(asset, month)])
            self._told.update((asset, month) for month in due)
            self.tell_checks(context, asset, [*good, *(m for m in due if self._is_refused(asset, m))])
        first_bad = min(month for node, month in self._build.refused)
        shown = [month for month in self._own_untold(report.NAME) if month < first_bad]
        if (self._catalog.store.root / report.FILE).exists():
            kept = report_link(self._catalog) | {"outcome": "readers keep the last published result"}
            self._materialise(context, report.NAME, shown, lambda month: kept)

    def refusals(self) -> Iterator[dg.AssetObservation]:
        """A month that failed a check has no materialisation to show what was counted in it."""
        for (node, month), counted in self._build.refused.items():
            why = "; ".join(self._catalog.failed_checks(node, month, counted).values())
            yield dg.AssetObservation(self._catalog.graph[node.table].owner, why, counted, f"{month}-01")

    def tell_checks(self, context: dg.AssetExecutionContext, asset: str, wanted: Collection[Month]) -> None:
        """One result for each check and month. Failures that still stand come last, so that they are the latest."""
        self._told.update((asset, month) for month in wanted)
        if not wanted or not (checks := self._catalog.graph[asset].checks):
            return
        storage = self._instance.event_log_storage
        latest = storage.get_latest_storage_id_by_partition(
            dg.AssetKey(asset), dg.DagsterEventType.ASSET_MATERIALIZATION
        )

        def evaluation(
            check: Check, month: Month, passed: bool, words: str, values: Metadata
        ) -> dg.AssetCheckEvaluation:
            # Dagster shows a result only while it is about the partition's latest materialisation.
            about = (found := latest.get(f"{month}-01")) and AssetCheckEvaluationTargetMaterializationData(
                storage_id=found, run_id=context.run.run_id, timestamp=time.time()
            )
            severity = dg.AssetCheckSeverity.ERROR if check.blocking else dg.AssetCheckSeverity.WARN
            return dg.AssetCheckEvaluation(
                dg.AssetKey(asset), check.name, passed, values, about or None, severity, words, partition=f"{month}-01"
            )

        results = [
            evaluation(check, month, *self._measure(check, asset, month)) for month in wanted for check in checks
        ]
        for month, failed in self._catalog.store.failures(asset).items():
            standing = [check for check in checks if check.name in failed and month not in wanted]
            results += [evaluation(check, month, False, failed[check.name], {}) for check in standing]
        for result in sorted(results, key=lambda result: not result.passed):
            context.log_event(result)

    def _measure(self, check: Check, asset: str, month: Month) -> tuple[bool, str, Metadata]:
        passed, words, values = True, [], Metadata()
        for node in self._catalog.nodes(asset):
            stored = self._catalog.fresh(node).get(month)
            metadata = stored.metadata if stored else self._build.refused.get((node, month))
            if metadata is not None and (found := check.measure(metadata, self._catalog.settings)):
                passed &= found.passed
                words.append(f"{node.model}: {found.words}" if node.model else found.words)
                values |= {
                    f"{node.model}/value" if node.model else "value": float(found.value),
                    "limit": float(found.limit),
                }
        return passed, f"{month}: {'; '.join(words) or 'nothing to measure'}", values

    def _is_own(self, asset: str, month: Month) -> bool:
        return asset in self._steps and self._own[0] <= month <= self._own[-1]

    def _changed(self, asset: str) -> set[Month]:
        """A month that was stored long ago is news too if readers had another, as after a run with other settings."""
        changed = {month for node, month in self._build.changed if node.table == asset}
        for node in self._catalog.nodes(asset):
            had, fresh = self._published.get(asset, {}).get(node.model or NO_MODEL, {}), self._catalog.fresh(node)
            changed |= {month for month in had.keys() & fresh.keys() if had[month] != fresh[month].file}
        return changed

    def _is_refused(self, asset: str, month: Month) -> bool:
        return any((node, month) in self._build.refused for node in self._catalog.nodes(asset))

    def _own_untold(self, asset: str) -> list[Month]:
        return [month for month in self._own if asset in self._steps and (asset, month) not in self._told]

    def _unheard(self, asset: str, built: Iterable[Month], changed: Collection[Month] = ()) -> list[Month]:
        if self.is_thrown_away:
            return []
        others = [month for month in built if (asset, month) not in self._told and not self._is_own(asset, month)]
        return [month for month in others if month in changed or f"{month}-01" not in self._green(asset)]

    def _materialise(
        self, context: dg.AssetExecutionContext, asset: str, wanted: list[Month], metadata: Callable[[Month], Metadata]
    ) -> None:
        for month in wanted:
            self._told.add((asset, month))
            event = dg.AssetMaterialization(asset, metadata=metadata(month), partition=f"{month}-01")
            # A backfill ends only when it counts exactly the partitions it asked for.
            if "dagster/backfill" in context.run.tags and not self._is_own(asset, month):
                self._instance.report_runless_asset_event(event)
            else:
                context.log_event(event)

    def _show_failed(self, context: dg.AssetExecutionContext, asset: str, wanted: list[Month]) -> None:
        """A month is red if a run that failed had planned it."""
        for month in wanted:
            intent = AssetMaterializationPlannedData(dg.AssetKey(asset), partition=f"{month}-01")
            event = dg.DagsterEvent.build_asset_materialization_planned_event(context.job_name, asset, intent)
            self._instance.report_dagster_event(event, context.run.run_id, logging.DEBUG)

    def _shown_green(self, asset: str) -> set[str]:
        key, storage = dg.AssetKey(asset), self._instance.event_log_storage
        return (
            storage.get_materialized_partitions(key)
            - storage.get_latest_asset_partition_materialization_attempts_without_materializations(key).keys()
        )
