"""What Dagster loads. GBM_CONFIG, GBM_SOURCE and GBM_DATA_DIR choose the settings."""

import os

import dagster as dg

from gbm_pipeline.assets.assets import build_assets
from gbm_pipeline.assets.schedule import monthly_schedule
from gbm_pipeline.assets.state import state_resource
from gbm_pipeline.config.loading import load_settings
from gbm_pipeline.graph.catalog import Catalog

# Covers instances that have no dagster.yaml of ours.
os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")


def definitions_for(catalog: Catalog) -> dg.Definitions:
    return dg.Definitions(
        assets=build_assets(catalog),
        schedules=[monthly_schedule(catalog)],
        resources={"state": state_resource(catalog)},
        executor=dg.in_process_executor,
    )


@dg.definitions
def defs() -> dg.Definitions:
    return definitions_for(Catalog(load_settings()))
