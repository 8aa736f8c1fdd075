"""What the steps of one Dagster run share: the locked store, and the source as it is when the run starts."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field

import dagster as dg

from gbm_pipeline import preflight
from gbm_pipeline.build import Build
from gbm_pipeline.graph.catalog import Catalog

CATCH_UP_TAG = "gbm/catch_up"
"""A run with this tag also builds whatever is missing or stale outside its own range of months."""


@dataclass
class RunState:
    build: Build
    publishes: bool = True
    catches_up: bool = False
    finished: set[dg.AssetKey] = field(default_factory=set)


def state_resource(loaded: Catalog) -> dg.ResourceDefinition:
    @dg.resource(description="The store, locked for writing, under the settings that the definitions were loaded with.")
    def state(context: dg.InitResourceContext) -> Iterator[RunState]:
        tags = context.run.tags if context.run else {}
        preflight.check_settings(loaded)
        with loaded.store.writer_lock(context.log.warning if context.log else None):
            if _needs_download(loaded, tags):
                from gbm_pipeline.sources.live import update

                fetched = update(loaded.settings)
                if context.log and (lines := fetched.changes + fetched.gaps):
                    context.log.warning("\n".join(lines))
            with closing(Build(as_it_is_now(loaded))) as build:
                build.catalog.source.keep_profile()
                yield RunState(build, catches_up=CATCH_UP_TAG in tags)

    return state


def as_it_is_now(loaded: Catalog) -> Catalog:
    """The store and the source may both have moved on since the definitions were loaded."""
    return Catalog(loaded.settings, loaded.source.unless_changed())


def _needs_download(loaded: Catalog, tags: Mapping[str, str]) -> bool:
    last = tags.get("dagster/asset_partition_range_end") or tags.get("dagster/partition", "")
    return loaded.settings.source == "live" and (CATCH_UP_TAG in tags or last[:7] > loaded.months[-1])
