"""A user's current positions."""

from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.cells import holds_numbers
from gbm_pipeline.sources.tabular import numbers, read_table
from gbm_pipeline.tickers import canonical

LONG, SHORT = ("long", "l", "buy"), ("short", "s", "sell")


def read_holdings(path: Path, data: Data | None = None) -> pd.Series:
    """Shares by ticker, negative for a short or where a side column says so. Several lots of one ticker add up."""
    frame = read_table(path, ["ticker", "shares"], ["side", "position"], data)
    shares = numbers(frame["shares"], path)
    if len(bad := frame[frame["ticker"].isna() | ~np.isfinite(shares)]):
        raise GbmError(f"{path} has a row without a ticker or a number of shares: {bad.iloc[0].to_dict()}")
    # Some brokers' `Position` is a size.
    for column in frame.columns[2:]:
        if column == "side" or not holds_numbers(frame[column]):
            shares = _signed(shares, frame[column], frame["ticker"], path)
    held = shares.groupby(frame["ticker"].astype(str).map(canonical)).sum()
    return held[held != 0]


def _signed(shares: pd.Series, sides: pd.Series, tickers: pd.Series, path: Path) -> pd.Series:
    """A blank side leaves the number as it is."""
    words = sides.astype("string").fillna("").str.strip().str.lower()
    short, long = words.isin(SHORT), words.isin(LONG)
    if len(odd := shares.index[~(short | long) & (words != "") & (shares != 0)]):
        raise GbmError(f"{path} gives {tickers[odd[0]]} the side {words[odd[0]]!r}; write long or short")
    if len(odd := shares.index[long & (shares < 0)]):
        raise GbmError(f"{path} has {tickers[odd[0]]} long, with a negative number of shares; mend one of the two")
    return shares.where(~short, -shares.abs())
