"""A return column as an adjusted close, and a cumulative adjustment factor as splits."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.vendors.price_rows import rows_by_ticker

SAMPLE_ROWS = 200_000
AGREEMENT = 2e-3
"""On most days a return is the close's own move, but for the rounding of either."""
LARGEST_USUAL_RETURN = 0.1
SMALLEST_SPLIT = 1e-4
READINGS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "fraction": lambda written: written,
    "percent": lambda written: written / 100,
    "log": np.expm1,
}


def fits_the_close(prices: pd.DataFrame) -> bool:
    """Whether the returns are each day's own, and no forecast or next day's. Turns percents and logs into fractions."""
    sample = prices[:SAMPLE_ROWS]
    returns, moves = sample["total_return"], sample["close"].groupby(sample["ticker"]).pct_change()
    telling = returns.notna() & np.isfinite(moves) & (moves != 0)
    if not telling.any():
        return True
    with np.errstate(over="ignore"):
        errors = {name: (read(returns) - moves)[telling].abs().median() for name, read in READINGS.items()}
    best = min(errors, key=lambda name: errors[name] * (1 if name == "fraction" else 2))
    if errors[best] > min(AGREEMENT, moves[telling].abs().median() / 2):
        return False
    prices["total_return"] = READINGS[best](prices["total_return"])
    return True


def refuse_percents(returns: pd.Series) -> None:
    sample = returns[:SAMPLE_ROWS].abs()
    if sample[sample > 0].median() > LARGEST_USUAL_RETURN:
        raise GbmError("the returns in the prices are too large to be a day's fractions; write 1% as 0.01")


def take_last_returns(prices: pd.DataFrame) -> pd.DataFrame:
    """A return on a ticker's last row that ends it, having no price or losing everything, is its delisting return."""
    last = prices.iloc[[rows.stop - 1 for _, rows in rows_by_ticker(prices)]]
    is_unpriced = last["close"].isna() & last["total_return"].notna() & (last["total_return"] != 0)
    ends = last[is_unpriced | (last["total_return"] == -1)]
    return ends[["ticker", "date"]].assign(delisting_return=ends["total_return"]).astype({"ticker": str})


def compounded(prices: pd.DataFrame, tickers: Collection[str], splits: pd.DataFrame | None) -> np.ndarray:
    """`adj_close`, made for `tickers` from `total_return`, which is taken out of `prices`.

    Where a price has no return, as after a long halt, the move since the last price stands in for it.
    """
    returns, close, day = prices.pop("total_return").to_numpy(), prices["close"].to_numpy(), prices["date"].to_numpy()
    levels = prices["adj_close"].to_numpy(float, copy=True) if "adj_close" in prices else np.empty(len(prices))
    splits_of = {} if splits is None else splits.groupby("ticker").indices
    for ticker, rows in rows_by_ticker(prices):
        if ticker not in tickers:
            continue
        if (is_impossible := returns[rows] < -1).any():
            when, value = pd.Timestamp(day[rows][is_impossible][0]), returns[rows][is_impossible][0]
            raise GbmError(f"{ticker} has the return {value:g} on {when:%Y-%m-%d}, a loss of over 100%; correct it")
        is_known = np.isfinite(returns[rows]) & (returns[rows] > -1)
        priced = np.flatnonzero((close[rows] > 0) & (returns[rows] != -1))
        growth = np.where(is_known, 1 + returns[rows], 1)
        for at in np.flatnonzero(~is_known[priced[1:]]):
            before, row = priced[at], priced[at + 1]
            growth[row] = close[rows][row] / close[rows][before] / growth[before + 1 : row].prod()
            if splits is not None and ticker in splits_of:
                own = splits.iloc[splits_of[ticker]]
                ratio = own["ratio"][own["date"].between(*day[rows][[before, row]], inclusive="right")].prod()
                growth[row] *= ratio if "traded_close" in prices else 1
        levels[rows] = np.nan
        levels[rows][priced] = growth.cumprod()[priced]
    return levels


def splits_from_levels(prices: pd.DataFrame) -> pd.DataFrame:
    """Takes out `split_level`, which an as-traded close is divided by to adjust it. It falls by each split's ratio."""
    level, day, found = prices.pop("split_level").to_numpy(), prices["date"].to_numpy(), []
    for ticker, rows in rows_by_ticker(prices):
        known = rows.start + np.flatnonzero(level[rows] > 0)
        ratios = level[known[:-1]] / level[known[1:]]
        found += [(ticker, day[known[at + 1]], ratios[at]) for at in np.flatnonzero(abs(ratios - 1) > SMALLEST_SPLIT)]
    kinds = {"ticker": str, "date": day.dtype, "ratio": float}
    return pd.DataFrame(found, columns=list(kinds)).astype(kinds)
