"""What each name earned in a month, and whether it was written off."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import ratio
from gbm_pipeline.common.months import Month
from gbm_pipeline.factors.daily import Daily, sd, zero_filled

if TYPE_CHECKING:
    import pandas as pd


def month_returns(
    daily: Daily,
    month: Month,
    unfetched: np.ndarray,
    write_off_months: int,
    delisting_return: float,
    delistings: pd.DataFrame | None = None,
) -> dict[str, np.ndarray]:
    """A row for each name with a price in `month` or in the `write_off_months` before it.

    The month's return is split at the name's own first close, the first chance to trade it; `first_day_return` is
    missing where there is none. A halted name earns nothing until it reopens, and then the move over the gap. One that
    stays away for `write_off_months` whole months is written off at `delisting_return`. A name whose prices are
    `unfetched` (a mask over the tickers) has an unknown return instead.

    A name in `delistings` (ticker, date, delisting_return) earns its own return, and stops, in the first month that
    closes on or after that date.
    """
    edges = [months.shift(month, by) for by in (-write_off_months, 1 - write_off_months, 0, 1)]
    oldest, waiting, start, stop = np.searchsorted(daily.days, np.array(edges, "datetime64[D]"))
    known_on, own_return = np.full(len(daily.tickers), stop), np.zeros(len(daily.tickers))
    if delistings is not None:
        listed = delistings[delistings["ticker"].isin(daily.tickers)]
        columns = daily.tickers.get_indexer(listed["ticker"])
        known_on[columns] = np.searchsorted(daily.days, listed["date"].to_numpy("datetime64[D]"))
        own_return[columns] = listed["delisting_return"]
    names = np.flatnonzero(daily.priced[oldest:stop].any(0) & (known_on >= start))
    is_delisted = known_on[names] < stop
    priced = daily.priced[start:stop].take(names, 1)
    returns, dollars = (daily.fields[name][start:stop].take(names, 1) for name in ("total_return", "dollar_volume"))
    growth = 1 + zero_filled(returns)[0]
    is_first = priced & (priced.cumsum(0) == 1)
    first, rest = np.where(is_first, growth, 1).prod(0), np.where(is_first, 1, growth).prod(0)
    price_return = first * rest - 1

    at_close = priced[-1:].any(0)
    unknown = unfetched[names] & ~at_close & ~is_delisted
    stopped = is_delisted | (~daily.priced[waiting:stop].take(names, 1).any(0) & ~unknown)
    last_return = np.where(is_delisted, own_return[names], delisting_return * stopped)
    rest = np.where(unknown, np.nan, rest * (1 + last_return))
    dollars, days_known = zero_filled(dollars)
    return {
        "ticker": daily.tickers[names],
        "total_return": first * rest - 1,
        "first_day_return": np.where(priced.any(0) & ~unknown, first - 1, np.nan),
        "rest_return": rest - 1,
        "price_return": price_return,
        "dollar_volume": ratio(dollars.sum(0), days_known),
        "daily_vol": sd(returns),
        **{
            name: np.where(at_close, daily.fields[name][stop - 1, names] if name in daily.fields else np.nan, np.nan)
            for name in ("close", "market_cap")
        },
        "priced_at_close": at_close,
        "stopped": stopped,
    }


def with_late_returns(
    rows: dict[str, np.ndarray], delistings: pd.DataFrame, closes: np.ndarray, written_off_at: float
) -> dict[str, np.ndarray]:
    """A month's `rows`, and one for each written-off name whose delisting return comes between the two `closes`.

    Its return compounds with the write-off's to the delisting return. Nothing compounds with -1, so that is final.
    """
    late = delistings[delistings["date"].between(*closes, inclusive="right")]
    late = late[~late["ticker"].isin(rows["ticker"])]
    if late.empty or written_off_at == -1:
        return rows
    earned = (1 + late["delisting_return"]) / (1 + written_off_at) - 1
    more = late[["ticker"]].assign(total_return=earned, rest_return=earned, priced_at_close=False, stopped=True)
    more = more.reindex(columns=list(rows))
    order = np.argsort(np.concatenate([rows["ticker"], more["ticker"]]))
    return {name: np.concatenate([values, more[name]])[order] for name, values in rows.items()}
