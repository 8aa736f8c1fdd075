"""One price file, in whichever layout, to rows of ticker, date and values.

- A long table has a row for each ticker and day. Parquet may be partitioned, as in
  `prices.parquet/ticker=AAPL/part-0.parquet`.
- A file for one ticker may take it from its name, such as `AAPL.csv`, `aapl_us_d.csv` or `HistoricalData_AAPL.csv`.
- A file for one day has a ticker column, and its date in a column or in its name, such as `NYSE_20240131.csv`.
- A wide table has a date column, and then a column of closes for each ticker. With several fields it has yfinance's two
  or three header rows, or headings such as `Close_AAPL` and `AAPL.Close`.
"""

import re
from collections.abc import Sequence
from pathlib import Path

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
)
from gbm_pipeline.sources.vendors import crsp
from gbm_pipeline.sources.vendors.long_prices import FIELDS, read_long

CLOSES = {"close", "adj_close"}
UNNAMED = ("", "index", "unnamed0")
TICKERS_IN_WIDE = 0.6
OTHER_COLUMNS = ("total", "sum", "mean", "avg", "min", "max", "count", "year", "month", "week", "day", "note", "notes")
POLYGON = {"t": "timestamp", "c": "close", "h": "high", "l": "low", "v": "volume", "o": "open"}
HEADER_WORDS = ("ticker", "permanent_id", "date", "total_return", *FIELDS)


def read_price_file(path: Path, data: Data | None) -> pd.DataFrame | None:
    """Columns: ticker, date and the fields that the file has, in the file's order. None for an empty file.

    `attrs["skipped"]` names the columns of a wide file that were not taken for tickers.
    """
    file = open_table(path, HEADER_WORDS)
    if isinstance(file, DelimitedFile):
        _join_header_rows(file)
    if file.is_empty or not file.headings:
        return None
    _name_date_column(file)
    found = locate(["ticker", "open", *FIELDS], file.headings)
    if "traded_close" in found and "close" not in found:
        file.headings[found.pop("traded_close")[0]] = "close"
        frame = read_long(file, data)
        return frame.assign(traded_close=frame["close"])
    has_owner = {"ticker", "symbol"} & set(map(bare, file.headings)) or locate(["permanent_id"], file.headings)
    is_of_returns = len(file.headings) <= 3 and locate(["total_return"], file.headings)
    if CLOSES & set(found) or has_owner or is_of_returns or crsp.price_column(file.headings) is not None:
        return read_long(file, data)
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
