"""CRSP's daily stock file, in the legacy layout and in the one called CIZ."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.config.data import Data
from gbm_pipeline.sources.identities import id_text
from gbm_pipeline.sources.tables.headings import bare
from gbm_pipeline.sources.tables.tabular import dates, read_table

DELISTING_FLAG = "dlydelflg"
IN_THOUSANDS = {"shares_outstanding": "shrout", "market_cap": "dlycap"}


def price_column(headings: Sequence[str]) -> int | None:
    """PRC is a ticker too, so it is the close only beside a column that says whose it is, or beside RET."""
    names = list(map(bare, headings))
    return names.index("prc") if "prc" in names and {"permno", "ticker", "ret"} & set(names) else None


def is_crsp(headings: Sequence[str]) -> bool:
    return not {"prc", "dlyprc", "dlyclose", "dlyret", "shrout"}.isdisjoint(map(bare, headings))


def tidy(frame: pd.DataFrame, headings: Sequence[str], delisting_flag: pd.Series | None) -> None:
    """A minus sign marks the middle of the bid and the ask on a day without trades, and zero a day without either."""
    for name in {"close", "high", "low"} & set(frame):
        frame[name] = frame[name].abs().replace(0, np.nan)
    for name, heading in IN_THOUSANDS.items():
        if name in frame and heading in map(bare, headings):
            frame[name] = frame[name] * 1000
    if delisting_flag is not None and "total_return" in frame:
        # CIZ adds a row after the last trading day, whose price is what holders got and no quote.
        is_added = delisting_flag.isin(["Y", "y"]).to_numpy()
        frame["delisting_return"] = frame["total_return"].where(is_added, frame.get("delisting_return", np.nan))
        for name in {"close", "total_return"} & set(frame):
            frame[name] = frame[name].mask(is_added)
    if not {"prc", "dlyprc", "dlyclose"}.isdisjoint(map(bare, headings)) or "split_level" in frame:
        frame.attrs["as_traded"] = True


def read_names(path: Path, data: Data) -> pd.DataFrame:
    """`stocknames`, `dsenames` or `StkSecurityInfoHist`, as `Shipped.tickers`."""
    table = read_table(path, ["permanent_id", "ticker", "ticker_start"], ["share_class"], data)
    labels = table.reindex(columns=["ticker", "share_class"]).astype(object).fillna("").map(canonical)
    ids = table["permanent_id"].map(id_text)
    return labels.assign(key=ids, id=ids, start=dates(table["ticker_start"], path))
