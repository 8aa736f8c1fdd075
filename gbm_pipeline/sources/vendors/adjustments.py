"""Fills in whichever of the close and the adjusted close a vendor left out."""

from collections.abc import Collection, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import positions
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.vendors.jumps import is_about

# A smaller split cannot be told from an ordinary day's move.
PLAIN_SPLIT = np.log(1.24)
CLEAR_SPLIT = np.log(1.45)
"""From this size, a move by a split's ratio near its day is no market move."""
DAYS_EARLIER, DAYS_LATER = 21, 5
"""How far from its listed day a split's jump is looked for. Vendors sometimes adjust only the last few weeks."""
SMALLEST_STEP = 0.02


class PlacedSplit(NamedTuple):
    ticker: str
    ratio: float
    start: int
    stop: int
    """`start:stop` are the ticker's rows."""
    before: int
    after: int | None
    """The last priced row before the split, and the first from its day on."""
    label: int
    """Its index in the table of splits."""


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
    for ticker, ratio, start, _, before, after, _ in place_splits(prices, splits[splits["ticker"].isin(tickers)]):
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
    for ticker, ratio, _, _, before, after, _ in place_splits(prices, splits):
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
            yield PlacedSplit(split.ticker, split.ratio, start, stop, priced[at - 1], after, split.Index)


def is_possible(close: np.ndarray, adjusted: np.ndarray) -> np.ndarray:
    return np.isfinite(close) & np.isfinite(adjusted) & (close > 0) & (adjusted > 0)


def matched_to_jumps(prices: pd.DataFrame, splits: pd.DataFrame) -> pd.DataFrame:
    """`splits`, each dated on the day that an as-traded close shows it, where that is not the listed day."""
    close, adjusted, day = (prices[name].to_numpy() for name in ("close", "adj_close", "date"))
    dates = splits["date"].copy()
    for split in place_splits(prices, splits):
        rows = split.start + np.flatnonzero(
            is_possible(close[split.start : split.stop], adjusted[split.start : split.stop])
        )
        listed = int(np.searchsorted(rows, split.before)) + 1
        if (at := jump_of_split(close[rows], listed, split.ratio)) not in (None, listed):
            dates[split.label] = day[rows[at]]
    return splits.assign(date=dates).drop_duplicates(["ticker", "date", "ratio"], ignore_index=True)


def jump_of_split(closes: np.ndarray, listed: int, ratio: float) -> int | None:
    """The row at or nearest to `listed` on which `closes` move by the split's ratio; None if they are adjusted."""
    if abs(np.log(ratio)) < CLEAR_SPLIT:
        return None
    near = range(max(listed - DAYS_EARLIER, 1), min(listed + DAYS_LATER + 1, len(closes)))
    for row in sorted(near, key=lambda row: abs(row - listed)):
        if is_about(closes[row - 1] / closes[row], ratio, 0.25 if row == listed else 0.125):
            return row
    return None


def splits_from_traded_closes(prices: pd.DataFrame) -> pd.DataFrame:
    """A split is a step in the as-traded close over the split-adjusted one."""
    known = prices[(prices["close"] > 0) & (prices["traded_close"] > 0)]
    scale = known["traded_close"].astype(float) / known["close"]
    ratio = scale.groupby(known["ticker"]).shift() / scale
    # Closes are rounded to a cent or finer, which alone moves the scale of a cheap stock.
    rounding = 0.01 / known["close"] + 0.01 / known["traded_close"]
    steps = known.loc[np.abs(np.log(ratio)) > np.maximum(2 * rounding, SMALLEST_STEP), ["ticker", "date"]]
    found = ratio[steps.index]
    simple = np.array([float(Fraction(value).limit_denominator(100 if value < 1 else 4)) for value in found])
    return steps.assign(ratio=np.where(np.abs(simple / found - 1) < rounding[steps.index] + 1e-4, simple, found))
