"""What each name earned in a month, and whether it stopped trading."""

import numpy as np

from gbm_pipeline.arrays import ratio
from gbm_pipeline.factors.daily import Daily, sd, zero_filled

STOPPED_AFTER_DAYS = 5
"""A name with no price in this many final sessions of a month has stopped trading."""


def month_returns(daily: Daily, rows: slice, unfetched: np.ndarray, delisting_return: float) -> dict[str, np.ndarray]:
    """A row for each name with a price in the month at `rows`, or that was still trading as the last one closed.

    A name that stops earns its return up to its last price, and then `delisting_return`. One whose prices are
    `unfetched` (a mask over the tickers) has an unknown return instead, and has not stopped.
    """
    carried = daily.priced[max(rows.start - STOPPED_AFTER_DAYS, 0) : rows.start].any(0)
    names = np.flatnonzero(daily.priced[rows].any(0) | carried)
    priced = daily.priced[rows].take(names, 1)
    returns, dollars = (daily.fields[name][rows].take(names, 1) for name in ("total_return", "dollar_volume"))
    growth = 1 + zero_filled(returns)[0]
    first, rest = growth[0], growth[1:].prod(0)
    price_return = first * rest - 1

    unknown = unfetched[names] & ~priced[-1]
    stopped = ~priced[-STOPPED_AFTER_DAYS:].any(0) & ~unknown
    traded = priced.any(0)
    first = np.where(unknown, np.nan, first * (1 + delisting_return * (stopped & ~traded)))
    rest = np.where(unknown, np.nan, rest * (1 + delisting_return * (stopped & traded)))
    dollars, days_known = zero_filled(dollars)
    return {
        "ticker": daily.tickers[names],
        "total_return": first * rest - 1,
        "first_day_return": first - 1,
        "rest_return": rest - 1,
        "price_return": price_return,
        "dollar_volume": ratio(dollars.sum(0), days_known),
        "daily_vol": sd(returns),
        "close": daily.fields["close"][rows.stop - 1, names],
        "priced_at_close": priced[-1],
        "stopped": stopped,
    }
