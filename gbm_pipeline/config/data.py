"""Settings for the data: the demo market, the universe and the checks."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from gbm_pipeline.common.money import HUNDREDTHS, currency_of, per_dollar
from gbm_pipeline.config.base import MonthSetting, Section


class Demo(Section):
    seed: int = Field(42, ge=0, le=2**63 - 1, description="Seed of the synthetic market.")
    stocks: int = Field(500, ge=10, le=20_000, description="Number of stocks, with those that list late or delist.")
    months: int = Field(144, ge=3, le=600, description="Length of the history.")
    end: MonthSetting = Field("2024-12", description="Last month of the history.")
    signal: float = Field(1.0, ge=0, le=10, description="Strength of the planted signal; 0 plants none.")
    signal_until: MonthSetting | None = Field(None, description="From this month on, returns carry no planted signal.")


def _currency_code(written: object) -> str:
    """Yahoo and Bloomberg write pence as GBp, which differs from pounds only in its case."""
    code = "GBX" if written == "GBp" else str(written).strip().upper()
    if not (len(code) == 3 and code.isascii() and code.isalpha()):
        raise ValueError("write a currency's three letters, such as USD or INR, or GBX for prices in pence")
    return code


class Data(Section):
    exchange: str = Field("XNYS", description="Trading calendar, by its exchange_calendars code.")
    currency: Annotated[str, BeforeValidator(_currency_code)] | None = Field(
        None, description="Of the prices: INR, say, or GBX for pence. The exchange's own if unset."
    )
    macro_lags: dict[str, Annotated[int, Field(ge=0, le=3650)]] = Field(
        {}, description="Days from an observation's date to its publication, for slow series without vintages."
    )
    shares_per_receipt: dict[str, Annotated[float, Field(gt=0, le=1e6)]] = Field(
        {}, description="For a ticker that is a depositary receipt, the ordinary shares that one stands for."
    )
    date_order: Literal["day-first", "month-first"] | None = Field(
        None, description="How to read 01/02/2024 in a file whose other dates do not settle it."
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, for reading 1,234 in a file whose other numbers do not settle it."
    )

    @property
    def money(self) -> str:
        """The currency of every amount in settings and results. Prices in pence are turned into pounds as read."""
        return HUNDREDTHS.get(self.currency, self.currency) if self.currency else currency_of(self.exchange)

    @property
    def price_unit(self) -> float:
        """What a price of 1 in a user's file is worth in `money`."""
        return 0.01 if self.currency in HUNDREDTHS else 1.0

    @property
    def usual_floors(self) -> dict[str, float]:
        """The universe's defaults. Only in America is a share under $5 a penny stock: most of London's cost less."""
        rate, usual = per_dollar(self.money), Universe()
        price = usual.min_price if self.money == "USD" else rate / 10
        return {"min_dollar_volume": usual.min_dollar_volume * rate, "min_price": price}


class Universe(Section):
    min_dollar_volume: float = Field(
        1e6,
        ge=0,
        description="Mean value traded a day, over 63 days, to exceed. In any currency, about $1M's worth.",
    )
    min_price: float = Field(
        5.0,
        ge=0,
        description="Lowest as-traded close; in other currencies, about $0.10's worth. Where those are unknown, "
        "it holds for the newest book only.",
    )
    write_off_months: int = Field(
        6, ge=1, le=24, description="Whole months without a price after which a name is written off."
    )
    delisting_return: float = Field(
        0.0,
        ge=-1,
        le=1,
        description="Return booked when a name is written off. A negative one would flatter the shorts on takeovers.",
    )


class Checks(Section):
    """A check needs three cases to fail, so one or two unlucky names never stop a small universe."""

    min_price_coverage: float = Field(
        0.8, ge=0, le=1, description="Least share of the last three months' names with a price at this month's end."
    )
    max_bad_prices: float = Field(0.2, ge=0, le=1, description="Largest share of a month's rows that are impossible.")
    max_stale_names: float = Field(
        0.5, ge=0, le=1, description="Largest share of names that stood still in a month's last five days."
    )
    max_jump_names: float = Field(
        0.05, ge=0, le=1, description="Largest share of names with a split-sized jump that nothing explains."
    )
    min_fundamentals_kept: float = Field(
        0.7, ge=0, le=1, description="Least share of last month's companies with fundamentals that still have them."
    )
