"""A user's own feature table: ticker, the date known, and values."""

from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tabular import dates, numbers, read_table
from gbm_pipeline.tickers import canonical


def read_feature_table(path: Path) -> pd.DataFrame:
    frame = read_table(path, ["ticker", "date"])
    values = {name: numbers(frame[name], path) for name in frame.columns.drop(["ticker", "date"])}
    if not values:
        raise GbmError(f"{path} has no column of values besides ticker and date")
    table = pd.DataFrame({"ticker": frame["ticker"].astype(str).map(canonical), "date": dates(frame["date"], path)})
    table = table.assign(**values).drop_duplicates()
    if len(twice := table[table.duplicated(["ticker", "date"])]):
        raise GbmError(f"{path} has conflicting rows for {twice['ticker'].iloc[0]} on {twice['date'].iloc[0]:%Y-%m-%d}")
    return table.sort_values("date", kind="stable")


def values_known_before(day: np.datetime64, table: pd.DataFrame, expiry_days: int) -> pd.DataFrame:
    """Each ticker's latest values, by ticker. A value dated `day` may have come after the close, so it waits."""
    start, stop = np.searchsorted(table["date"].to_numpy(), np.array([day - expiry_days, day]))
    return table.iloc[start:stop].drop(columns="date").groupby("ticker").last()
