"""Tells Dagster what happened to each month, so that its UI shows what the store holds."""

import time
from collections.abc import Collection, Iterable
from functools import cache

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData

from gbm_pipeline.assets import report
from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.engine import preflight
from gbm_pipeline.engine.build import Build
from gbm_pipeline.engine.checks import Check
from gbm_pipeline.engine.plan import Plan
from gbm_pipeline.store.manifests import Metadata
from gbm_pipeline.store.snapshot import POINTER, Snapshot

Event = dg.AssetMaterialization | dg.AssetCheckEvaluation


class History:
    def __init__(
        self, build: Build, instance: dg.DagsterInstance, own: list[Month], steps: set[str], is_backfill: bool
    ) -> None:
        """`own` is the run's range, which Dagster itself records for each of `steps` that succeeds."""
        self._build, self._catalog, self._instance = build, build.catalog, instance
        self._own, self._steps, self._is_backfill = own, steps, is_backfill
        self._told: set[tuple[str, Month]] = set()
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
        return found | {"dagster/partition_row_count": rows}

    def log_work(self, context: dg.AssetExecutionContext, planned: Plan, asset: str) -> None:
        for node, needed in planned.needs.items():
            if self._catalog.graph[node.table].owner == asset:
                made = sorted(set(self._build.computed.get(node, ())))
                parts = {"fitted" if node.table == "fits" else "built": made, "reused": sorted(set(needed) - set(made))}
                context.log.info(
                    f"{node}: "
                    + "; ".join(f"{what} {months.describe(found)}" for what, found in parts.items() if found)
                )

    def tell(self, context: dg.AssetExecutionContext, planned: Plan) -> None:
        """Report the months that Dagster would not hear of: those that changed, or that it does not show as built."""
        for asset in planned.assets:
            nodes, due = self._catalog.nodes(asset), set(planned.due(asset))
            others = [
                m
                for m in planned.months(asset)
                if m not in due and (asset, m) not in self._told and not self._is_own(asset, m)
            ]
            news = [
                m
                for m in others
                if any((node, m) in self._build.changed for node in nodes) or f"{m}-01" not in self._green(asset)
            ]
            self._materialise(context, asset, news)
            self.tell_checks(context, asset, news)

    def after_failure(self, context: dg.AssetExecutionContext, planned: Plan) -> None:
        """Dagster would show the whole range of every later step as failed."""
        self.tell(context, planned)
        for asset in planned.assets:
            if (asset, self._own[-1]) not in self._told:
                refused = sorted({m for node, m in self._build.refused if node.table == asset})
                good = sorted(set(self._own) - set(planned.due(asset))) if asset in self._steps else []
                self._materialise(context, asset, good := [month for month in good if (asset, month) not in self._told])
                self.tell_checks(context, asset, [*good, *refused])
        if report.NAME in self._steps and (active := Snapshot.read(self._catalog.store.root, POINTER)):
            for month in (month for month in self._own if month <= max(active.metadata["raw_prices"], default="")):
                kept = {"outcome": f"readers keep the result of {active.published_at}"}
                context.log_event(dg.AssetMaterialization(report.NAME, metadata=kept, partition=f"{month}-01"))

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
        self._send(context, asset, sorted(results, key=lambda result: not result.passed))
        for month, failed in self._catalog.store.failures(asset).items():
            for check in (check for check in checks if check.name in failed and month not in wanted):
                self._instance.report_runless_asset_event(evaluation(check, month, False, failed[check.name], {}))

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

    def _materialise(self, context: dg.AssetExecutionContext, asset: str, wanted: Iterable[Month]) -> None:
        self._send(
            context,
            asset,
            [
                dg.AssetMaterialization(asset, metadata=self.metadata(asset, month), partition=f"{month}-01")
                for month in wanted
            ],
        )

    def _send(self, context: dg.AssetExecutionContext, asset: str, events: Iterable[Event]) -> None:
        for event in events:
            # A backfill ends only when it counts exactly the partitions it asked for.
            if self._is_backfill and not self._is_own(asset, str(event.partition)[:7]):
                self._instance.report_runless_asset_event(event)
            else:
                context.log_event(event)

    def _shown_green(self, asset: str) -> set[str]:
        key, storage = dg.AssetKey(asset), self._instance.event_log_storage
        return (
            storage.get_materialized_partitions(key)
            - storage.get_latest_asset_partition_materialization_attempts_without_materializations(key).keys()
        )
