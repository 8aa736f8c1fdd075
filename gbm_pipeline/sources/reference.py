"""The small tables of a source folder: securities, sectors, splits, membership and aliases."""

from pathlib import Path

import pandas as pd

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.parts import INDEX_WEIGHTS
from gbm_pipeline.sources.tables.cells import MISSING, cell_error
from gbm_pipeline.sources.tables.headings import locate
from gbm_pipeline.sources.tables.tabular import (
    dates,
    numbers,
    open_table,
    read_table,
    refuse_blanks,
    refuse_conflicts,
    tickers,
)

MAX_SPLIT_RATIO = 1e6
MAX_CIK = 10**10 - 1
NEW_FOR_OLD = r"(?i)^\s*([\d.,]+)\s*(?::|/|-?\s*for\s*-?)\s*([\d.,]+)\s*$"


def read_securities(path: Path) -> pd.DataFrame:
    """Columns: ticker, cik (float, may be missing), sector, name. A ticker has one row for each of its CIKs."""
    columns = ["ticker", "cik", "sector", "name"]
    table = read_table(path, columns[:1], columns[1:], short_rows=True).reindex(columns=columns)
    cik = numbers(table["cik"].astype(str).str.replace(r"(?i)^\s*CIK", "", regex=True), path)
    if (wrong := cik.notna() & ~(cik.between(1, MAX_CIK) & (cik % 1 == 0))).any():
        raise cell_error(table["cik"], path, table["cik"][wrong].iloc[0], "is not a CIK; correct or clear it")
    sector = _text(table["sector"])
    frame = pd.DataFrame(
        {
            "ticker": _tickers(table["ticker"], path),
            "cik": cik,
            "sector": sector.groupby(sector.str.casefold()).transform(lambda spellings: spellings.mode().iloc[0]),
            "name": _text(table["name"]),
        }
    )
    refuse_conflicts(
        frame.dropna(subset="sector")[["ticker", "cik", "sector"]].astype({"cik": "Int64"}), ["ticker", "cik"], path
    )
    return frame.astype({"sector": str}).drop_duplicates(ignore_index=True)


def read_sectors(path: Path, data: Data | None = None) -> pd.DataFrame | None:
    """Columns: date, ticker, sector, oldest first. None for index weights that come without dated sectors."""
    columns, is_weights = ["ticker", "date", "sector"], path.name.lower().startswith(INDEX_WEIGHTS)
    if is_weights and not (path.is_file() and len(locate(columns, open_table(path, columns).headings)) == len(columns)):
        return None
    table = read_table(path, columns, (), data, short_rows=True)
    table = table.assign(sector=_text(table["sector"])).dropna(subset="sector")
    if table.empty:
        if is_weights:
            return None
        raise GbmError(f"{path} gives no sector; fill it in, or remove it to use the sectors in securities")
    frame = _tidy(table[["date", "ticker"]], ["ticker"], path).assign(sector=table["sector"])
    refuse_blanks(frame, "date", "ticker", path)
    frame = frame.sort_values(["date", "ticker", "sector"])
    # The oldest spelling, so that later rows change nothing about earlier months.
    frame["sector"] = frame["sector"].groupby(frame["sector"].str.casefold()).transform("first")
    return refuse_conflicts(frame, ["ticker", "date"], path)


def under_price_tickers(dated: pd.DataFrame, aliases: pd.DataFrame | None) -> pd.DataFrame:
    """Rows that bear their own date's ticker, renamed to the one that the prices use."""
    ticker = dated["ticker"]
    for until, renames in () if aliases is None else aliases.groupby("until"):
        new = ticker.map(renames.set_index("former_ticker")["ticker"])
        ticker = ticker.mask((dated["date"] < until) & new.notna(), new)
    return dated.assign(ticker=ticker)


def read_splits(path: Path, data: Data | None = None) -> pd.DataFrame:
    """Columns: ticker, date, ratio (new shares for each old one)."""
    table = read_table(path, ["ticker", "date", "ratio"], (), data)
    written = table["ratio"].astype(str)
    new, old = (written.str.replace(NEW_FOR_OLD, part, regex=True) for part in (r"\1", r"\2"))
    ratio = numbers(new, path) / numbers(old.where(written.str.match(NEW_FOR_OLD), "1"), path)
    frame = pd.DataFrame({"ticker": tickers(table["ticker"], path), "date": dates(table["date"], path), "ratio": ratio})
    return checked_splits(frame, path)


def checked_splits(frame: pd.DataFrame, path: Path) -> pd.DataFrame:
    splits = frame[["ticker", "date", "ratio"]].astype({"ticker": str, "ratio": float})
    for column in ("date", "ratio"):
        refuse_blanks(splits, column, "ticker", path)
    if len(wrong := splits[~splits["ratio"].between(1 / MAX_SPLIT_RATIO, MAX_SPLIT_RATIO)]):
        ticker, day, ratio = wrong.iloc[0]
        raise GbmError(
            f"{path}: the split of {ticker} on {day:%Y-%m-%d} has the ratio {ratio:g}; write new shares for each old "
            "one, such as 4 or 0.1"
        )
    return refuse_conflicts(splits, ["ticker", "date"], path)


def read_membership(path: Path, data: Data | None = None) -> pd.DataFrame:
    """Columns: ticker, start_date, end_date. A missing date leaves that end open."""
    table = read_table(path, ["ticker", "start_date", "end_date"], (), data, short_rows=True)
    if table.empty:
        raise GbmError(f"{path} lists no member; fill it in, or remove it to use every ticker with prices")
    frame = _tidy(table, ["ticker"], path).drop_duplicates(ignore_index=True)
    if len(backwards := frame[frame["end_date"] < frame["start_date"]]):
        ticker, start, end = backwards.iloc[0]
        raise GbmError(f"{path}: {ticker} leaves on {end.date()}, before it joins on {start.date()}; correct the dates")
    return frame


def read_aliases(path: Path, data: Data | None = None) -> pd.DataFrame:
    frame = _tidy(read_table(path, ["ticker", "former_ticker", "until"], (), data), ["ticker", "former_ticker"], path)
    refuse_blanks(frame, "until", "ticker", path)
    return refuse_conflicts(frame, ["former_ticker", "until"], path)


def read_unfetched(path: Path) -> pd.DataFrame:
    """Tickers whose prices after `since` failed to download, and so must not pass for delistings."""
    return _tidy(read_table(path, ["ticker", "since"], ()), ["ticker"], path)


def _tidy(table: pd.DataFrame, ticker_columns: list[str], path: Path) -> pd.DataFrame:
    """A table of only tickers and dates."""
    return pd.DataFrame({name: (_tickers if name in ticker_columns else dates)(table[name], path) for name in table})


def _tickers(column: pd.Series, path: Path) -> pd.Series:
    return tickers(column, path).astype(str)


def _text(column: pd.Series) -> pd.Series:
    text = column.astype(str).str.normalize("NFKC").str.replace(r"[\s\x00-\x1f\x7f-\x9f]+", " ", regex=True).str.strip()
    text = text.str.replace(r'^"([^"]*)"$', r"\1", regex=True)
    return text.mask(text.str.lower().isin(MISSING))
