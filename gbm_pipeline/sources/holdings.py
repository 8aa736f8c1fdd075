"""A user's current positions."""

from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tabular import numbers, read_table
from gbm_pipeline.tickers import canonical


def read_holdings(path: Path, data: Data | None = None) -> pd.Series:
    """Shares by ticker, negative for a short. Several lots of one ticker add up."""
    frame = read_table(path, ["ticker", "shares"], data=data)
    shares = numbers(frame["shares"], path)
    if len(bad := frame[frame["ticker"].isna() | ~np.isfinite(shares)]):
        raise GbmError(f"{path} has a row without a ticker or a number of shares: {bad.iloc[0].to_dict()}")
    held = shares.groupby(frame["ticker"].astype(str).map(canonical)).sum()
    return held[held != 0]
