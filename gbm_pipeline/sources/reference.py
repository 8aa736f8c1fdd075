"""The small tables of a source folder: securities, splits, membership and aliases."""

from pathlib import Path

import pandas as pd

from gbm_pipeline.sources.tabular import dates, numbers, read_table
from gbm_pipeline.tickers import canonical


def read_securities(path: Path) -> pd.DataFrame:
    """Columns: ticker, cik (float, may be missing), sector, name. A ticker has one row for each of its CIKs."""
    frame = read_table(path, ["ticker"]).reindex(columns=["ticker", "cik", "sector", "name"])
    return frame.assign(ticker=frame["ticker"].map(canonical), cik=numbers(frame["cik"], path))


def read_splits(path: Path) -> pd.DataFrame:
    frame = read_table(path, ["ticker", "date", "ratio"])
    return pd.DataFrame(
        {
            "ticker": frame["ticker"].map(canonical),
            "date": dates(frame["date"], path),
            "ratio": numbers(frame["ratio"], path),
        }
    )


def read_membership(path: Path) -> pd.DataFrame:
    frame = read_table(path, ["ticker", "start_date", "end_date"])
    return pd.DataFrame(
        {
            "ticker": frame["ticker"].map(canonical),
            **{name: dates(frame[name], path) for name in ("start_date", "end_date")},
        }
    )


def read_aliases(path: Path) -> pd.DataFrame:
    frame = read_table(path, ["ticker", "former_ticker", "until"])
    return pd.DataFrame(
        {
            **{name: frame[name].map(canonical) for name in ("ticker", "former_ticker")},
            "until": dates(frame["until"], path),
        }
    )


def read_unfetched(path: Path) -> pd.DataFrame:
    """Tickers whose prices after `since` failed to download, and so must not pass for delistings."""
    frame = read_table(path, ["ticker", "since"])
    return pd.DataFrame({"ticker": frame["ticker"].map(canonical), "since": dates(frame["since"], path)})
