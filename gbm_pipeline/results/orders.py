"""From target weights and what is held to shares to trade."""

import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.errors import GbmError, some
from gbm_pipeline.results.picks import by_ticker
from gbm_pipeline.results.results import Results
from gbm_pipeline.sources.vendors.holdings import Holdings

KEPT_WITHIN = 1e-6
STALE_QUOTE = pd.Timedelta(days=7)


def share_prices(results: Results, month: Month) -> pd.DataFrame:
    """Columns price, price_date and doubt, by ticker. A price that fails its check is missing, and `doubt` says why.

    The newest book is sized at the source's latest closes, which allow for any split since month end. An older one
    is sized at its own as-traded closes, which are missing where those are unknown.
    """
    source = results.snapshot.source
    if month < min(source.last, months.newest_finished()):
        return by_ticker(results, "factor_panel", month)["close"].to_frame("price").assign(price_date=month, doubt=None)
    prices = pd.DataFrame.from_dict(source.quotes, "index", columns=["price_date", "price"])
    days = pd.to_datetime(prices["price_date"])
    recent = days[days >= pd.Timestamp(month)]
    halted = "it has no price since " + prices["price_date"][days < recent.median() - STALE_QUOTE]
    doubt = pd.Series(source.doubts, dtype=object).combine_first(halted).reindex(prices.index)
    return prices.assign(price=prices["price"].where(doubt.isna()), doubt=doubt)


def net_worth(held: Holdings, prices: pd.DataFrame) -> float | None:
    """Cash plus longs less shorts. None without a cash row: positions alone do not tell what an account is worth."""
    if held.cash is None:
        return None
    values = held.shares * prices["price"].reindex(held.shares.index)
    if values.isna().any():
        unpriced = some(list(values.index[values.isna()]))
        raise GbmError(f"the account cannot be valued without a checked price for {unpriced}; give --capital")
    if (worth := held.cash + values.sum()) <= 0:
        raise GbmError(f"the cash and positions add up to ${worth:,.0f}; check the cash row, or give --capital")
    return float(worth)


def as_weights(held: pd.Series, prices: pd.DataFrame, capital: float) -> pd.Series:
    """Shares of capital; NaN for a name without a checked price."""
    return held * prices["price"].reindex(held.index) / capital


def trades(book: pd.DataFrame, held: pd.Series, prices: pd.DataFrame, capital: float) -> pd.DataFrame:
    """`picks` with price, price_date, current_shares, target_shares and trade_shares, plus a row for each exit."""
    exits = held.index.difference(book["ticker"])
    closing = pd.DataFrame({"ticker": exits, "side": "exit", "weight": 0.0, "month": book["month"].max()})
    table = pd.concat([book, closing], ignore_index=True) if len(exits) else book
    table = table.join(prices.drop(columns="doubt"), on="ticker")
    target = (table["weight"] * capital / table["price"]).round().where(table["weight"] != 0, 0) + 0.0
    current = table["ticker"].map(held).astype(float).fillna(0)
    # A position that is kept as it is must not be rounded into a trade.
    target = target.mask((table["weight"] * capital / table["price"] - current).abs() < KEPT_WITHIN, current)
    return table.assign(current_shares=current, target_shares=target, trade_shares=target - current)
