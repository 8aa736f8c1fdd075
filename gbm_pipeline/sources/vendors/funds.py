"""A fund's holdings file, or a folder of them by date, as an index's weights and members."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

import pandas as pd

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.parts import is_table
from gbm_pipeline.sources.reference import read_membership
from gbm_pipeline.sources.tables.cells import MISSING
from gbm_pipeline.sources.tables.delimited import DelimitedFile
from gbm_pipeline.sources.tables.headings import bare, locate
from gbm_pipeline.sources.tables.tabular import (
    TableFile,
    dates,
    find_columns,
    numbers,
    open_table,
    read_columns,
    refuse_blanks,
    refuse_conflicts,
    tickers,
)

HEADINGS = {
    "ticker": ("ticker", "issuer_ticker", "holding_ticker"),
    "date": ("date", "as_of", "holdings_date"),
    "weight": ("weight", "weighting", "of_funds", "of_fund", "of_net_assets", "index_weight"),
    "market_value": ("market_value",),
    "asset_class": ("asset_class", "security_type"),
    "name": ("name",),
}
STOCK = r"(?i)\s*(equit|(common |preferred )?stock|common|reit|adr|deposit[ao]ry)"
CASH_TICKER = r"(?i)\W*cash[_ ].*|\$.*"
CASH_NAME = r"(?i)\s*(us dollars?|([a-z]{3} )?cash( (collateral|&|and) .*)?)\s*"
AS_OF = re.compile(r"as (?:of|at)\W*(.*\d)", re.IGNORECASE)
DAY_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?!\d)")
MAX_FILES = 20_000


def fund_columns(path: Path) -> set[str]:
    """Which of `HEADINGS` a file has. A folder's files may have any."""
    return set(HEADINGS) if path.is_dir() else set(_open(path)[1])


def read_fund_holdings(path: Path, data: Data | None) -> pd.DataFrame:
    """Columns: date, ticker, weight, for the stocks alone. The weight is missing where a file gives none."""
    files = sorted(filter(is_table, path.rglob("*"))) if path.is_dir() else [path]
    if not 0 < len(files) <= MAX_FILES:
        raise GbmError(f"{path} holds {len(files):,} tables; give from 1 to {MAX_FILES:,} holdings files, one a date")
    frames = [_read_one(file, data) for file in files]
    sizes = pd.concat([frame.groupby("date").size() for frame in frames]).groupby(level=0).min()
    held = refuse_conflicts(pd.concat(frames), ["ticker", "date"], path)
    if len(mixed := sizes[held.groupby("date").size() != sizes]):
        raise GbmError(f"{path} holds two different files for {mixed.index[0]:%Y-%m-%d}; keep one")
    return held.sort_values(["date", "ticker"], ignore_index=True)


def _open(path: Path) -> tuple[TableFile, dict[str, int]]:
    file = open_table(path, [name for spellings in HEADINGS.values() for name in spellings])
    best = {column: next(iter(locate(spellings, file.headings)), None) for column, spellings in HEADINGS.items()}
    return file, {column: find_columns(file, [name])[name] for column, name in best.items() if name}


def _read_one(path: Path, data: Data | None) -> pd.DataFrame:
    file, found = _open(path)
    if "ticker" not in found:
        find_columns(file, ["ticker"])  # It puts the error in words.
    table = _stocks(read_columns(file, found, data, short_rows=True))
    if table.empty:
        raise GbmError(f"{path} lists no stock, as after a failed download; fetch it again or remove it")
    days = table["date"] if "date" in table else pd.Series(_written_day(file), table.index, name="date")
    days.attrs = table.attrs
    frame = pd.DataFrame({"date": dates(days, path), "ticker": tickers(table["ticker"], path).astype(str)})
    refuse_blanks(frame, "date", "ticker", path)
    # Published weights are rounded, the smallest to nothing, so market values come first.
    if size := next((name for name in ("market_value", "weight") if name in table), None):
        frame[size] = numbers(table[size].astype(str).str.replace(r"\s*%\s*$", "", regex=True), path)
        refuse_blanks(frame, size, "ticker", path)
    frame["weight"] = frame[size] if size else float("nan")
    # A fund may hold one stock in several lines.
    return frame.drop_duplicates().groupby(["date", "ticker"], as_index=False)["weight"].sum(min_count=1)


def _stocks(table: pd.DataFrame) -> pd.DataFrame:
    """Without cash, futures, unlisted holdings and the small print. CASH and USD are stocks' tickers too."""
    text = table.astype(str)
    ticker, others = text["ticker"].str.strip(), text.drop(columns="ticker")
    is_small_print = ticker.str.contains(r"\S+ \S+ \S+ ") | (others.isna().all(axis=1) & ticker.str.contains(" "))
    is_stock = ticker.str.contains(r"\w") & ~ticker.str.fullmatch(CASH_TICKER) & ~is_small_print
    if "asset_class" in text:
        is_unstated = text["asset_class"].fillna("").str.strip().str.lower().isin(MISSING)
        is_stock &= text["asset_class"].str.match(STOCK) | (is_unstated & others.notna().any(axis=1))
    if "name" in text:
        is_stock &= ~text["name"].str.fullmatch(CASH_NAME)
    return table[is_stock]


def _written_day(file: TableFile) -> str:
    """From a title such as `Fund Holdings as of,"Dec 31, 2014"`, or else from the file's name."""
    titles = file.head[: file.header_row] if isinstance(file, DelimitedFile) else []
    for cells in titles:
        if (match := AS_OF.search(" ".join(cells))) and bare(cells[0]).startswith(("fundholdings", "holdings", "as")):
            return match[1]
    if match := DAY_IN_NAME.search(file.path.name):
        return "-".join(match.groups())
    raise GbmError(
        f"{file.path} has no column 'date'; add one, or keep the day in the file's name, as in holdings_2024-12-31.csv"
    )


def spelled_as_in(known: Collection[str], ticker: pd.Series) -> pd.Series:
    """Funds write BRK-B as BRKB. A ticker that the source has is left alone."""
    classes = [name for name in known if re.fullmatch(r".+-[A-Z]", name)]
    return ticker.replace({joined: name for name in classes if (joined := name.replace("-", "")) not in known})


def read_members(path: Path, data: Data | None, priced: Callable[[], pd.Index]) -> pd.DataFrame:
    """Spells in the index, from a table of them or from lists of holdings."""
    spans = ["ticker", "start_date", "end_date"]
    has_spans = path.is_file() and locate(spans[1:], open_table(path, spans).headings)
    if has_spans or fund_columns(path).isdisjoint(["date", "weight", "market_value"]):
        return read_membership(path, data)
    held = read_fund_holdings(path, data)
    return _spells(held.assign(ticker=spelled_as_in(priced(), held["ticker"])))


def _spells(held: pd.DataFrame) -> pd.DataFrame:
    """As rows of `membership`: a name is in from the first list that has it, and out from the next that does not."""
    days = pd.Series(held["date"].unique()).sort_values(ignore_index=True)
    rows = held.assign(number=days.searchsorted(held["date"])).drop_duplicates(["ticker", "number"])
    rows = rows.sort_values(["ticker", "number"])
    found = rows.groupby((rows.groupby("ticker")["number"].diff() != 1).cumsum()).agg(
        ticker=("ticker", "first"), start_date=("date", "first"), last=("number", "last")
    )
    return found.assign(end_date=days.reindex(found.pop("last") + 1).to_numpy()).reset_index(drop=True)
