"""What each name earned in a month, and whether it was written off."""

import numpy as np

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import ratio
from gbm_pipeline.common.months import Month
from gbm_pipeline.factors.daily import Daily, sd, zero_filled


def month_returns(
    daily: Daily, month: Month, unfetched: np.ndarray, write_off_months: int, delisting_return: float
) -> dict[str, np.ndarray]:
    """A row for each name with a price in `month` or in the `write_off_months` before it.

    The month's return is split at the name's own first close, the first chance to trade it; `first_day_return` is
    missing where there is none. A halted name earns nothing until it reopens, and then the move over the gap. One that
    stays away for `write_off_months` whole months is written off at `delisting_return`. A name whose prices are
    `unfetched` (a mask over the tickers) has an unknown return instead.
    """
    edges = [months.shift(month, by) for by in (-write_off_months, 1 - write_off_months, 0, 1)]
    oldest, waiting, start, stop = np.searchsorted(daily.days, np.array(edges, "datetime64[D]"))
    names = np.flatnonzero(daily.priced[oldest:stop].any(0))
    priced = daily.priced[start:stop].take(names, 1)
    returns, dollars = (daily.fields[name][start:stop].take(names, 1) for name in ("total_return", "dollar_volume"))
    growth = 1 + zero_filled(returns)[0]
    is_first = priced & (priced.cumsum(0) == 1)
    first, rest = np.where(is_first, growth, 1).prod(0), np.where(is_first, 1, growth).prod(0)
    price_return = first * rest - 1

    at_close = priced[-1:].any(0)
    unknown = unfetched[names] & ~at_close
    stopped = ~daily.priced[waiting:stop].take(names, 1).any(0) & ~unknown
    rest = np.where(unknown, np.nan, rest * (1 + delisting_return * stopped))
    dollars, days_known = zero_filled(dollars)
    return {
        "ticker": daily.tickers[names],
        "total_return": first * rest - 1,
        "first_day_return": np.where(priced.any(0) & ~unknown, first - 1, np.nan),
        "rest_return": rest - 1,
        "price_return": price_return,
        "dollar_volume": ratio(dollars.sum(0), days_known),
        "daily_vol": sd(returns),
        "close": np.where(at_close, daily.fields["close"][stop - 1, names], np.nan),
        "priced_at_close": at_close,
        "stopped": stopped,
    }
