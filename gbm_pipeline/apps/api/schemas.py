"""The shapes of the API's answers. Returns are fractions, and a number that is not known is null."""

import math
from datetime import date
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from gbm_pipeline.common import months
from gbm_pipeline.portfolio.columns import BOOK_COLUMNS, IC_COLUMNS, PLAIN_COLUMNS, SIGNAL_COLUMNS


def _known(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


Number = Annotated[float | None, BeforeValidator(_known)]
Text = Annotated[str | None, BeforeValidator(_known)]
Month = Annotated[
    str, BeforeValidator(lambda day: day if isinstance(day, str) else months.of(day)), Field(examples=["2024-02"])
]
Item = TypeVar("Item")


class Shape(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Problem(Shape):
    detail: str


class Answer(Shape):
    synthetic: bool = Field(description="True if the data is made up, and says nothing about real markets.")


class Health(Shape):
    status: Literal["ok", "empty"]
    detail: str | None = None
    synthetic: bool | None = None
    published_at: str | None = None
    first_month: Month | None = None
    newest_month: Month | None = None
    models: list[str] = []
    limits: list[str] = Field([], description="What limits the data, one sentence each.")


class Page(Answer, Generic[Item]):
    model: str
    total: int = Field(description="Items on all pages.")
    next_offset: int | None = Field(description="The offset of the next page; null on the last.")
    items: list[Item]


class Score(Shape):
    month: Month
    ticker: str
    score: float
    rank: int = Field(description="1 for the month's highest score.")
    percentile: float


class Pick(Shape):
    month: Month
    ticker: str
    name: Text
    sector: Text
    side: Literal["long", "short"]
    weight: float = Field(description="Share of capital, to trade at the following month's first close.")
    score: float
    reasons: str


class Picks(Page[Pick]):
    months_old: int = Field(description="Months that have ended since this book's. Only at 0 is it one to trade.")
    timing: str = Field(description="When the book was made and when it is to be traded, in words.")
    warnings: list[str] = Field(description="What to know before trading it.")


class Contribution(Shape):
    feature: str
    family: str
    contribution: float
    value: Number
    percentile: Number
    description: str


class Filing(Shape):
    field: str
    value: Number
    filings: Text = Field(description="Each accession and its date.")


class Explanation(Answer):
    ticker: str
    name: Text
    sector: Text
    month: Month
    model: str
    score: float = Field(description="The base value plus the contributions.")
    rank: int
    scored_names: int
    weight: float
    base_value: float
    contributions: list[Contribution]
    filings: list[Filing]


class Estimate(Shape):
    """A value, its 95% block-bootstrap interval, and the Newey-West t-statistic of the series' mean."""

    value: Number
    low: Number
    high: Number
    t: Number


class Returns(Shape):
    """Rates are yearly."""

    mean_return: Estimate
    sharpe: Estimate
    growth: Number
    cumulative: Number
    volatility: Number
    sortino: Number
    calmar: Number
    max_drawdown: Number
    positive_months: Number


class Signal(Shape):
    rank_ic: Estimate
    neutral_ic: Estimate
    icir: Number
    hit_rate: Number


class Verdict(Shape):
    headline: str
    skill: bool
    profitable: bool
    beats_baselines: bool
    reasons: list[str]


class Difference(Shape):
    """The model less a baseline, paired by month."""

    net_return: Estimate
    rank_ic: Estimate
    neutral_ic: Estimate


class Performance(Answer):
    model: str
    verdict: Verdict
    months: int
    signal: Signal
    gross: Returns
    net: Returns
    turnover: Number
    active: Estimate = Field(description="Yearly net return over the alternative.")
    beta: Number
    alternative: str = Field(description="What the book is compared with.")
    deflated_sharpe: Number
    trials: int
    break_even_bps: Number
    capacity: Number
    stopped_positions: int
    against: dict[str, Difference]
    limits: list[str]


_MONTHLY: dict[str, Any] = dict.fromkeys((*IC_COLUMNS, *BOOK_COLUMNS, *PLAIN_COLUMNS, *SIGNAL_COLUMNS), (Number, ...))


class MonthlyRow(create_model("Monthly", __base__=Shape, month=(Month, ...), **_MONTHLY)):  # type: ignore[misc]
    """A row of `portfolio_report`. `month` is the one in which the return was earned."""


class Forecast(Shape):
    """Amounts are in dollars."""

    target: str
    model: str = Field(description="The model served for this target.")
    month: Month = Field(description="When the forecast was made.")
    period_end: date
    forecast: Number
    low: Number = Field(description="The 80% interval; null until enough errors are on record.")
    high: Number
    year_ago: Number


class CompanyForecast(Answer):
    ticker: str
    forecasts: list[Forecast]
    notes: list[str]


class Standing(Shape):
    """Intervals are 95%. The model named `served` is whichever was in use at each origin."""

    target: str
    model: str
    served: bool
    points: int
    companies: int
    mase: Number
    mase_low: Number
    mase_high: Number
    versus_naive: Number
    versus_naive_low: Number
    versus_naive_high: Number
    coverage: Number


class Leaderboard(Answer):
    standings: list[Standing]
