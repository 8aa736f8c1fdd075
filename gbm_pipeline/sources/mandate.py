"""The files of a mandate: a benchmark's weights, and lists of tickers that may not be held or shorted."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tables.cells import DATE_TYPE, cell_error
from gbm_pipeline.sources.tables.delimited import REMARK, DelimitedFile
from gbm_pipeline.sources.tables.headings import bare, locate
from gbm_pipeline.sources.tables.tabular import (
    TableFile,
    dates,
    find_columns,
    numbers,
    open_table,
    read_columns,
    read_table,
    refuse_blanks,
    refuse_conflicts,
    tickers,
)
from gbm_pipeline.sources.vendors.funds import fund_columns, read_fund_holdings

ONE_TICKER = r"[^\s,;|#]+( \w\w EQUITY)?"
# Matched against headings without case, spaces or punctuation.
SPAN_HEADINGS = {
    "start_date": r"(date|valid|effective|restricted|restriction)?(start|from|since|added|effective)(date|on)?",
    "end_date": r"(date|valid|effective|restricted|restriction)?"
    r"(end|to|until|thru|through|removed|lifted|expiry|expires|expiration)(date|on)?",
}


def read_benchmark(path: Path, data: Data) -> pd.DataFrame:
    """Columns: date, ticker, weight. Each date's weights add up to 1, whatever unit they are written in."""
    if (columns := fund_columns(path)) & {"weight", "market_value"} and (
        "date" not in columns or "asset_class" in columns
    ):
        frame = read_fund_holdings(path, data)
        frame["in_percent"] = False
    else:
        frame = _dated_weights(path, data)
    for column in ("date", "weight"):
        refuse_blanks(frame, column, "ticker", path)
    if len(wrong := frame[(frame["weight"] < 0) | np.isinf(frame["weight"])]):
        day, ticker, weight = wrong[["date", "ticker", "weight"]].iloc[0]
        raise GbmError(
            f"{path}: {ticker} has the weight {weight:g} on {day:%Y-%m-%d}; a benchmark's weights must be finite and "
            "not negative"
        )
    units = frame.pop("in_percent").astype(float).where(frame["weight"] > 0).groupby(frame["date"]).nunique()
    if len(odd := units[units != 1]):
        problem = "are all zero" if odd.iloc[0] == 0 else "are written both with and without a % sign"
        raise GbmError(f"{path}: the weights on {odd.index[0]:%Y-%m-%d} {problem}; correct them")
    frame = refuse_conflicts(frame, ["ticker", "date"], path)
    frame["weight"] /= frame.groupby("date")["weight"].transform("sum")
    return frame.sort_values(["date", "ticker"], ignore_index=True)


def _dated_weights(path: Path, data: Data) -> pd.DataFrame:
    table = read_table(path, ["date", "ticker", "weight"], (), data)
    if table.empty:
        raise GbmError(f"{path} lists no weights; give a row for each date and ticker")
    written = table["weight"].astype(str)
    return pd.DataFrame(
        {
            "date": dates(table["date"], path),
            "ticker": tickers(table["ticker"], path).astype(str),
            "weight": numbers(written.str.replace(r"\s*%\s*$", "", regex=True), path),
            "in_percent": written.str.contains("%"),
        }
    )


def read_ticker_list(listed: tuple[str, ...] | Path, data: Data) -> pd.DataFrame:
    """Columns: ticker, start_date, end_date. Both days count, and a missing one leaves that end open."""
    if isinstance(listed, Path):
        frame = _read_list(listed, data)
    else:
        frame = pd.DataFrame({"ticker": [canonical(ticker) for ticker in listed]}, dtype=str)
        if len(wrong := frame["ticker"][~frame["ticker"].str.fullmatch(ONE_TICKER)]):
            raise GbmError(f'{wrong.iloc[0]!r} is not one ticker; write a list of tickers as ["AAPL", "MSFT"]')
    frame = frame.assign(**{name: pd.NaT for name in SPAN_HEADINGS if name not in frame})
    frame = frame[["ticker", *SPAN_HEADINGS]].astype(dict.fromkeys(SPAN_HEADINGS, DATE_TYPE))
    if len(backwards := frame[frame["end_date"] < frame["start_date"]]):
        ticker, start, end = backwards.iloc[0]
        raise GbmError(f"{listed}: {ticker} ends on {end.date()}, before it starts on {start.date()}; correct them")
    return frame.drop_duplicates(ignore_index=True)


def _read_list(path: Path, data: Data) -> pd.DataFrame:
    file = open_table(path, ["ticker", "date", *SPAN_HEADINGS])
    spans = _span_columns(file)
    if isinstance(file, DelimitedFile) and not _has_header(file, bool(spans)):
        table = pd.DataFrame({"ticker": _bare_list(file)}, dtype=str)
    else:
        found = find_columns(file, ["ticker"]) | spans
        # With the other columns, a row that names a company but no ticker is refused and not taken for a blank.
        others = {str(place): place for place in range(len(file.headings)) if place not in found.values()}
        table = read_columns(file, found | others, data, short_rows=True)
    names = tickers(table["ticker"], path).astype(str)
    if len(wrong := table["ticker"][~names.str.fullmatch(ONE_TICKER)]):
        raise cell_error(wrong, path, wrong.iloc[0], "is not one ticker; give one a line, and begin a remark with #")
    return pd.DataFrame({"ticker": names} | {name: dates(table[name], path) for name in spans if name in table})


def _span_columns(file: TableFile) -> dict[str, int]:
    """A plain `date` is the start where no other column is."""
    plain = locate(["date"], file.headings)
    found = {"start_date": plain["date"][0]} if plain else {}
    for name, pattern in SPAN_HEADINGS.items():
        places = [place for place, heading in enumerate(file.headings) if re.fullmatch(pattern, bare(heading))]
        if len(places) > 1:
            first, second = (file.headings[place] for place in places[:2])
            raise GbmError(f"{file.path} has both {first!r} and {second!r} for its {name}; remove or rename one")
        if places:
            found[name] = places[0]
    return found


def _has_header(file: DelimitedFile, has_dates: bool) -> bool:
    """TIC and CODE are tickers as well as headings, so they count as headings only beside one for dates."""
    named = [bare(file.headings[place]) for place in locate(["ticker"], file.headings).get("ticker", [])]
    return any(has_dates or heading not in ("tic", "code") for heading in named)


def _bare_list(file: DelimitedFile) -> list[str]:
    try:
        text = (file.content or file.path.read_bytes()).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise GbmError(f"{file.path} is not UTF-8 text; save it as CSV in UTF-8") from None
    lines = [line for line in text.splitlines() if not REMARK.match(line)]
    rows = [[cell for cell in row if cell.strip()] for row in csv.reader(lines, delimiter=file.separator)]
    if wide := [row for row in rows if len(row) > 1]:
        raise GbmError(
            f"{file.path} has no column 'ticker', and the row {file.separator.join(wide[0])[:60]!r} is not one ticker; "
            "give one a line, or a header such as ticker,start_date,end_date"
        )
    return [row[0] for row in rows if row]


def in_force(listed: pd.DataFrame, first: np.datetime64, last: np.datetime64 | None = None) -> list[str]:
    """The tickers of a list that are on it on the day `first`, or on any day from then to `last`."""
    if listed.empty:
        return []
    is_out = (listed["start_date"] > (first if last is None else last)) | (listed["end_date"] < first)
    return sorted(set(listed["ticker"][~is_out]))
