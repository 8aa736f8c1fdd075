"""A user's own feature table: ticker, the date known, and values."""

from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tables.cells import holds_numbers
from gbm_pipeline.sources.tables.tabular import dates, numbers, read_table, refuse_blanks, refuse_conflicts, tickers


def read_feature_table(path: Path, data: Data | None = None) -> pd.DataFrame:
    frame = read_table(path, ["ticker", "date"], data=data)
    values = {name: numbers(frame[name], path) for name in sorted(frame.columns[2:]) if holds_numbers(frame[name])}
    if not values or frame.empty:
        raise GbmError(f"{path} has no numbers besides ticker and date; add a column for each feature")
    keys = {"ticker": tickers(frame["ticker"], path).astype(str), "date": dates(frame["date"], path)}
    table = pd.DataFrame(keys | {name: column.where(np.isfinite(column)) for name, column in values.items()})
    refuse_blanks(table, "date", "ticker", path)
    return refuse_conflicts(table, ["ticker", "date"], path).sort_values("date", kind="stable")


def values_known_before(day: np.datetime64, table: pd.DataFrame, expiry_days: int) -> pd.DataFrame:
    """Each ticker's latest values, by ticker. A value dated `day` may have come after the close, so it waits."""
    start, stop = np.searchsorted(table["date"].to_numpy(), np.array([day - expiry_days, day]))
    return table.iloc[start:stop].drop(columns="date").groupby("ticker").last()
