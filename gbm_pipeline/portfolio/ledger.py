"""What a book earns and pays.

Weights chosen at month T's close are traded at the next close. So month M earns on the old book through its first
close, pays for the trades, and earns on the new book to month end. Amounts are shares of the capital at M's start.
Positions are sized on capital before costs, so the gross return does not depend on the cost settings.
A name with no price in the month cannot be traded, so its position stays, on top of the new book.
What follows a write-off is booked in its own month: a late delisting return, or the move to the price at which the
name reopens. The latter needs permanent ids, since a ticker that comes back may be another company's.
"""

from typing import NamedTuple

import numpy as np

from gbm_pipeline.config.portfolio import Costs
from gbm_pipeline.portfolio.columns import BOOK_COLUMNS
from gbm_pipeline.portfolio.market import Market

BASIS_POINT = 1e-4
THINNEST_DAY = 10_000.0
"""Dollars a day assumed to trade in a name that has all but stopped."""
PARTS_OF_A_MONTH = ("first_day_return", "rest_return")
LEGS, COSTS = ("long_return", "short_return"), ("spread_cost", "impact_cost", "borrow_cost")


class Positions:
    """What a book carries from month to month, for each of the market's tickers."""

    def __init__(self, market: Market) -> None:
        self.held = np.zeros(len(market.tickers))
        self.written_off, self.last_value = np.zeros((2, len(market.tickers)))
        """The cash that a position became, and its worth at its last price. Both last until the name trades again."""


def ledger(weights: np.ndarray, market: Market, costs: Costs) -> dict[str, np.ndarray]:
    """`BOOK_COLUMNS` for each month of `market`. The first month has no book and is NaN."""
    result = np.full((len(weights), len(BOOK_COLUMNS)), np.nan)
    positions = Positions(market)
    for row in range(1, len(weights)):
        entries = book_month(positions, weights[row - 1], market, row, costs)
        result[row] = [entries[name] for name in BOOK_COLUMNS]
    return dict(zip(BOOK_COLUMNS, result.T, strict=True))


def impact_scale(market: Market, row: int, names: np.ndarray, costs: Costs) -> np.ndarray:
    """Trading a share x of the capital after the close of month `row` costs this times x ** 1.5."""
    daily_dollars = np.maximum(market.fields["dollar_volume"][row, names], THINNEST_DAY)
    scale = costs.impact * market.fields["daily_vol"][row, names] * np.sqrt(costs.capital / daily_dollars)
    return np.where(np.isnan(scale), 0, scale)


def unit_impact(market: Market, row: int, costs: Costs) -> np.ndarray:
    """For every name: trading an amount x of money costs this times x ** 1.5."""
    return impact_scale(market, row, np.arange(len(market.tickers)), costs) / np.sqrt(costs.capital)


class Entries(NamedTuple):
    """One month's entries for each name that is held, wanted, or heard of after its write-off."""

    names: np.ndarray
    """Where they stand in `market.tickers`."""
    opening: np.ndarray
    """Held through the first close."""
    new: np.ndarray
    """Held from then on."""
    traded: np.ndarray
    long_return: np.ndarray
    short_return: np.ndarray
    spread_cost: np.ndarray
    impact_cost: np.ndarray
    borrow_cost: np.ndarray


def trade_month(positions: Positions, target: np.ndarray, market: Market, row: int, costs: Costs) -> Entries:
    """Moves `positions` from the month's start on to its end."""
    held, written_off, last_value = positions.held, positions.written_off, positions.last_value
    stopped = market.fields["stopped"][row]
    is_trading = (stopped == 0) | ~np.isnan(market.fields["first_day_return"][row])
    is_settled = (written_off != 0) & np.where(is_trading, market.has_permanent_ids, stopped == 1)
    names = np.flatnonzero((held != 0) | (target != 0) | is_settled)
    opening, first, rest = held[names], *(market.fields[name][row, names] for name in PARTS_OF_A_MONTH)
    is_halted = np.isnan(first)
    first, rest = np.where(is_halted, 0, first), np.where(np.isnan(rest), 0, rest)
    new = np.where(is_halted, opening, target[names] * max(1 + (opening * first).sum(), 0))
    traded = np.abs(new - opening * (1 + first))
    owed = written_off[names] * is_settled[names]
    # A reopening's return runs from the last price, and a late delisting return from the write-off.
    worth = np.where(is_trading[names], last_value[names], owed) * (1 + np.where(is_halted, rest, first))
    long_return = np.maximum(opening, 0) * first + np.maximum(new, 0) * rest + (worth - owed) * (owed > 0)
    short_return = np.minimum(opening, 0) * first + np.minimum(new, 0) * rest + (worth - owed) * (owed < 0)
    # A name that is written off, or that has left the table, becomes cash.
    closing, is_listed = new * (1 + rest), stopped[names] == 0
    held[names], written_off[is_trading], last_value[is_trading] = closing * is_listed, 0, 0
    written_off[names] += closing * ~is_listed
    last_value[names] += new * ~is_listed
    grown = 1 + long_return.sum() + short_return.sum()
    for amounts in (held, written_off, last_value):
        amounts /= grown if grown > 0 else np.inf
    return Entries(
        names,
        opening,
        new,
        traded,
        long_return,
        short_return,
        spread_cost=traded * (costs.spread_bps * BASIS_POINT),
        impact_cost=traded**1.5 * impact_scale(market, row - 1, names, costs),
        borrow_cost=np.maximum(-new, 0) * (costs.borrow_bps * BASIS_POINT / 12),
    )


def book_month(positions: Positions, target: np.ndarray, market: Market, row: int, costs: Costs) -> dict[str, float]:
    """`trade_month`, added up as `BOOK_COLUMNS`."""
    entries = trade_month(positions, target, market, row, costs)
    names, target = entries.names, target[entries.names]
    is_halted = np.isnan(market.fields["first_day_return"][row, names])
    earned, paid = ({name: getattr(entries, name).sum() for name in kind} for kind in (LEGS, COSTS))
    return {
        "gross_return": sum(earned.values()),
        "net_return": sum(earned.values()) - sum(paid.values()),
        "turnover": entries.traded.sum(),
        **earned,
        **paid,
        "net_exposure": target.sum(),
        "gross_exposure": np.abs(target).sum(),
        "held_names": np.count_nonzero(target),
        "stopped_names": np.count_nonzero(entries.new[market.fields["stopped"][row, names] == 1]),
        "unpriced_names": np.count_nonzero(is_halted & ((entries.opening != 0) | (target != 0))),
    }
