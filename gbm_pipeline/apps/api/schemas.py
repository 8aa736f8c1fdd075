"""The shapes of the API's answers. Returns are fractions, and a number that is not known is null."""

import math
from datetime import date
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from gbm_pipeline.common import months
from gbm_pipeline.portfolio.columns import BOOK_COLUMNS, IC_COLUMNS, PLAIN_COLUMNS, RISK_COLUMNS, SIGNAL_COLUMNS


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
# Results of store format 1 lack these.
_MONTHLY |= {name: (Number, Field(None, description=meaning)) for name, meaning in RISK_COLUMNS.items()}


class MonthlyRow(create_model("Monthly", __base__=Shape, month=(Month, ...), **_MONTHLY)):  # type: ignore[misc]
    """A row of `portfolio_report`. `month` is the one in which the return was earned."""


class NameRisk(Shape):
    ticker: str
    sector: str
    weight: Number
    active_weight: Number = Field(description="The weight, less the benchmark's if the book is long-only.")
    contribution: Number = Field(description="Contributions add up to predicted_vol.")
    days_to_liquidate: Number = Field(description="At 10% of daily volume; null if there is none, or none is known.")


class SectorRisk(Shape):
    sector: str
    long: Number
    short: Number
    net: Number
    active: Number
    contribution: Number


class StyleRisk(Shape):
    style: str
    exposure: Number = Field(description="The active weights times the names' normal scores.")
    variance_share: Number
    meaning: str


class PastMonth(Shape):
    month: Month
    book_return: Number
    active_return: Number
    universe_return: Number
    estimated: Number = Field(description="The share of the gross that had no return, and took its beta's instead.")


class Risk(Answer):
    model: str
    month: Month
    capital: float
    summary: str
    measure: Literal["volatility", "tracking error"]
    predicted_vol: Number = Field(description="Yearly, and of the kind that `measure` names.")
    risk_scale: Number
    beta: Number = Field(description="On the benchmark if the book is long-only, else on the equal-weight universe.")
    gross: Number
    net: Number
    left_out: list[str] = Field(description="Held names that the risk figures lack.")
    variance_shares: dict[str, Number]
    sectors: list[SectorRisk]
    styles: list[StyleRisk]
    worst_months: list[PastMonth] = Field(description="These weights on past months' returns, before costs.")
    names: list[NameRisk] = Field(description="The largest contribution first.")


class FactorReturn(Shape):
    factor: str
    group: str
    exposure: Number = Field(description="The book's mean exposure.")
    factor_return: Number = Field(description="The sum of its monthly returns.")
    contribution: Number


class SectorReturn(Shape):
    sector: str
    weight: Number = Field(description="The mean net weight.")
    long: Number
    short: Number
    costs: Number
    contribution: Number


class NameReturn(SectorReturn):
    ticker: str


class ReturnAttribution(Answer):
    """Each breakdown adds up to net_return. A month counts in proportion to what the book was worth as it began."""

    model: str
    first: Month
    last: Month
    summary: str
    net_return: Number
    by_group: dict[str, Number]
    by_cost: dict[str, Number]
    by_factor: list[FactorReturn]
    by_sector: list[SectorReturn]
    by_name: list[NameReturn]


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
    interval_score: Number


class Leaderboard(Answer):
    standings: list[Standing]
