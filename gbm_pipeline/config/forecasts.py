"""Settings for the company forecasts."""

from pydantic import Field

from gbm_pipeline.config.base import Section


class Forecasts(Section):
    scheduled: bool = Field(False, description="Build the company forecasts in the monthly schedule too.")
