"""Runs a plan in this process, on record in the data directory's Dagster instance."""

from collections.abc import Sequence

import dagster as dg

from gbm_pipeline.assets import report
from gbm_pipeline.assets.wiring.home import dagster_home
from gbm_pipeline.assets.wiring.resources import RunSettings, StoreResource
from gbm_pipeline.assets.wiring.session import Session, whole_run_tags
from gbm_pipeline.assets.wiring.steps import DOWNLOAD, dagster_assets
from gbm_pipeline.engine.build import Build
from gbm_pipeline.engine.plan import Plan
from gbm_pipeline.errors import GbmError
from gbm_pipeline.store.snapshot import Snapshot

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def launch(build: Build, planned: Plan, assets: Sequence[str], publishes: bool) -> Snapshot | None:
    """Materialise `assets`, and if the run `publishes`, the report. The caller holds the lock, and has downloaded."""
    sessions: list[Session] = []

    class OpenStore(StoreResource):
        def download(self, context: dg.AssetExecutionContext) -> None:
            context.log.info("The command has downloaded what was due.")

        def send_news(self, context: dg.InitResourceContext) -> None:
            """That is left to the command."""

        def session(self, context: dg.AssetExecutionContext) -> Session:
            if not sessions:
                sessions.append(Session(build, context, publishes=False))
            return sessions[0]

    downloaded = build.catalog.settings.source == "live" and "raw_prices" in assets
    with dg.DagsterInstance.from_config(str(dagster_home(build.catalog.store.root))) as instance:
        try:
            dg.materialize(
                dagster_assets(build.catalog),
                selection=[*[DOWNLOAD] * downloaded, *assets, *[report.NAME] * publishes],
                instance=instance,
                resources={"store": OpenStore(), "settings": RunSettings()},
                run_config=QUIET,
                tags=whole_run_tags(planned, max(planned.months(planned.assets[-1]))),
            )
        except dg.Failure as failure:
            if isinstance(failure.__cause__, GbmError):
                raise failure.__cause__ from None
            raise
    return sessions[0].snapshot
