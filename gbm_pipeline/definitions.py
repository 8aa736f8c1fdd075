"""What Dagster loads. GBM_CONFIG, GBM_SOURCE and GBM_DATA_DIR choose the settings."""

import os
from collections.abc import Callable

import dagster as dg

from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.assets.wiring.home import drop_thrown_away_events
from gbm_pipeline.assets.wiring.resources import resources_for
from gbm_pipeline.assets.wiring.schedule import monthly_schedule
from gbm_pipeline.assets.wiring.steps import dagster_assets
from gbm_pipeline.common.process import tune_process
from gbm_pipeline.config import Settings
from gbm_pipeline.engine.settings import load_settings

# Covers instances that have no dagster.yaml of ours.
os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")


def definitions_for(current_settings: Callable[[], Settings]) -> dg.Definitions:
    catalog = open_catalog(current_settings())
    return dg.Definitions(
        assets=dagster_assets(catalog),
        schedules=[monthly_schedule(catalog, current_settings)],
        resources=resources_for(catalog),
        executor=dg.in_process_executor,
    )


@dg.definitions
def defs() -> dg.Definitions:
    tune_process()
    drop_thrown_away_events()
    return definitions_for(load_settings)
