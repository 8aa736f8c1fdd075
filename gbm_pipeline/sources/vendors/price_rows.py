"""Ordering and joining frames of prices, without ever holding one twice."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from gbm_pipeline.errors import GbmError


def rows_by_ticker(prices: pd.DataFrame) -> Iterator[tuple[str, slice]]:
    """Of a frame that is in order."""
    ticker = prices["ticker"].array
    edges = np.searchsorted(ticker.codes, np.arange(len(ticker.categories) + 1, dtype=ticker.codes.dtype))
    return zip(ticker.categories, (slice(*pair) for pair in pairwise(edges)), strict=True)


def stacked(frames: list[dict[str, Any]]) -> pd.DataFrame:
    """Empties `frames` column by column."""
    columns = {"ticker": union_categoricals([frame["ticker"] for frame in frames], sort_categories=True)}
    for name in dict.fromkeys(name for frame in frames for name in frame if name != "ticker"):
        columns[name] = np.concatenate(
            [f.pop(name) if name in f else np.full(len(f["ticker"]), np.nan) for f in frames]
        )
    return pd.DataFrame(columns, copy=False)


def in_order(frame: pd.DataFrame, files_of: Mapping[str, Sequence[Path]]) -> pd.DataFrame:
    """Sorted by ticker and date, each pair once. Takes `frame` apart column by column."""
    code, day = frame["ticker"].array.codes, frame["date"].to_numpy()
    if not np.all((code[1:] > code[:-1]) | ((code[1:] == code[:-1]) & (day[1:] >= day[:-1]))):
        # Small integers sort by radix, and need no wide key.
        order = np.lexsort((_day_numbers(day), code)).astype(np.min_scalar_type(len(code)))
        del code, day
        frame = _taken(frame, order)
        del order
        code, day = frame["ticker"].array.codes, frame["date"].to_numpy()
    again = np.append(False, (code[1:] == code[:-1]) & (day[1:] == day[:-1]))
    del code, day
    if not again.any():
        return frame
    repeated = again | np.roll(again, -1)
    groups = frame[repeated].groupby(["ticker", "date"])
    if len(clashes := (counts := groups.nunique()).index[(counts > 1).any(axis=1)]):
        ticker, when = clashes[0]
        raise GbmError(
            f"conflicting rows for {ticker} on {when:%Y-%m-%d} in {' and '.join(map(str, files_of[ticker][:3]))}; "
            "keep one row for each ticker and day, under a ticker column if a file holds several"
        )
    frame = _taken(frame, ~again)
    for name, values in groups.first().items():
        frame.loc[repeated[~again], name] = values.to_numpy()
    return frame


def _taken(frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({name: frame.pop(name).values[rows] for name in list(frame)}, copy=False)


def _day_numbers(day: np.ndarray) -> np.ndarray:
    """Days since the first, in the narrowest type that holds them."""
    first, one_day = day.min(), np.timedelta64(1, "D")
    numbers = np.empty(len(day), np.min_scalar_type((day.max() - first) // one_day))
    for start in range(0, len(day), 2**20):
        numbers[start : start + 2**20] = (day[start : start + 2**20] - first) // one_day
    return numbers
