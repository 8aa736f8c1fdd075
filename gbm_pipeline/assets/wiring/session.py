"""What the steps of one Dagster run share: one build, one plan, and what Dagster has been told."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

import dagster as dg

from gbm_pipeline.assets import report
from gbm_pipeline.assets.wiring.history import History
from gbm_pipeline.assets.wiring.links import report_link, share_report
from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.engine.build import Build
from gbm_pipeline.engine.plan import Plan, plan
from gbm_pipeline.errors import DataCheckError, GbmError
from gbm_pipeline.store.snapshot import Snapshot

CATCH_UP_TAG = "gbm/catch_up"
"""A run with this tag is a whole run: it also builds whatever is missing or stale before its own range of months."""


def range_tags(first: Month, last: Month) -> dict[str, str]:
    return {"dagster/asset_partition_range_start": f"{first}-01", "dagster/asset_partition_range_end": f"{last}-01"}


def whole_run_tags(planned: Plan, last: Month) -> dict[str, str]:
    """Dagster counts every month of a run's range as materialised, so the range is only what is new."""
    catalog, final = (
        planned.catalog,
        [asset for asset in planned.assets if not planned.catalog.graph[asset].newest_only][-1],
    )
    new = [
        month
        for month in planned.months(final)
        if any(month not in catalog.manifests(node) for node in catalog.nodes(final))
    ]
    return range_tags(min(new, default=last), last) | {CATCH_UP_TAG: "true"}


def range_of(context: dg.AssetExecutionContext) -> list[Month]:
    if not (context.has_partition_key or context.has_partition_key_range):
        raise GbmError("name the months to build, with --partition or --partition-range")
    keys = context.partition_key_range
    if keys.start > keys.end:
        raise GbmError(f"the range {keys.start}...{keys.end} is reversed; give the earlier month first")
    return months.span(keys.start[:7], keys.end[:7])


class Session:
    def __init__(self, build: Build, context: dg.AssetExecutionContext, publishes: bool = True) -> None:
        self.build, self.catalog, self.publishes = build, build.catalog, publishes
        self.range = range_of(context)
        self.selected = {key.path[0] for key in context.job_def.asset_layer.selected_asset_keys}
        self.is_whole = bool(self.selected & {report.NAME, "portfolio_report"})
        # A re-execution leaves out the steps that had succeeded.
        self.remaining = set(context.run.step_keys_to_execute or self.selected)
        self.history = History(build, context, self.range, set(self.remaining))
        self.snapshot: Snapshot | None = None
        self._catches_up = CATCH_UP_TAG in context.run.tags

    @cached_property
    def plan(self) -> Plan:
        """Whatever upstream months the run's own need are built too, whether or not they were asked for."""
        assets = [asset for asset in self.catalog.assets if asset in self.selected]
        return plan(self.catalog, assets, None if self._catches_up else self.range[0], self.range[-1])

    @contextmanager
    def step(self, context: dg.AssetExecutionContext) -> Iterator[None]:
        try:
            with self._sparing_good_months(context, self.plan):
                yield
        finally:
            self.remaining.discard(context.asset_key.path[0])

    @contextmanager
    def _sparing_good_months(self, context: dg.AssetExecutionContext, planned: Plan) -> Iterator[None]:
        """After a failed check, all that does not depend on the bad months is built, so that only those show red."""
        try:
            yield
        except DataCheckError:
            with suppress(DataCheckError):
                self.build.run(planned)
            self.history.after_failure(context, planned)
            raise

    def publish(self, context: dg.AssetExecutionContext) -> None:
        """For `report`, and for the last step of a run without it."""
        catalog, is_whole = self.catalog, self.is_whole
        planned = report.plan_to_publish(catalog, self.range[-1]) if is_whole else self.plan
        with self._sparing_good_months(context, planned):
            self.snapshot = report.report(self.build, planned, is_whole)
        self.history.tell(context, planned)
        share_report(context.instance, catalog.store.root)
        if is_whole and (scored := self.snapshot.months("oos_predictions")):
            self.history.tell_covered(context, report.NAME, scored[-1], report_link(catalog))
        if (active := Snapshot.find(self.snapshot.root)) and active.published_at == self.snapshot.published_at:
            context.log.info(
                f"Readers see {months.describe(self.snapshot.months('oos_predictions')) or 'no scores yet'}."
            )
        else:
            context.log.warning(
                "Stored, but readers keep the last whole result until portfolio_report is built as well."
            )
