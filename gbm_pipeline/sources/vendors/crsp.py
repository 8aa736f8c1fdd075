"""CRSP's daily stock file, in the legacy layout and in the one called CIZ.

Returns come from RET, or from the price's own move where RET holds a code. Splits come from CFACSHR, or else CFACPR.
"""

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


def is_as_traded(headings: Sequence[str]) -> bool:
    return not {"prc", "dlyprc", "dlyclose", "cfacpr", "cfacshr"}.isdisjoint(map(bare, headings))


def tidy(columns: dict[str, pd.Series], headings: Sequence[str]) -> None:
    """A minus sign marks the middle of the bid and the ask on a day without trades, and zero a day without either."""
    for name in {"close", "high", "low"} & set(columns):
        columns[name] = columns[name].abs().replace(0, np.nan)
    for name, heading in IN_THOUSANDS.items():
        if name in columns and heading in map(bare, headings):
            columns[name] = columns[name] * 1000
    if DELISTING_FLAG in columns and "total_return" in columns:
        # CIZ adds a row after the last trading day, whose price is what holders got and no quote.
        is_added = columns.pop(DELISTING_FLAG).astype(str).str.strip().isin(["Y", "y"])
        columns["delisting_return"] = columns["total_return"].where(is_added, columns.get("delisting_return", np.nan))
        for name in {"close", "total_return"} & set(columns):
            columns[name] = columns[name].mask(is_added)


def read_names(path: Path, data: Data) -> pd.DataFrame:
    """`stocknames`, `dsenames` or `StkSecurityInfoHist`, as `Shipped.tickers`."""
    table = read_table(path, ["permanent_id", "ticker", "ticker_start"], ["share_class"], data)
    labels = table.reindex(columns=["ticker", "share_class"]).astype(object).fillna("").map(canonical)
    ids = table["permanent_id"].map(id_text)
    return labels.assign(key=ids, id=ids, start=dates(table["ticker_start"], path))
