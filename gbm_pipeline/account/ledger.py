"""An account, moved through a month by its entries and by what happened to its stocks.

Entries are rows of date, kind, ticker, shares, price, fees and amount. A `fill` trades shares for cash. A `deposit`
brings in an amount, and an `opening` row brings in shares at that day's close; neither is a gain. `income` is one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline.account.actions import after_split, dividends, in_cents, is_unusual
from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.errors import some

PRICE_COLUMNS = ("ticker", "date", "close", "total_return", "split_ratio")
RETURN_COLUMNS = ("ticker", "total_return", "price_return", "stopped")
SHARE_DECIMALS = 8
FAR_FROM_CLOSE = 1.25
OPENING_MONTHS = 12
"""How far back the close of a position is looked for."""
STATE = ["shares", "close", "paid", "recovered", "jumped"]


def _no_positions() -> pd.DataFrame:
    return pd.DataFrame(columns=STATE, index=pd.Index([], str), dtype=float)


@dataclass(frozen=True)
class Account:
    balance: float = 0.0
    positions: pd.DataFrame = field(default_factory=_no_positions)
    """By ticker: shares; the last close; the price last paid; for a delisted name, the share of that recovered; and
    1 if its close has made a false jump.

    A delisted name stays here, so that a later fill or price can still say what it was really worth.
    """

    @property
    def prices(self) -> pd.Series:
        """A name without a close is valued at its last fill."""
        return self.positions["close"].fillna(self.positions["paid"]) * self.positions["recovered"].fillna(1)

    @property
    def shares(self) -> pd.Series:
        return self.positions["shares"][self.positions["recovered"].isna()]

    @property
    def cash(self) -> float:
        return self.balance + float((self.positions["shares"] * self.prices).drop(self.shares.index).sum())

    @property
    def net_worth(self) -> float:
        return self.balance + float((self.positions["shares"] * self.prices).sum())


class AccountMonth(NamedTuple):
    closing: Account
    days: pd.DataFrame
    """By calendar day: net_worth at its close, and the flow of money or shares in."""
    fills: pd.DataFrame
    """The month's, with that day's `close`."""
    unusual: pd.Index
    """The names that were held on a day when their close moved far more than their return."""


def with_opening_prices(
    entries: pd.DataFrame, prices_in: Callable[[Month], pd.DataFrame], built: Month
) -> pd.DataFrame:
    """Gives `opening` rows their last close, since their own month may have none yet, as on a Sunday the 1st."""
    is_opening = entries["kind"] == "opening"
    if not is_opening.any():
        return entries
    day = entries["date"][is_opening].min()
    first = months.shift(min(months.of(day), built), -OPENING_MONTHS)
    prices = pd.concat(map(prices_in, months.span(first, months.of(day))))
    closes = prices[prices["date"] <= day].groupby("ticker")["close"].last()
    return entries.assign(price=entries["price"].mask(is_opening, entries["ticker"].map(closes).fillna(0)))


def through_month(
    opening: Account, month: Month, entries: pd.DataFrame, prices: pd.DataFrame, recovered: pd.Series
) -> AccountMonth:
    """`prices` has the month's `PRICE_COLUMNS`, and `recovered` the names that are written off at its end."""
    days = pd.date_range(month, months.shift(month, 1), inclusive="left", unit="ms")
    trades = entries[entries["ticker"] != ""]
    names = opening.positions.index.union(trades["ticker"].unique())
    state = opening.positions.reindex(names).fillna({"shares": 0.0})
    shares, last, paid, kept, jumped = (state[name].to_numpy(float, copy=True) for name in STATE)
    close, returns, splits = (_laid_out(prices, name, days, names) for name in PRICE_COLUMNS[2:])
    close, splits = in_cents(close), np.where(np.isnan(splits), 1, splits)
    previous = np.empty_like(close)
    for day in range(len(days)):
        previous[day] = last / splits[day]
        last = np.where(np.isnan(close[day]), previous[day], close[day])
    paid_out, marks = dividends(previous, close, returns), np.where(np.isnan(close), previous, close)
    # The way back from a false jump looks like a dividend of nearly the whole price.
    unusual = is_unusual(previous, close, returns)
    has_jumped = np.logical_or.accumulate(unusual & np.isnan(returns)) | (jumped == 1)
    paid_out[unusual & has_jumped] = 0

    day_of, name_of = days.get_indexer(trades["date"]), names.get_indexer(trades["ticker"])
    count, price, is_fill = (
        trades["shares"].to_numpy(),
        trades["price"].to_numpy(),
        trades["kind"].eq("fill").to_numpy(),
    )
    spent = entries["fees"] + (entries["shares"] * entries["price"]).where(entries["kind"] == "fill", 0)
    cash_in, flow = (
        np.bincount(days.get_indexer(entries["date"]), amounts, len(days)).astype(float)
        for amounts in (entries["amount"] - spent, entries["amount"] * (entries["kind"] == "deposit"))
    )
    balance, worth = opening.balance, np.empty(len(days))
    for day in range(len(days)):
        due = shares * splits[day]
        unusual[day] &= due != 0
        for name in np.flatnonzero(splits[day] != 1):
            shares[name] = after_split(shares[name], splits[day, name])
        today, paid = day_of == day, paid / splits[day]
        paid[name_of[today]] = price[today]
        kept[~np.isnan(close[day])] = np.nan
        if day == len(days) - 1:
            kept = np.where(names.isin(recovered.index), recovered.reindex(names) * np.nan_to_num(kept, nan=1), kept)
        value = np.nan_to_num(np.where(np.isnan(marks[day]), paid, marks[day])) * np.where(np.isnan(kept), 1, kept)
        balance += cash_in[day] + due @ paid_out[day] + (due - shares) @ value
        flow[day] += count[today & ~is_fill] @ value[name_of[today & ~is_fill]]
        shares = (shares + np.bincount(name_of[today], count[today], len(names))).round(SHARE_DECIMALS)
        worth[day] = balance + shares @ value
    positions = pd.DataFrame(np.column_stack([shares, last, paid, kept, has_jumped[-1]]), names, STATE)
    return AccountMonth(
        Account(float(balance), positions[shares != 0]),
        pd.DataFrame({"net_worth": worth, "flow": flow}, days),
        trades.assign(close=close[day_of, name_of])[is_fill],
        names[unusual.any(0)],
    )


def _laid_out(prices: pd.DataFrame, column: str, days: pd.Index, names: pd.Index) -> np.ndarray:
    matrix, name = np.full((len(days), len(names)), np.nan), names.get_indexer(prices["ticker"])
    rows = (name >= 0) & prices[column].notna().to_numpy()
    matrix[days.get_indexer(prices["date"])[rows], name[rows]] = prices[column].to_numpy(float)[rows]
    return matrix


def recovered_at_write_off(returns: pd.DataFrame) -> pd.Series:
    """From one month's `RETURN_COLUMNS`: what each name that is written off pays, as a share of its last value."""
    stopped = returns[returns["stopped"].astype(bool)].set_index("ticker")
    return (1 + stopped["total_return"]) / (1 + stopped["price_return"].fillna(0))


def doubts(found: AccountMonth) -> list[str]:
    """What may be a mistake in the month's entries, one sentence each."""
    fills, positions = found.fills, found.closing.positions
    ratio, named = fills["price"] / fills["close"], fills["ticker"] + fills["date"].dt.strftime(" on %Y-%m-%d")
    cases = {
        "Filled far from that day's close, so check the price and the ticker": named[
            (ratio > FAR_FROM_CLOSE) | (ratio < 1 / FAR_FROM_CLOSE)
        ],
        "Filled on a day without a close, and left out of the slippage": named[fills["close"].isna()],
        "The source has no price, so these are valued at their last fill": positions.index[positions["close"].isna()],
        "Held through a wrong price, an unlisted split or a very large payout, so check the position": found.unusual,
    }
    return [f"{words}: {some(set(names))}." for words, names in cases.items() if len(names)]


def in_month(entries: pd.DataFrame, month: Month) -> pd.DataFrame:
    return entries[(entries["date"] >= month) & (entries["date"] < months.shift(month, 1))]
