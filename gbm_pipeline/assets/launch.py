"""Materialises a range of months in this process, on record in the data directory's Dagster instance."""

from collections.abc import Sequence

import dagster as dg

from gbm_pipeline.assets.assets import RunState, build_assets
from gbm_pipeline.assets.home import dagster_home
from gbm_pipeline.build import Build
from gbm_pipeline.errors import GbmError
from gbm_pipeline.months import Month

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def range_tags(first: Month, last: Month) -> dict[str, str]:
    return {"dagster/asset_partition_range_start": f"{first}-01", "dagster/asset_partition_range_end": f"{last}-01"}


def launch(build: Build, assets: Sequence[str], first: Month, last: Month) -> None:
    with dg.DagsterInstance.from_config(str(dagster_home(build.catalog.store.root))) as instance:
        try:
            dg.materialize(
                build_assets(build.catalog),
                selection=list(assets),
                instance=instance,
                resources={"state": RunState(build, publishes=False)},
                run_config=QUIET,
                tags=range_tags(first, last),
            )
        except dg.Failure as failure:
            if isinstance(failure.__cause__, GbmError):
                raise failure.__cause__ from None
            raise
