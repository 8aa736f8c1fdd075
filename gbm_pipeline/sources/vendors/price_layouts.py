"""One price file, in whichever layout, to rows of ticker, date and values."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tables.delimited import STARTS_AS_NUMBER, DelimitedFile
from gbm_pipeline.sources.tables.headings import bare, locate
from gbm_pipeline.sources.tables.tabular import (
    TableFile,
    dates,
    find_columns,
    numbers,
    open_table,
    read_columns,
    tickers,
)

VALUES = ("close", "adj_close", "volume", "high", "low", "traded_close")
FIELDS = (*VALUES, "split", "dividends")
CLOSES = {"close", "adj_close"}
UNNAMED = ("", "index", "unnamed0")
TICKERS_IN_WIDE = 0.6
OTHER_COLUMNS = ("total", "sum", "mean", "avg", "min", "max", "count", "year", "month", "week", "day", "note", "notes")
POLYGON = {"t": "timestamp", "c": "close", "h": "high", "l": "low", "v": "volume", "o": "open"}
FILE_NAME_WORDS = re.compile(
    r"nasdaq|com|stooq|yahoo|yfinance|finance|tiingo|website|historical(data|prices|quotes)?|history|data|daily|eod"
    r"|adjusted|prices?|quotes|stock|download|export|ohlcv?|tz|us|d|1d|to|[\d-]{4,}",
    re.IGNORECASE,
)


def read_price_file(path: Path, data: Data | None) -> pd.DataFrame | None:
    """Columns: ticker, date and whichever `FIELDS` the file has, in the file's order. None for an empty file.

    `attrs["skipped"]` names the columns of a wide file that were not taken for tickers.
    """
    file = open_table(path, ["ticker", "date", *FIELDS])
    if isinstance(file, DelimitedFile):
        _join_header_rows(file)
    if file.is_empty or not file.headings:
        return None
    _name_date_column(file)
    found = locate(["ticker", "open", *FIELDS], file.headings)
    if "traded_close" in found and "close" not in found:
        file.headings[found.pop("traded_close")[0]] = "close"
        frame = _read_long(file, data)
        return frame.assign(traded_close=frame["close"])
    if CLOSES & set(found) or {"ticker", "symbol"} & set(map(bare, file.headings)):
        return _read_long(file, data)
    pairs = {position: pair for position, name in enumerate(file.headings) if (pair := _field_and_ticker(name))}
    if not CLOSES & {field for field, _ in pairs.values()}:
        date = find_columns(file, ["date"])["date"]
        others = {at: name for at, name in enumerate(file.headings) if at != date and bare(name) not in UNNAMED}
        names = {at: name for at, name in others.items() if _may_be_ticker(name)}
        # OPEN and LOW are tickers too, but a table that is mostly such names has lost its close.
        if len(found) > max(len(others) / 2, 1) or len(names) <= len(others) * TICKERS_IN_WIDE:
            find_columns(file, ["close"])
        frame = _read_wide(file, {position: ("close", name) for position, name in names.items()}, data)
        frame.attrs["skipped"] = [name for at, name in others.items() if at not in names]
        return frame
    return _read_wide(file, pairs, data)


def _read_long(file: TableFile, data: Data | None) -> pd.DataFrame:
    close = "adj_close" if locate(["adj_close"], file.headings) else "close"
    found = find_columns(file, ["date", close], ["ticker", *FIELDS])
    if isinstance(file, DelimitedFile):
        file.skip_units([found["date"]])
        # Some public data sets keep the ticker under `Name`; others keep the company's name there.
        for at in locate(["name"], file.headings).get("name", []):
            if all(re.fullmatch(r"[A-Z.-]{0,6}", "".join(row[at : at + 1])) for row in file.head[file.first_row :]):
                found.setdefault("ticker", at)
    table = dict(read_columns(file, found, data).items())
    if "ticker" in table:
        names = tickers(table.pop("ticker"), file.path)
    else:
        names = pd.Categorical.from_codes(np.zeros(len(table["date"]), np.int8), [ticker_in_name(file.path)])
    columns = {"ticker": names, "date": dates(table.pop("date"), file.path)}
    columns |= {name: _values(table.pop(name), file.path) for name in FIELDS if name in table}
    return pd.DataFrame(columns, copy=False)


def _read_wide(file: TableFile, pairs: dict[int, tuple[str, str]], data: Data | None) -> pd.DataFrame:
    """A column for each field and ticker. Empty cells are days on which a ticker was not listed."""
    positions = find_columns(file, ["date"])
    if isinstance(file, DelimitedFile):
        file.skip_units([positions["date"]])
    for position, (field, ticker) in pairs.items():
        if positions.setdefault(f"{canonical(ticker)} {field}", position) != position:
            raise GbmError(f"{file.path} has two columns for {canonical(ticker)}; remove one")
    table = read_columns(file, positions, data)
    days = dates(table["date"], file.path).to_numpy()
    names = sorted({canonical(ticker) for _, ticker in pairs.values()})
    blank = np.full(len(days), np.nan)
    grids = {
        field: np.array(
            [numbers(table[c], file.path) if (c := f"{name} {field}") in table else blank for name in names]
        )
        for field in {field for field, _ in pairs.values()}
    }
    listed = np.any([~np.isnan(grids[field]) for field in CLOSES & set(grids)], axis=0)
    codes, rows = listed.nonzero()
    columns = {"ticker": pd.Categorical.from_codes(codes, names), "date": days[rows]}
    return pd.DataFrame(columns | {field: grids[field][listed] for field in FIELDS if field in grids}, copy=False)


def _values(column: pd.Series, path: Path) -> pd.Series:
    # Widening single precision here would double the largest frame of a run.
    return column if column.dtype == np.float32 else numbers(column, path)


def _join_header_rows(file: DelimitedFile) -> None:
    """yfinance writes a row of fields and a row of tickers, in either order, and then a row with only `Date`."""
    for top in range(max(file.header_row - 2, 0), file.header_row + 1):
        upper, lower, below = [*file.head[top : top + 3], [], []][:3]
        date_at = locate(["date"], below).get("date", [0])[0]
        for fields, names in ((upper, lower), (lower, upper)):
            closes = [at for found in locate(CLOSES, fields).values() for at in found if at != date_at]
            if not closes or len(fields) != len(names) or any(STARTS_AS_NUMBER.match(c) for c in lower[date_at:][:1]):
                continue
            has_date_row = bool(locate(["date"], below)) and not any("".join(below[at : at + 1]) for at in closes)
            is_labelled = bare(names[0]) in ("ticker", "symbols") or (not names[0] and len(closes) > 1)
            if all(names[at] for at in closes) and (has_date_row or (is_labelled and bare(fields[0]) != "ticker")):
                file.headings = [f"('{field}', '{name}')" for field, name in zip(fields, names, strict=True)]
                file.headings[date_at], file.first_row = "date", top + 2 + has_date_row
                return


def _name_date_column(file: TableFile) -> None:
    headings = [re.sub(r"^\('(.*)', ''\)$", r"\1", heading) for heading in file.headings]
    if set(POLYGON) <= set(headings):
        headings = [POLYGON.get(heading, heading) for heading in headings]
    if not locate(["date"], headings) and bare(headings[0]) in UNNAMED:
        headings[0] = "date"
    file.headings = headings


def _field_and_ticker(heading: str) -> tuple[str, str] | None:
    """From `('Close', 'AAPL')`, `AAPL.Close` or `Adj Close_AAPL`."""
    cuts: Sequence[tuple[str, str]]
    if match := re.fullmatch(r"\('(.*)', '(.*)'\)", heading):
        cuts = [(match[1], match[2])]
    else:
        cuts = [(heading[: cut.start()], heading[cut.end() :]) for cut in re.finditer(r"[._ ]", heading)]
    readings = [(field, name) for cut in cuts for field, name in (cut, cut[::-1]) if locate(FIELDS, [field])]
    if not readings:
        return None
    # Tickers are in capitals, which tells Lowe's from the day's low.
    field, name = max(readings, key=lambda reading: (reading[1].isupper(), len(reading[0])))
    is_unused_field = bare(name) in ("open", "capitalgains") and not name.isupper()
    return None if is_unused_field else (next(iter(locate(FIELDS, [field]))), name)


def _may_be_ticker(heading: str) -> bool:
    """Short, in capitals, or with a digit or an exchange's suffix. A longer word may be a remark or a total."""
    is_symbol = re.fullmatch(r"[A-Z]{1,5}|[\w&^=.-]*(\d[\w.-]*|[-.][A-Z]{1,3})", canonical(heading)) is not None
    if heading.isupper():  # SUM, MAX and DAY are tickers.
        return not re.fullmatch(r"volume|(grand|sub)?totals?|average", bare(heading))
    return bare(heading) not in OTHER_COLUMNS and (is_symbol or heading == heading.upper())


def ticker_in_name(path: Path) -> str:
    """From `AAPL.csv`, `aapl_us_d.csv`, `HistoricalData_AAPL (1).csv` or `ticker=AAPL/part-0.parquet`."""
    if match := re.fullmatch(r"(?:ticker|symbol)=(.+)", path.parent.name, re.IGNORECASE):
        return canonical(unquote(match[1]))
    stem = re.sub(r"\s*\(\d+\)$", "", path.stem)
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
