"""What Dagster loads. GBM_CONFIG, GBM_SOURCE and GBM_DATA_DIR choose the settings."""

import os
from collections.abc import Iterator
from contextlib import closing

import dagster as dg

from gbm_pipeline import preflight
from gbm_pipeline.assets.assets import RunState, build_assets
from gbm_pipeline.build import Build
from gbm_pipeline.config.loading import load_settings
from gbm_pipeline.graph.catalog import Catalog

# Covers instances that have no dagster.yaml of ours.
os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")


@dg.definitions
def defs() -> dg.Definitions:
    catalog = Catalog(load_settings())

    @dg.resource(description="The store, locked for writing, under the settings that the definitions were loaded with.")
    def state() -> Iterator[RunState]:
        # The source may have moved on since loading, unless this very process loaded it a moment ago.
        current = Catalog(catalog.settings, catalog.source.unless_changed())
        preflight.check_settings(current)
        with current.store.writer_lock(), closing(Build(current)) as build:
            current.source.keep_profile()
            yield RunState(build)

    return dg.Definitions(assets=build_assets(catalog), resources={"state": state}, executor=dg.in_process_executor)
