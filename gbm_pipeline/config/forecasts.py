"""Settings for the company forecasts."""

from pydantic import Field, field_validator

from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.config.base import MonthSetting, Names, Section
from gbm_pipeline.errors import unknown

NAIVE = "seasonal_naive"
TREES = ("lightgbm", "xgboost")
MODELS = (NAIVE, *TREES, "prophet", "lstm")
"""From the easiest to explain to the hardest: a tie goes to the earlier."""


class Forecasts(Section):
    scheduled: bool = Field(False, description="Build the company forecasts in the monthly schedule too.")
    models: Names = Field((NAIVE, *TREES), description="Forecasters to compare; prophet and lstm are extras.")
    tickers: Names = Field((), description="Forecast only these, or all if empty. Pooled models still learn from all.")
    start: MonthSetting | None = Field(None, description="First month to forecast in; as early as possible if unset.")
    max_unreconciled: float = Field(
        0.25,
        ge=0,
        le=1,
        description="Largest share of a month's fiscal years that miss their quarters' sum unexplained.",
    )
    watchlist: Names = Field((), max_length=100, description="Tickers that get a price path.")
    price_days: int = Field(21, ge=2, le=126, description="Trading days in a price path.")

    @field_validator("models")
    @classmethod
    def _known_and_with_the_naive(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        chosen = {NAIVE, *(name.lower() for name in names)}
        for name in sorted(chosen - set(MODELS)):
            raise ValueError(unknown("forecaster", name, MODELS))
        return tuple(name for name in MODELS if name in chosen)

    @field_validator("tickers", "watchlist")
    @classmethod
    def _in_one_spelling(cls, tickers: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted(set(map(canonical, tickers))))
