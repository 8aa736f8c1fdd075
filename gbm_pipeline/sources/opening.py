"""The source that the settings name."""

from pathlib import Path

from gbm_pipeline.config import Settings
from gbm_pipeline.sources.live.source import open_live
from gbm_pipeline.sources.source import Source


def open_source(settings: Settings) -> Source:
    if settings.source == "demo":
        from gbm_pipeline.sources.demo.source import DemoSource  # Only the demo needs its simulation.

        return DemoSource(settings)
    return open_live(settings) if settings.source == "live" else Source(settings, Path(settings.source))
