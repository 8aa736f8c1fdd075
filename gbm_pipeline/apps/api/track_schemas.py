"""The shape of the API's track record."""

from datetime import date
from typing import Annotated, Any

import pandas as pd
from pydantic import BeforeValidator, Field, create_model

from gbm_pipeline.account.columns import TRACK_COLUMNS
from gbm_pipeline.apps.api.schemas import Answer, Month, Number, Shape, Text

Day = Annotated[date | None, BeforeValidator(lambda day: None if pd.isna(day) else day)]
_NUMBERS: dict[str, Any] = {name: (Number, Field(description=meaning)) for name, meaning in TRACK_COLUMNS.items()}
TrackMonth = create_model("TrackMonth", __base__=Shape, month=Month, published_at=Text, traded_on=Day, **_NUMBERS)


class ForwardVerdict(Shape):
    headline: str
    profitable: bool
    months: int
    months_needed: int | None = Field(description="In all; null if the backtest has no profit to confirm.")
    reasons: list[str]


class RealisedCosts(Shape):
    orders: int
    traded: float
    slippage_bps: float
    error_bps: float = Field(description="The standard error of the slippage.")
    fee_bps: float
    modelled_bps: float
    suggested: dict[str, float] = Field(description="Settings under [costs] that would have charged what was paid.")


class TrackRecord(Answer):
    verdict: ForwardVerdict
    costs: RealisedCosts | None
    notes: list[str]
    monthly: list[TrackMonth]
