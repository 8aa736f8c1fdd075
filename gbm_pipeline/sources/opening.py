"""The source that the settings name."""

from pathlib import Path

from gbm_pipeline.config import Settings
from gbm_pipeline.sources.source import Source


def open_source(settings: Settings) -> Source:
    """Quick commands import only the kind that is in use."""
    if settings.source == "demo":
        from gbm_pipeline.sources.demo.source import DemoSource

        return DemoSource(settings)
    if settings.source == "live":
        from gbm_pipeline.sources.live.source import open_live

        return open_live(settings)
    return Source(settings, Path(settings.source))
