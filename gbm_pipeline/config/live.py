"""Settings for the live sources."""

from pydantic import Field

from gbm_pipeline.config.base import Names, Section


class Live(Section):
    tickers: Names = Field((), description="Tickers to download.")
