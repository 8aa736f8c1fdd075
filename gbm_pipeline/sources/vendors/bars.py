"""Vendors' price levels to what a later dividend or split cannot rewrite. Every rule looks only backwards."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import month_numbers
from gbm_pipeline.sources.vendors.adjustments import is_possible, place_splits
from gbm_pipeline.sources.vendors.jumps import clean_jumps, is_about

BLOCK_ROWS = 500_000
PIECE_ROWS = 10_000_000
MISSED_SPLIT_SIZE = 1.5


@dataclass(frozen=True)
class Bars:
    """Rows for some whole tickers, ordered by month, ticker and date."""

    month: np.ndarray
    columns: dict[str, np.ndarray]
    """`ticker` holds category codes; the rest are `raw_prices` columns."""
    events: dict[str, tuple[np.ndarray, np.ndarray]]
    """For each kind of dirt, the month number and ticker code of each case."""
    jumps: pd.DataFrame
    """Columns: month, code, date, move. The jumps that are kept, and may be unlisted splits."""


def ticker_blocks(prices: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Whole tickers in blocks small enough for the cache, which also bounds the temporaries.

    A very large frame is first taken apart into pieces, each of which is freed once its bars are made.
    """
    slices, pieces = _whole_tickers(prices, PIECE_ROWS), deque([prices])
    if len(slices) > 1:
        columns = {
            name: [values[rows].copy() for rows in slices]
            for name in list(prices)
            for values in [prices.pop(name).values]
        }
        pieces = deque(
            pd.DataFrame({name: parts.pop(0) for name, parts in columns.items()}, copy=False) for _ in slices
        )
    while pieces:
        piece = pieces.popleft()
        for rows in _whole_tickers(piece, BLOCK_ROWS):
            yield piece.iloc[rows]


def _whole_tickers(prices: pd.DataFrame, rows: int) -> list[slice]:
    codes = prices["ticker"].array.codes
    return [slice(*edges) for edges in pairwise([*np.unique(np.searchsorted(codes, codes[::rows])), len(codes)])]


def to_bars(prices: pd.DataFrame, splits: pd.DataFrame | None, sessions: np.ndarray, unadjusted: bool = False) -> Bars:
    """Rows that are impossible or not on one of `sessions` are set aside, and the next return spans the gap.

    `unadjusted` says that the close and volume are known to be as traded, so that need not be inferred at each split.
    """
    code = prices["ticker"].cat.codes.to_numpy()
    day = prices["date"].to_numpy("datetime64[D]")
    month = month_numbers(day).astype(np.int16)
    close, adjusted = prices["close"].to_numpy(float), prices["adj_close"].to_numpy(float)
    blank = np.isnan(close) & np.isnan(adjusted)
    possible = is_possible(close, adjusted)
    open_day = np.isin(day.view(np.int64), sessions.view(np.int64), kind="table")
    dirt = {"blank_rows": blank, "impossible_rows": ~possible & ~blank, "closed_day_rows": possible & ~open_day}
    events = {name: (month[found], code[found]) for name, found in dirt.items()}

    keep = np.flatnonzero(possible & open_day)
    code, day, month, close, adjusted = (values[keep] for values in (code, day, month, close, adjusted))
    volume, high, low = (
        prices[name].to_numpy(float)[keep] if name in prices else np.full(len(keep), np.nan)
        for name in ("volume", "high", "low")
    )
    volume[~(np.isfinite(volume) & (volume >= 0))] = np.nan
    growth = adjusted / np.roll(adjusted, 1)
    growth[np.flatnonzero(np.diff(code, prepend=-1))] = np.nan

    split_ratio, as_traded = (
        (1.0, np.nan) if splits is None else _apply_splits(splits, prices, keep, growth, close, unadjusted)
    )
    if "traded_close" in prices:
        quoted = prices["traded_close"].to_numpy(float)[keep]
        as_traded = np.where(quoted > 0, quoted, as_traded)
    jumps = clean_jumps(code, growth, volume, np.asarray(split_ratio) if unadjusted else None)
    false, unexplained = jumps.false, jumps.unexplained
    kept = sorted(set(jumps.suspect) - set(false))
    named = pd.DataFrame({"month": month[kept], "code": code[kept], "date": day[kept], "move": growth[kept] - 1})
    events |= {"false_jumps": (month[false], code[false]), "unexplained_jumps": (month[unexplained], code[unexplained])}

    order = np.argsort(month, kind="stable")
    columns = {
        "ticker": code,
        "date": day,
        "total_return": growth - 1,
        "dollar_volume": close * volume,
        "split_ratio": split_ratio,
        "close": as_traded,
        "day_range": np.where(high >= low, high - low, np.nan) / close if "high" in prices else np.nan,
        "market_cap": prices["market_cap"].to_numpy(float)[keep] if "market_cap" in prices else np.nan,
    }
    # A column that the source lacks takes no memory.
    rows = {
        name: v[order] if isinstance(v, np.ndarray) else np.broadcast_to(v, len(keep)) for name, v in columns.items()
    }
    return Bars(month[order], rows, events, named)


def _apply_splits(
    splits: pd.DataFrame,
    prices: pd.DataFrame,
    keep: np.ndarray,
    growth: np.ndarray,
    close: np.ndarray,
    unadjusted: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """For the rows `keep`: the ratio on each split's first priced day, and the close with later splits undone.

    Mends `growth` where the adjusted close missed a split. All of `prices` is consulted, so that the result does not
    depend on which months are being built.
    """
    split_ratio, as_traded = np.ones(len(keep)), close.copy()
    vendor_close, adjusted = prices["close"].to_numpy(), prices["adj_close"].to_numpy()
    left_as_traded: dict[str, bool] = {}
    for split in place_splits(prices, splits):
        start, row, stop = np.searchsorted(keep, [split.start, split.before + 1, split.stop])
        missed = False
        if split.after is not None and not unadjusted:
            fall = adjusted[split.before] / adjusted[split.after]
            # Some vendors' close is as traded already: it falls by the ratio while the adjusted close does not.
            gap = vendor_close[split.before] / vendor_close[split.after] / fall
            left_as_traded[split.ticker] = is_about(gap, split.ratio)
            missed = max(split.ratio, 1 / split.ratio) >= MISSED_SPLIT_SIZE and is_about(fall, split.ratio)
        if start < row < stop:
            split_ratio[row] *= split.ratio
            growth[row] *= split.ratio if missed else 1
        if not missed and not left_as_traded.get(split.ticker, unadjusted):
            as_traded[start:row] *= split.ratio
    return split_ratio, as_traded
