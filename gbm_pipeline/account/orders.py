"""Trades as orders that a broker takes. Nothing here sends one."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gbm_pipeline.account.actions import in_cents
from gbm_pipeline.common.money import hundredths_of
from gbm_pipeline.config.portfolio import Costs
from gbm_pipeline.portfolio.ledger import BASIS_POINT

SIDES = {"sell": "SELL", "short": "SELL", "cover": "BUY", "buy": "BUY"}
"""Sales first, with each one's action at Interactive Brokers. Its SSHORT is for accounts that clear elsewhere."""
TICKS = {"INR": 0.05}
WITHOUT_FRACTIONS = ("JPY", "KRW")
CENT, SUB_PENNY = 0.01, 0.0001


@dataclass(frozen=True)
class Terms:
    limit_bps: float
    """How far past the last close a limit lies."""
    currency: str
    at_close: bool = False

    @property
    def quotes_per_unit(self) -> int:
        """An order is priced as its exchange quotes, which in London is in pence."""
        return 100 if hundredths_of(self.currency) else 1


def as_orders(trades: pd.DataFrame, liquidity: pd.DataFrame, costs: Costs, terms: Terms) -> pd.DataFrame:
    """One row for each side of each priced trade: one that turns a long into a short is a sale and a short sale.

    `liquidity` has the dollar_volume and impact_scale of each ticker; trading x costs impact_scale x ** 1.5.
    """
    trades = trades.dropna(subset=["price", "trade_shares"]).join(liquidity, on="ticker")
    now, change = trades["current_shares"], np.trunc(trades["trade_shares"].round(6))
    closed = np.minimum(change.abs(), np.trunc(now.abs())).where(change * now < 0, 0)
    opened, value = change.abs() - closed, change.abs() * trades["price"]
    counts = {
        "sell": closed * (change < 0),
        "short": opened * (change < 0),
        "cover": closed * (change > 0),
        "buy": opened * (change > 0),
    }
    trades = trades.assign(
        limit_price=_limits(trades["price"] * terms.quotes_per_unit, np.sign(change), terms),
        cost_bps=costs.spread_bps + trades["impact_scale"].fillna(0) * np.sqrt(value) / BASIS_POINT,
    )
    rows = pd.concat(trades.assign(side=side, shares=counts[side].astype(int)).sort_values("ticker") for side in SIDES)
    rows = rows[rows["shares"] > 0].reset_index(drop=True)
    value = rows["shares"] * rows["price"]
    return rows[["ticker", "side", "shares", "limit_price", "price", "price_date"]].assign(
        price=in_cents(rows["price"].to_numpy(float) * terms.quotes_per_unit),
        value=value.round(2),
        volume_share=(value / rows["dollar_volume"].where(rows["dollar_volume"] > 0)).round(6),
        expected_cost=(value * rows["cost_bps"] * BASIS_POINT).round(2),
    )


def _limits(price: pd.Series, sign: pd.Series, terms: Terms) -> pd.Series:
    """On a tick, and no further from the price than asked, unless that leaves no tick at which it could trade."""
    limit = price * (1 + sign * terms.limit_bps * BASIS_POINT)
    tick = np.where((limit < 1) & (terms.currency == "USD"), SUB_PENNY, TICKS.get(terms.currency, CENT))
    if terms.quotes_per_unit > 1:  # There a tick grows with the price. Three digits suit all but the thinnest names.
        tick = _third_digit(limit)
    if terms.currency in WITHOUT_FRACTIONS:
        tick = np.maximum(_third_digit(limit), 1)
    within, at_price = np.floor((sign * limit / tick).round(6)), np.ceil((sign * price / tick).round(3))
    return (np.maximum(np.maximum(within, at_price) * sign, 1) * tick).round(4)


def _third_digit(price: pd.Series) -> pd.Series:
    return 10 ** (np.floor(np.log10(price)) - 2)


def ibkr_basket(rows: pd.DataFrame, terms: Terms, tag: str) -> pd.DataFrame:
    """The fields of a BasketTrader file, as the Trader Workstation guide lists them under Basket Fields."""
    return pd.DataFrame(
        {
            "Action": rows["side"].map(SIDES),
            "Quantity": rows["shares"],
            "Symbol": [re.sub(r"-([A-Z])$", r" \1", ticker) for ticker in rows["ticker"]],
            "SecType": "STK",
            "Exchange": "SMART",
            "Currency": terms.currency,
            "TimeInForce": "DAY",
            "OrderType": "LOC" if terms.at_close else "LMT",
            "LmtPrice": rows["limit_price"],
            "BasketTag": tag,
            "OrderRef": rows["side"],
        }
    )
