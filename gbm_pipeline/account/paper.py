"""The published books, traded on paper by the backtest's own ledger, but only once they existed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline.config.portfolio import Costs
from gbm_pipeline.portfolio.ledger import PARTS_OF_A_MONTH, Positions, book_month
from gbm_pipeline.portfolio.market import Market


class ForwardBook(NamedTuple):
    weights: pd.Series
    traded_on: pd.Timestamp
    """The first close after it was put on record."""
    unpriced: pd.Index
    """Its names that the source no longer has."""


def paper_month(
    positions: Positions, book: ForwardBook | None, market: Market, row: int, prices: pd.DataFrame, costs: Costs
) -> dict[str, float]:
    """As `book_month`, from the month's daily `prices`. Without a new book, what is held stays."""
    target = book.weights.reindex(market.tickers).fillna(0).to_numpy(float) if book else positions.held.copy()
    split = _split_at(market, row, prices, book.traded_on if book else pd.NaT)
    return book_month(positions, target, split, row, costs)


def _split_at(market: Market, row: int, prices: pd.DataFrame, day: pd.Timestamp) -> Market:
    """The market with the month's returns split at each name's first close from `day` on.

    To the ledger a name without such a close is halted: its position stays, and earns the whole month.
    """
    traded_on = prices["date"].where(prices["date"] >= day).groupby(prices["ticker"]).transform("min")
    before = prices[prices["date"] <= traded_on]
    first = (1 + before["total_return"]).groupby(before["ticker"]).prod().reindex(market.tickers).to_numpy(float)
    rest = (1 + market.fields["total_return"][row]) / np.where(np.isnan(first), 1, first)
    parts = {name: market.fields[name].copy() for name in PARTS_OF_A_MONTH}
    for matrix, growth in zip(parts.values(), (first, rest), strict=True):
        matrix[row] = growth - 1
    return replace(market, fields=market.fields | parts)
