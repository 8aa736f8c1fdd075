"""Settings for the book, its costs and its evaluation."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gbm_pipeline.config.base import MonthSetting, Section, Values, listed

METHOD_SETTINGS = {
    "quantiles": ("quantiles", "top_n", "weighting", "target_vol", "exit_band", "smoothing"),
    "optimised": (
        *("risk_target", "max_gross", "max_active", "max_sector", "max_turnover", "max_position_volume"),
        *("max_trade_volume", "min_short_price", "min_short_volume", "min_position", "min_trade"),
    ),
}
"""The settings that only one method has."""
SIDE_SETTINGS = {("side", "long_only"): ("benchmark", "max_active"), ("side", "long_short"): ("max_gross",)}
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet", ".gz")


class Gate(Section):
    """An entry of `portfolio.gates`. It does not apply while its series has no current value."""

    series: str = Field(description="A macro series, as known at the month's close.")
    above: float | None = Field(None, description="The rule holds when the series is above this.")
    below: float | None = Field(None, description="The rule holds when the series is below this.")
    exposure: float = Field(0.5, ge=0, le=2, description="Multiplier of the book while the rule holds.")

    @model_validator(mode="after")
    def _has_a_threshold(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("give `above` or `below`")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError(
                f"no value is both above {self.above:g} and below {self.below:g}; for either, give two gates"
            )
        return self


def _tickers_or_file(value: object) -> object:
    given = [value] if isinstance(value, str | Path) and names_a_file(value) else listed(value)
    if isinstance(given, list | tuple) and any(isinstance(item, str | Path) and names_a_file(item) for item in given):
        if len(given) > 1:
            raise ValueError("give either tickers or one file")
        return Path(given[0])
    return given


def names_a_file(value: str | Path) -> bool:
    """Tells a path from tickers between commas, which may hold a dot or a slash, as BRK.B and BRK/B do."""
    return Path(value).is_absolute() or Path(value).suffix.lower() in TABLE_SUFFIXES


TickerList = Annotated[tuple[str, ...] | Path, BeforeValidator(_tickers_or_file)]


def with_method(values: Mapping[str, Any]) -> Values:
    """Settings for the book, with the method that they imply if they name none."""
    implied = [method for method, own in METHOD_SETTINGS.items() if any(values.get(name) is not None for name in own)]
    return {**values, "method": implied[0]} if implied and "method" not in values else dict(values)


class Portfolio(Section):
    """The settings from `risk_target` to `min_trade` are for the optimised book, and the later ones for quantiles."""

    method: Literal["optimised", "quantiles"] = Field(
        "optimised", description="How the book is made. A setting that only one method has selects it."
    )
    inception: MonthSetting | None = Field(None, description="Month of the first book; `start` if unset.")
    side: Literal["long_short", "long_only"] = Field("long_short", description="Which legs to hold.")
    benchmark: Path | None = Field(
        None,
        description="Long-only: a file of date, ticker, weight; weights drift between its dates. If unset, the "
        "eligible names by market cap, or else equally.",
    )
    restricted: TickerList = Field((), description="Names never to hold: a list of tickers, or a file.")
    no_short: TickerList = Field((), description="Names never to short: a list of tickers, or a file.")
    max_weight: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Largest position, as a share of capital. If unset, an optimised long-short book takes the "
        "largest of 1%, three equal shares and twice `min_position`.",
    )
    sector_neutral: bool = Field(False, description="Take no view on sectors; long-short nets each sector to zero.")
    beta_neutral: bool = Field(
        False,
        description="Make the book's beta zero, as an optimised long-short book always does. A quantile book is "
        "then no longer dollar-neutral, unless it is sector-neutral too.",
    )
    gates: tuple[Gate, ...] = Field((), description="Macro rules that scale the book.")

    risk_target: float | None = Field(
        None, gt=0, le=1, description="Most yearly volatility (0.10 if unset) or, long-only, tracking error (0.04)."
    )
    max_gross: float = Field(
        2.0, gt=0, le=10, description="Long-short: most longs plus shorts, as a multiple of capital."
    )
    max_active: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Long-only: furthest a name is from its benchmark weight. If unset, as for `max_weight`.",
    )
    max_sector: float = Field(0.05, ge=0, le=1, description="Largest net or active weight in a sector.")
    max_turnover: float | None = Field(
        None,
        gt=0,
        le=20,
        description="Most bought plus sold in a month, as a share of capital. The first book is exempt.",
    )
    max_position_volume: float = Field(0.5, gt=0, le=1000, description="Largest position, in days of a name's volume.")
    max_trade_volume: float = Field(0.25, gt=0, le=1000, description="Largest trade, in days of a name's volume.")
    min_short_price: float = Field(5.0, ge=0, description="No short in a name that closes below this.")
    min_short_volume: float = Field(2e6, ge=0, description="No short in a name whose value traded a day is lower.")
    min_position: float = Field(500.0, ge=0, description="Smallest position, in money; and never under one share.")
    min_trade: float = Field(200.0, ge=0, description="Smallest trade, in money, unless it closes a position.")

    quantiles: int = Field(10, ge=2, le=100, description="A leg holds one of this many quantiles.")
    top_n: int | None = Field(None, ge=1, le=10**6, description="A leg holds this many names, instead of a quantile.")
    weighting: Literal["equal", "value", "inverse_vol"] = Field("equal", description="How names are weighted.")
    target_vol: float = Field(
        0.15,
        gt=0,
        le=1,
        description="Under inverse_vol, each of a leg's n names weighs 1/n times this over its own volatility.",
    )
    exit_band: float = Field(
        4.0, ge=1, le=50, description="A held name stays while within this multiple of the leg's size; 1 is no band."
    )
    smoothing: float = Field(0.2, ge=0, lt=1, description="Weight on last month's smoothed score rank; 0 is none.")

    @model_validator(mode="before")
    @classmethod
    def _implied_method(cls, values: Any) -> Any:
        return with_method(values) if isinstance(values, Mapping) else values

    @model_validator(mode="after")
    def _every_setting_applies(self) -> Self:
        if self.beta_neutral and self.side == "long_only":
            raise ValueError("a long-only book cannot be beta-neutral")
        owners = {("method", method): own for method, own in METHOD_SETTINGS.items()}
        for (choice, value), own in (owners | SIDE_SETTINGS).items():
            for name in own if getattr(self, choice) != value else ():
                if getattr(self, name) != type(self).model_fields[name].default:
                    raise ValueError(f'{name} applies only with {choice} = "{value}"')
        return self

    @property
    def follows_benchmark(self) -> bool:
        return self.side == "long_only" and (self.method == "optimised" or self.benchmark is not None)

    @property
    def risk_budget(self) -> float:
        return self.risk_target or (0.04 if self.side == "long_only" else 0.10)


class Costs(Section):
    spread_bps: float = Field(10.0, ge=0, le=1000, description="Flat cost, in basis points of the value traded.")
    impact: float = Field(
        0.5,
        ge=0,
        le=10,
        description="A trade costs this x daily volatility x sqrt(trade / daily value traded) of its value.",
    )
    capital: float = Field(1e6, gt=0, le=1e13, description="Money invested; sets the impact and the default trades.")
    borrow_bps: float = Field(50.0, ge=0, le=10_000, description="Yearly fee on short positions, in basis points.")


class Evaluation(Section):
    french: Path | None = Field(
        None, description="Folder with Ken French's five-factor and momentum files as downloaded, for alpha."
    )
    holdout: MonthSetting | None = Field(None, description="First month of the final hold-out, hidden until revealed.")
    reveal: bool = Field(False, description="Show the hold-out's results.")
    risk_free: str = Field("DGS3MO", description="Macro series, in percent a year, that cash earns.")
