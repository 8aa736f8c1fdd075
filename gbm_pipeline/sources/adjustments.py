"""Fills in whichever of the close and the adjusted close a vendor left out."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline.arrays import positions
from gbm_pipeline.errors import GbmError

# A smaller split cannot be told from an ordinary day's move.
PLAIN_SPLIT = np.log(1.24)


class PlacedSplit(NamedTuple):
    ticker: str
    ratio: float
    start: int
    stop: int
    """`start:stop` are the ticker's rows."""
    before: int
    after: int | None
    """The last priced row before the split, and the first from its day on."""


def close_before_dividends(prices: pd.DataFrame) -> pd.Series:
    """Undo the adjustment in yfinance's default `Close`, whose level depends on dividends yet to come.

    Yahoo scales earlier prices by 1 - dividend / previous close. Going back over an ex-date, close / adjusted
    therefore grows by dividend / previous adjusted.
    """
    adjusted, ticker = prices["close"].astype(float), prices["ticker"]
    previous = adjusted.where(adjusted > 0).groupby(ticker).ffill().groupby(ticker).shift()
    steps = (prices["dividends"] / previous).fillna(0)
    return adjusted * (1 + steps[::-1].groupby(ticker).cumsum()[::-1] - steps)


def adjusted_for_splits(prices: pd.DataFrame, splits: pd.DataFrame, tickers: Collection[str]) -> np.ndarray:
    """`adj_close` with the splits taken out of `tickers`, whose only close may be as traded or adjusted already.

    A close is as traded if its move on the day is nearer the split's than no move. A small split follows the last
    plain one: the ticker's own, or else any ticker's.
    """
    adjusted = prices["adj_close"].to_numpy(float, copy=True)
    last_seen: dict[str | None, bool] = {}
    for ticker, ratio, start, _, before, after in place_splits(prices, splits[splits["ticker"].isin(tickers)]):
        if after is None:
            continue
        size = np.log(ratio)
        as_traded = bool(np.log(adjusted[before] / adjusted[after]) / size > 0.5)
        if abs(size) >= PLAIN_SPLIT:
            last_seen[ticker] = last_seen[None] = as_traded
        if last_seen.get(ticker, last_seen.get(None, as_traded)):
            adjusted[start:after] /= ratio
    return adjusted


def refuse_inverted(prices: pd.DataFrame, splits: pd.DataFrame) -> None:
    """Where the close is as traded, its step against the adjusted close shows the true ratio."""
    close, adjusted = prices["close"].to_numpy(), prices["adj_close"].to_numpy()
    for ticker, ratio, _, _, before, after in place_splits(prices, splits):
        if after is None:
            continue
        shown = (close[before] / close[after]) / (adjusted[before] / adjusted[after])
        if abs(np.log(ratio)) >= PLAIN_SPLIT and abs(np.log(shown * ratio)) < PLAIN_SPLIT / 4:
            raise GbmError(
                f"the split of {ticker} on {prices['date'].iloc[after]:%Y-%m-%d} has the ratio {ratio:g}, but its "
                f"prices show {1 / ratio:g}; a ratio is new shares for each old one"
            )


def place_splits(prices: pd.DataFrame, splits: pd.DataFrame) -> Iterator[PlacedSplit]:
    """The splits that have an earlier price in `prices`, by date."""
    code, day = prices["ticker"].array.codes, prices["date"].to_numpy()
    close, adjusted = prices["close"].to_numpy(), prices["adj_close"].to_numpy()
    splits = splits.assign(code=positions(splits["ticker"], prices["ticker"].cat.categories))
    splits = splits[splits["code"].between(code[0], code[-1]) & (splits["ratio"] != 1)]
    for split in splits.sort_values(["date", "ticker"]).itertuples():
        start, stop = np.searchsorted(code, np.array([split.code, split.code + 1], code.dtype))
        priced = start + np.flatnonzero(is_possible(close[start:stop], adjusted[start:stop]))
        if at := np.searchsorted(day[priced], split.date.to_datetime64()):
            after = priced[at] if at < len(priced) else None
            yield PlacedSplit(split.ticker, split.ratio, start, stop, priced[at - 1], after)


def is_possible(close: np.ndarray, adjusted: np.ndarray) -> np.ndarray:
    return np.isfinite(close) & np.isfinite(adjusted) & (close > 0) & (adjusted > 0)
