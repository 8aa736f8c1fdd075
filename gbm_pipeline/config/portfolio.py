"""Settings for the book, its costs and its evaluation."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from gbm_pipeline.config.base import MonthSetting, Section


class Gate(Section):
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


class Portfolio(Section):
    inception: MonthSetting | None = Field(None, description="Month of the first book; `start` if unset.")
    side: Literal["long_short", "long_only"] = Field("long_short", description="Which legs to hold.")
    quantiles: int = Field(10, ge=2, le=100, description="A leg holds one of this many quantiles.")
    top_n: int | None = Field(None, ge=1, le=10**6, description="A leg holds this many names, instead of a quantile.")
    weighting: Literal["equal", "value", "inverse_vol"] = Field("equal", description="How names are weighted.")
    target_vol: float = Field(0.15, gt=0, le=1, description="Yearly volatility of a position under inverse_vol.")
    max_weight: float | None = Field(None, gt=0, le=1, description="Largest position, as a share of capital.")
    sector_neutral: bool = Field(False, description="Pick within sectors; long-short nets each sector to zero.")
    beta_neutral: bool = Field(False, description="Tilt the weights until the book's beta is zero.")
    exit_band: float = Field(
        4.0, ge=1, le=50, description="A held name stays while within this multiple of the leg's size; 1 is no band."
    )
    smoothing: float = Field(0.2, ge=0, lt=1, description="Weight on last month's smoothed score rank; 0 is none.")
    gates: tuple[Gate, ...] = Field((), description="Macro rules that scale the book.")

    @model_validator(mode="after")
    def _beta_needs_two_legs(self) -> Self:
        if self.beta_neutral and self.side == "long_only":
            raise ValueError("a long-only book cannot be beta-neutral")
        return self


class Costs(Section):
    spread_bps: float = Field(10.0, ge=0, le=1000, description="Flat cost per dollar traded, in basis points.")
    impact: float = Field(
        0.5, ge=0, le=10, description="Cost per dollar is this x daily volatility x sqrt(trade / daily dollar volume)."
    )
    capital: float = Field(1e6, gt=0, le=1e13, description="Dollars invested; sets the impact and the default trades.")
    borrow_bps: float = Field(50.0, ge=0, le=10_000, description="Yearly fee on short positions, in basis points.")


class Evaluation(Section):
    french: Path | None = Field(None, description="Folder with Ken French's five-factor and momentum files.")
    holdout: MonthSetting | None = Field(None, description="First month of the final hold-out, hidden until revealed.")
    reveal: bool = Field(False, description="Show the hold-out's results.")
    risk_free: str = Field("DGS3MO", description="Macro series, in percent a year, that cash earns.")
