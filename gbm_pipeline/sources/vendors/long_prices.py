"""A price file with a row for each security and day."""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from string import ascii_uppercase
from urllib.parse import unquote

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.identities import id_text
from gbm_pipeline.sources.tables.cells import DATE_TYPE
from gbm_pipeline.sources.tables.delimited import DelimitedFile
from gbm_pipeline.sources.tables.headings import bare, locate
from gbm_pipeline.sources.tables.packed import unpacked_name
from gbm_pipeline.sources.tables.tabular import TableFile, dates, find_columns, numbers, read_pieces, tickers
from gbm_pipeline.sources.vendors import crsp, eodhd

VALUES = ("close", "adj_close", "volume", "high", "low", "traded_close")
FIELDS = (*VALUES, "split", "dividends")
RETURNS = ("total_return", "delisting_return")
LONG_FIELDS = (*FIELDS, *RETURNS, "shares_outstanding", "market_cap", "split_level")
"""Those beyond `FIELDS` are not looked for in wide files, where they may be tickers."""
LABELS = ("permanent_id", "ticker", "date", "payment_date", "share_class", "series", crsp.DELISTING_FLAG)
NO_RETURN_LETTERS = [f"{dot}{letter}" for dot in ("", ".") for letter in ascii_uppercase]
NO_RETURN_NUMBERS = (-44, -55, -66, -77, -88, -99)
"""CRSP's reasons for a missing return, as SAS and as its own files write them."""
STOCK_SERIES = ("EQ", "BE", "BZ")
"""India's exchange lists a company's bonds, warrants and block deals under its ticker, in other series."""
DAYS_IN_NAMES = {r"\d{4}-\d\d-\d\d": "%Y-%m-%d", r"\d{4}_\d\d_\d\d": "%Y_%m_%d", r"(19|20)\d{6}": "%Y%m%d"}
FILE_NAME_WORDS = re.compile(
    r"nasdaq|com|stooq|yahoo|yfinance|finance|tiingo|website|historical(data|prices|quotes)?|history|data|daily|eod"
    r"|eodhd|quandl|wiki|adjusted|prices?|quotes|stock|download|export|ohlcv?|tz|us|d|1d|to|[\d-]{4,}",
    re.IGNORECASE,
)


def read_long(file: TableFile, data: Data | None) -> pd.DataFrame:
    """Columns: ticker, date and whichever `LONG_FIELDS` the file has.

    With permanent ids, `ticker` holds the id, and `symbol` and `share_class` what the security was called that day.
    """
    found = _find_columns(file)
    table = _read(file, found, data)
    count = len(next(iter(table.values())))
    if "permanent_id" in table:
        ids = table.pop("permanent_id").astype("category")
        columns = {"ticker": tickers(_respelled(ids, [id_text(key) for key in ids.cat.categories]), file.path)}
        columns |= {"symbol": _labels(table.pop("ticker", None), count, file.path)}
        columns |= {"share_class": _labels(table.get("share_class"), count, file.path)}
    elif "ticker" in table:
        columns = {"ticker": tickers(table.pop("ticker"), file.path)}
    else:
        columns = {"ticker": pd.Categorical.from_codes(np.zeros(count, np.int8), [ticker_in_name(file.path)])}
    if "date" in table:
        columns["date"] = dates(table.pop("date"), file.path)
    else:
        columns["date"] = np.full(count, _day_in_name(file.path), DATE_TYPE)
    frame = pd.DataFrame(columns | {name: table.pop(name) for name in LONG_FIELDS if name in table}, copy=False)
    if "payment_date" in table and "delisting_return" in frame:
        frame["payment_date"] = dates(table.pop("payment_date"), file.path)
    if crsp.is_crsp(file.headings):
        frame.attrs["as_traded"] = crsp.is_as_traded(file.headings)
    elif "series" in table and (series := _labels(table["series"], count, file.path)).isin(STOCK_SERIES).any():
        frame = frame[series.isin(STOCK_SERIES)].reset_index(drop=True)
        frame["ticker"] = frame["ticker"].cat.remove_unused_categories()
        frame.attrs["as_traded"] = "adj_close" not in frame
    frame.attrs["eodhd"] = eodhd.is_eodhd(file.headings)
    return frame


def _find_columns(file: TableFile) -> dict[str, int]:
    there = locate([*LABELS, *LONG_FIELDS], file.headings)
    if "close" not in there and (at := crsp.price_column(file.headings)) is not None:
        file.headings[at], there["close"] = "dlyprc", [at]
    level = next((name for name in ("adj_close", "close", "total_return") if name in there), "close")
    is_of_one_day = "date" not in there and "ticker" in there and _day_in_name(file.path) is not None
    unused = {"total_return"} if level == "adj_close" else set()
    unused |= {"shares_outstanding"} if "market_cap" in there else set()
    optional = [name for name in (*LABELS, *LONG_FIELDS) if name not in unused]
    found = find_columns(file, [level] if is_of_one_day else ["date", level], optional)
    if "permanent_id" in found and found["permanent_id"] == found.get("ticker"):
        del found["ticker"]
    if isinstance(file, DelimitedFile):
        file.skip_units([found.get("date", found[level])])
        # Some public data sets keep the ticker under `Name`; others keep the company's name there.
        for at in locate(["name"], file.headings).get("name", []):
            if all(re.fullmatch(r"[A-Z.-]{0,6}", "".join(row[at : at + 1])) for row in file.head[file.first_row :]):
                found.setdefault("ticker", at)
    return found


def _read(file: TableFile, found: dict[str, int], data: Data | None) -> dict[str, pd.Series]:
    """`LABELS` as they are written, and the rest as numbers. Only one piece of a text file is held as text."""
    labels: dict[str, list[pd.Series]] = defaultdict(list)
    # These grow in place, where joining the pieces would hold each number twice.
    values: dict[str, bytearray] = defaultdict(bytearray)
    for piece in read_pieces(file, found, data):
        columns = {name: piece.pop(name) if name in LABELS else _values(piece.pop(name), file.path) for name in found}
        if crsp.is_crsp(file.headings):
            crsp.tidy(columns, file.headings)
        if not isinstance(file, DelimitedFile):
            return columns
        for name, column in columns.items():
            if name in LABELS:
                labels[name].append(column.astype("category"))
            else:
                values[name] += column.to_numpy(float).tobytes()
    table = {name: pd.Series(union_categoricals(labels.pop(name)), name=name, copy=False) for name in list(labels)}
    for column in table.values():
        column.attrs = piece.attrs
    return table | {name: pd.Series(np.frombuffer(held), name=name, copy=False) for name, held in values.items()}


def _values(column: pd.Series, path: Path) -> pd.Series:
    if column.name in RETURNS:
        return returns_in(column, path)
    # Widening single precision here would double the largest frame of a run.
    return column if column.dtype == np.float32 else numbers(column, path)


def returns_in(column: pd.Series, path: Path) -> pd.Series:
    is_text = column.dtype.kind not in "biuf"
    returns = numbers(column.mask(column.str.strip().isin(NO_RETURN_LETTERS)) if is_text else column, path)
    return returns.mask(returns.isin(NO_RETURN_NUMBERS))


def _labels(column: pd.Series | None, count: int, path: Path) -> pd.Series:
    """Spelled like tickers, and empty where they are missing."""
    if column is None:
        return pd.Series(pd.Categorical.from_codes(np.zeros(count, np.int8), [""]))
    column = column.astype("category")
    labels = [canonical(str(label)) for label in column.cat.categories]
    tickers(pd.Series(filter(None, labels), dtype=str, name=column.name), path)  # For its errors.
    return _respelled(column, labels, "")


def _respelled(column: pd.Series, spellings: list[str], missing: str | None = None) -> pd.Series:
    new = pd.Categorical([*spellings, missing])
    return pd.Series(new[column.array.codes], name=column.name, copy=False)


def _day_in_name(path: Path) -> np.datetime64 | None:
    """From `NYSE_20240131.csv`, `2024-01-31.csv` or `date=2024-01-31/part-0.parquet`."""
    name = path.parent.name if bare(path.parent.name.partition("=")[0]) == "date" else path.name
    days = set()
    for pattern, layout in DAYS_IN_NAMES.items():
        for match in re.finditer(rf"(?<!\d){pattern}(?!\d)", name):
            with suppress(ValueError):
                days.add(np.datetime64(datetime.strptime(match[0], layout)))
    return days.pop() if len(days) == 1 else None


def ticker_in_name(path: Path) -> str:
    """From `AAPL.csv`, `aapl_us_d.csv`, `HistoricalData_AAPL (1).csv` or `ticker=AAPL/part-0.parquet`."""
    if match := re.fullmatch(r"(?:ticker|symbol)=(.+)", path.parent.name, re.IGNORECASE):
        return canonical(unquote(match[1]))
    stem = re.sub(r"^WIKI-|\s*\(\d+\)$", "", unpacked_name(path).stem)
    words = re.split(r"[_ ]+|-(?=[A-Z]?[a-z]{4}|\d{4})", stem)
    if stooq := re.fullmatch(r"(?:stooq_)?([a-z-]+)_us(_d)?", stem):
        words = [stooq[1]]
    elif len(words) > 1:
        capitals = [word for word in words if word.isupper()]
        rest = [word for word in capitals or words if not FILE_NAME_WORDS.fullmatch(word)]
        words = capitals if len(capitals) == 1 else rest
    if len(words) == 1 or (len(words) == 2 and words[1].upper() in ("A", "B", "C")):
        return canonical("-".join(words))
    raise GbmError(f"{path} has no ticker column and its name shows no single ticker; name it like AAPL{path.suffix}")
