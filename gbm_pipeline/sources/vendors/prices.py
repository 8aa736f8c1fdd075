"""Price files to one long frame, with the splits they list and a line for each thing that had to be assumed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from gbm_pipeline.common import months
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError, some
from gbm_pipeline.sources.identities import Identities
from gbm_pipeline.sources.parts import is_incidental, is_table
from gbm_pipeline.sources.reference import checked_splits
from gbm_pipeline.sources.tables.tabular import MAX_FILE_BYTES, refuse_blanks
from gbm_pipeline.sources.vendors.adjustments import (
    adjusted_for_splits,
    close_before_dividends,
    matched_to_jumps,
    refuse_inverted,
    splits_from_traded_closes,
)
from gbm_pipeline.sources.vendors.price_layouts import VALUES, read_price_file

MAX_FILES = 200_000
YEARS = (1900, 2099)
SAME_SPLIT_WITHIN = pd.Timedelta(days=7)
NOTES = {
    "no_adjusted": "No adjusted close for {}: returns leave out dividends, unless the close includes them.",
    "no_splits": "No adjusted close or list of splits for {}: the close is taken to be adjusted for splits, and "
    "returns leave out dividends unless it includes them.",
    "no_close": "Only an adjusted close for {}: price levels and value traded are lowered by later dividends.",
    "yfinance": "The close of {} is read as yfinance's default, which includes dividends.",
    "no_volume": "No volume for {}, unlike other tickers, so they cannot pass universe.min_dollar_volume.",
    "spread": "Prices of {} come from several files, which are taken to be adjusted to the same day.",
    "empty": "No prices in {}, as after a failed download.",
    "unread": "Not read, being no CSV, Parquet or workbook: {}.",
    "skipped": "Columns of prices that were not taken for tickers: {}. Write a ticker in capitals.",
}


@dataclass(frozen=True)
class Prices:
    rows: pd.DataFrame
    """As `read_prices` gives them."""
    splits: pd.DataFrame | None
    """None unless they are known for every ticker."""
    notes: list[str]
    has_later_splits: bool
    identities: Identities = field(default_factory=Identities)


def read_prices(path: Path) -> pd.DataFrame:
    """Columns: ticker (categorical, sorted categories), date, close, adj_close, and volume, high, low if there.

    Rows are sorted by ticker and date, each pair once. Single-precision values stay so.
    """
    return load_prices(path).rows


def load_prices(path: Path, data: Data | None = None, listed_splits: pd.DataFrame | None = None) -> Prices:
    noted: dict[str, set[str]] = defaultdict(set)
    files_of: dict[str, list[Path]] = defaultdict(list)
    frames: list[dict[str, Any]] = []
    own_splits = []
    for file in _price_files(path, noted):
        frame = read_price_file(file, data)
        if frame is None or not (_has(frame, "close") or _has(frame, "adj_close")):
            noted["empty"].add(file.name)
            continue
        noted["skipped"].update(frame.attrs.get("skipped", ()))
        names = _drop_unused_tickers(frame, file, noted)
        for name in names:
            files_of[name].append(file)
        _check_dates(frame, file)
        frame = _in_order(frame, dict.fromkeys(names, (file,)))
        _complete_closes(frame, names, noted)
        if "split" in frame:
            events = frame.loc[frame["split"].notna() & (frame["split"] != 0) & (frame["split"] != 1)]
            own_splits.append(checked_splits(events.rename(columns={"split": "ratio"}), file))
        elif listed_splits is None and _has(frame, "traded_close") and not frame["traded_close"].equals(frame["close"]):
            own_splits.append(checked_splits(splits_from_traded_closes(frame), file))
        frames.append({name: frame[name].array for name in ("ticker", "date", *VALUES) if name in frame})
        del frame
    if not frames:
        raise GbmError(f"{path} holds no price, as after a failed download; fetch or export it again")
    splits = _all_splits(listed_splits, own_splits)
    # No price is adjusted yet for a split that is only announced.
    listed_count = 0 if splits is None else len(splits)
    splits = None if splits is None else splits[splits["date"] <= pd.Timestamp(months.today())]
    has_later_splits = splits is not None and len(splits) < listed_count
    all_known = listed_splits is not None or len(own_splits) == len(frames)
    if any("volume" in frame for frame in frames):
        noted["no_volume"] = {name for f in frames if "volume" not in f for name in f["ticker"].categories}
    noted["spread"] = {name for name, files in files_of.items() if len(files) > 1}
    rows = pd.DataFrame(frames[0], copy=False) if len(frames) == 1 else _in_order(_stacked(frames), files_of)
    if splits is not None:
        refuse_inverted(rows, splits)
        splits = matched_to_jumps(rows, splits)
        if noted["no_adjusted"]:
            rows["adj_close"] = adjusted_for_splits(rows, splits, noted["no_adjusted"])
    if listed_splits is not None:
        noted["no_splits"].clear()
    noted["no_adjusted"] -= noted["no_splits"]
    notes = [note.format(some(noted[kind])) for kind, note in NOTES.items() if noted[kind]]
    return Prices(rows, splits if all_known else None, notes, has_later_splits)


def _price_files(path: Path, noted: dict[str, set[str]]) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = []
    for file in path.rglob("*"):
        if file.is_dir() or any(is_incidental(Path(part)) for part in file.relative_to(path).parts):
            continue
        if not is_table(file):
            noted["unread"].add(file.name)
            continue
        files.append(file)
        if len(files) > MAX_FILES:
            raise GbmError(f"{path} holds more than the limit of {MAX_FILES:,} files; join them into fewer")
    if not files:
        raise GbmError(f"{path} holds no CSV or Parquet file; add one for each ticker, named like AAPL.csv")
    if sum(file.stat().st_size for file in files if file.exists()) > MAX_FILE_BYTES:
        raise GbmError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes; leave some of it out")
    return sorted(files)


def _drop_unused_tickers(frame: pd.DataFrame, file: Path, noted: dict[str, set[str]]) -> list[str]:
    named = frame["ticker"].cat.categories
    used = np.zeros(len(named), bool)
    used[frame["ticker"].array.codes] = True
    if not used.all():
        noted["empty"].update(f"{file.name} for {name}" for name in named[~used])
        frame["ticker"] = frame["ticker"].cat.remove_unused_categories()
    return list(named[used])


def _check_dates(frame: pd.DataFrame, file: Path) -> None:
    refuse_blanks(frame, "date", "ticker", file)
    days = frame["date"].to_numpy()
    for day in map(pd.Timestamp, (days.min(), days.max())):
        if not YEARS[0] < day.year <= YEARS[1]:
            raise GbmError(f"{file} has a price dated {day.date()}, which cannot be right; correct or remove it")


def _has(frame: pd.DataFrame, name: str) -> bool:
    return name in frame and not np.isnan(frame[name].to_numpy()).all()


def _complete_closes(frame: pd.DataFrame, names: list[str], noted: dict[str, set[str]]) -> None:
    if not _has(frame, "close"):
        noted["no_close"].update(names)
        frame["close"] = frame["adj_close"]
    elif not _has(frame, "adj_close"):
        frame["adj_close"] = frame["close"]
        if "dividends" in frame and "split" in frame:
            noted["yfinance"].update(names)
            frame["close"] = close_before_dividends(frame)
            for name in {"high", "low"} & set(frame):
                frame[name] = frame[name] * frame["close"] / frame["adj_close"]
        else:
            noted["no_adjusted"].update(names)
            noted["no_splits"].update(() if "split" in frame else names)


def _stacked(frames: list[dict[str, Any]]) -> pd.DataFrame:
    """Empties `frames` column by column, so as not to hold every price twice."""
    columns = {"ticker": union_categoricals([frame["ticker"] for frame in frames], sort_categories=True)}
    for name in ("date", *VALUES):
        if any(name in frame for frame in frames):
            columns[name] = np.concatenate(
                [f.pop(name) if name in f else np.full(len(f["ticker"]), np.nan) for f in frames]
            )
    return pd.DataFrame(columns, copy=False)


def _in_order(frame: pd.DataFrame, files_of: Mapping[str, Sequence[Path]]) -> pd.DataFrame:
    """Sorted by ticker and date, each pair once. Takes `frame` apart column by column, so as not to hold two."""
    code, day = frame["ticker"].array.codes, frame["date"].to_numpy()
    if np.all((code[1:] > code[:-1]) | ((code[1:] == code[:-1]) & (day[1:] > day[:-1]))):
        return frame
    # Small integers sort by radix, and need no wide key.
    order = np.lexsort((_day_numbers(day), code)).astype(np.min_scalar_type(len(code)))
    del code, day
    frame = pd.DataFrame({name: frame.pop(name).values[order] for name in list(frame)}, copy=False)
    del order
    code, day = frame["ticker"].array.codes, frame["date"].to_numpy()
    again = np.append(False, (code[1:] == code[:-1]) & (day[1:] == day[:-1]))
    if not again.any():
        return frame
    repeated = again | np.roll(again, -1)
    groups = frame[repeated].groupby(["ticker", "date"])
    if len(clashes := (counts := groups.nunique()).index[(counts > 1).any(axis=1)]):
        ticker, when = clashes[0]
        raise GbmError(
            f"conflicting rows for {ticker} on {when:%Y-%m-%d} in {' and '.join(map(str, files_of[ticker][:3]))}; "
            "keep one row for each ticker and day, under a ticker column if a file holds several"
        )
    frame = frame[~again].reset_index(drop=True)
    for name, values in groups.first().items():
        frame.loc[repeated[~again], name] = values.to_numpy()
    return frame


def _day_numbers(day: np.ndarray) -> np.ndarray:
    """Days since the first, in the narrowest type that holds them."""
    first, one_day = day.min(), np.timedelta64(1, "D")
    numbers = np.empty(len(day), np.min_scalar_type((day.max() - first) // one_day))
    for start in range(0, len(day), 2**20):
        numbers[start : start + 2**20] = (day[start : start + 2**20] - first) // one_day
    return numbers


def _all_splits(listed: pd.DataFrame | None, own: list[pd.DataFrame]) -> pd.DataFrame | None:
    """A split both in splits.csv and in a price file counts once, as splits.csv has it."""
    if not own:
        return listed
    found = pd.concat(own).drop_duplicates(["ticker", "date"], ignore_index=True)
    if listed is None:
        return found
    pairs = found.reset_index().merge(listed, on="ticker")
    twice = pairs.loc[(pairs["date_x"] - pairs["date_y"]).abs() <= SAME_SPLIT_WITHIN, "index"]
    return pd.concat([listed, found.drop(twice)], ignore_index=True)
