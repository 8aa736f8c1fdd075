"""Price files to one long frame."""

from pathlib import Path

import pandas as pd

from gbm_pipeline.sources.tabular import dates, numbers, read_table
from gbm_pipeline.tickers import canonical

VALUES = ("close", "adj_close", "volume", "high", "low")


def read_prices(path: Path) -> pd.DataFrame:
    """Columns: ticker (categorical, sorted categories), date, close, adj_close, and volume, high, low if there.

    Rows are sorted by ticker and date, each pair once.
    """
    frame = read_table(path, ["ticker", "date", "close", "adj_close"])
    tickers = frame["ticker"].astype("category").cat.rename_categories(canonical)
    prices = pd.DataFrame(
        {
            "ticker": tickers.cat.reorder_categories(tickers.cat.categories.sort_values()),
            "date": dates(frame["date"], path),
            **{name: numbers(frame[name], path) for name in VALUES if name in frame},
        },
        copy=False,
    )
    key = (prices["ticker"].cat.codes.astype("int64") * 2**20) + prices["date"].to_numpy("datetime64[D]").view("int64")
    return prices if key.is_monotonic_increasing else prices.take(key.argsort()).reset_index(drop=True)
