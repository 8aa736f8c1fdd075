"""From target weights and what is held to shares to trade."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.money import money
from gbm_pipeline.common.months import Month
from gbm_pipeline.errors import GbmError, some
from gbm_pipeline.results.picks import by_ticker
from gbm_pipeline.results.results import Results
from gbm_pipeline.sources.vendors.holdings import Holdings, read_holdings

FILLED_WITHIN = 0.01
STALE_QUOTE = pd.Timedelta(days=7)


def is_newest(results: Results, month: Month) -> bool:
    return month >= min(results.snapshot.source.last, months.newest_finished())


def share_prices(results: Results, month: Month) -> pd.DataFrame:
    """Columns price, price_date and doubt, by ticker. A price that fails its check is missing, and `doubt` says why.

    The newest book is sized at the source's latest closes, which allow for any split since month end. An older one
    is sized at its own as-traded closes, which are missing where those are unknown.
    """
    source = results.snapshot.source
    if not is_newest(results, month):
        return by_ticker(results, "factor_panel", month)["close"].to_frame("price").assign(price_date=month, doubt=None)
    prices = pd.DataFrame.from_dict(source.quotes, "index", columns=["price_date", "price"])
    days = pd.to_datetime(prices["price_date"])
    recent = days[days >= pd.Timestamp(month)]
    halted = "it has no price since " + prices["price_date"][days < recent.median() - STALE_QUOTE]
    doubt = pd.Series(source.doubts, dtype=object).combine_first(halted).reindex(prices.index)
    return prices.assign(price=prices["price"].where(doubt.isna()), doubt=doubt)


def holdings_in(file: Path, results: Results) -> Holdings:
    """Under the names that the tables use. The file bears today's tickers."""
    source = results.snapshot.source
    held = read_holdings(file, results.settings.data, source.quotes)
    return (
        replace(held, shares=held.shares.groupby(source.name_of, sort=False).sum()) if source.newest_tickers else held
    )


def net_worth(held: Holdings, prices: pd.DataFrame, currency: str) -> float | None:
    """Cash plus longs less shorts. None without a cash row: positions alone do not tell what an account is worth."""
    if held.cash is None:
        return None
    values = held.shares * prices["price"].reindex(held.shares.index)
    if values.isna().any():
        unpriced = some(list(values.index[values.isna()]))
        raise GbmError(f"the account cannot be valued without a checked price for {unpriced}; give --capital")
    if (worth := held.cash + values.sum()) <= 0:
        raise GbmError(
            f"the cash and positions add up to {money(worth, currency)}; check the cash row, or give --capital"
        )
    return float(worth)


def as_weights(held: pd.Series, prices: pd.DataFrame, capital: float) -> pd.Series:
    """Shares of capital; NaN for a name without a checked price."""
    return held * prices["price"].reindex(held.index) / capital


def trades(book: pd.DataFrame, held: pd.Series, prices: pd.DataFrame, capital: float, lot: int = 1) -> pd.DataFrame:
    """`picks` with price, price_date, current_shares, target_shares and trade_shares, plus a row for each exit."""
    exits = held.index.difference(book["ticker"])
    closing = pd.DataFrame({"ticker": exits, "side": "exit", "weight": 0.0, "month": book["month"].max()})
    table = pd.concat([book, closing], ignore_index=True) if len(exits) else book
    table = table.join(prices.drop(columns="doubt"), on="ticker")
    exact = (table["weight"] * capital / table["price"]).where(table["weight"] != 0, 0)
    current = table["ticker"].map(held).astype(float).fillna(0)
    # Trades are whole lots, so a position that is kept as it is stays so. An exit sells everything.
    target = (current + ((exact - current) / lot).round() * lot).where(exact != 0, 0) + 0.0
    target = target.mask(target * exact < 0, 0)
    if (exact.dropna() >= 0).all():
        target -= lot * _lots_too_many(target, exact, current, table["price"], capital, lot)
    return table.assign(current_shares=current, target_shares=target, trade_shares=target - current)


def what_is_left(trades: pd.DataFrame, filled: pd.Index) -> pd.DataFrame:
    """Fees and prices move the targets a little, which must not reopen an order that was filled."""
    is_near = trades["trade_shares"].abs() <= (FILLED_WITHIN * trades["target_shares"].abs()).clip(lower=1)
    is_done = trades["ticker"].isin(filled) & is_near & (trades["target_shares"] != 0)
    target = trades["target_shares"].mask(is_done, trades["current_shares"])
    return trades.assign(target_shares=target, trade_shares=target - trades["current_shares"])


def _lots_too_many(
    target: pd.Series, exact: pd.Series, current: pd.Series, price: pd.Series, capital: float, lot: int
) -> pd.Series:
    """Rounding must not make a long-only account borrow, so the trades that were rounded up most lose a lot."""
    excess = (target * price).sum() - max(capital, (exact * price).sum())
    rounded_up = (target - exact)[(target > exact) & (target != current) & (target >= lot)].sort_values(ascending=False)
    freed = (lot * price[rounded_up.index]).cumsum().shift(fill_value=0)
    return (freed < excess).reindex(target.index, fill_value=False)
