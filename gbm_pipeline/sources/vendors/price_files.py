"""Reads a source's price files one by one, and gathers what each says besides its prices."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.parts import is_table
from gbm_pipeline.sources.reference import checked_splits
from gbm_pipeline.sources.tables import packed
from gbm_pipeline.sources.tables.headings import locate
from gbm_pipeline.sources.tables.tabular import MAX_FILE_BYTES, open_table, refuse_blanks
from gbm_pipeline.sources.vendor_files import without_unpacked
from gbm_pipeline.sources.vendors import eodhd, returns
from gbm_pipeline.sources.vendors.adjustments import close_before_dividends, splits_from_traded_closes
from gbm_pipeline.sources.vendors.price_ids import take_spells
from gbm_pipeline.sources.vendors.price_layouts import HEADER_WORDS, read_price_file
from gbm_pipeline.sources.vendors.price_rows import in_order

MAX_FILES = 200_000
YEARS = (1900, 2099)


class PriceFiles:
    """Until the securities are named, a `ticker` here is the permanent id if the files have one."""

    BY_TICKER = (
        *("no_adjusted", "no_splits", "as_traded", "no_close", "yfinance", "no_volume", "spread"),
        *("returns", "only_returns"),
    )

    def __init__(self, paths: Sequence[Path], data: Data | None) -> None:
        self.paths, self.data = paths, data
        self.noted: dict[str, set[str]] = defaultdict(set)
        """For each thing that had to be assumed, the files, or under `BY_TICKER` the tickers, that it concerns."""
        self.of: dict[str, list[Path]] = defaultdict(list)
        self.frames: list[dict[str, Any]] = []
        self.splits: list[pd.DataFrame] = []
        self.spells: list[pd.DataFrame] = []
        self.delistings: list[pd.DataFrame] = []
        self.all_list_splits = self.all_as_traded = True

    def read(self, derive_splits: bool) -> None:
        for file in _tables(self.paths, self.noted["unread"]):
            self._add(file, derive_splits)
        if not self.frames:
            raise GbmError(f"{self.paths[0]} holds no price, as after a failed download; fetch or export it again")
        if 0 < len(self.spells) < len(self.frames):
            raise GbmError(f"only some price files in {self.paths[0].parent} have permanent ids; give all one or none")
        noted, frames = self.noted, self.frames
        if any("volume" in frame for frame in frames):
            noted["no_volume"] = {name for f in frames if "volume" not in f for name in f["ticker"].categories}
        if mixed := noted["returns"] & (noted["no_adjusted"] | noted["no_close"] | noted["adjusted"]):
            raise GbmError(f"only some price files of {min(mixed)} have usable returns; give all the same columns")
        if not self.all_as_traded or noted["adjusted"]:
            noted["spread"] = {name for name, files in self.of.items() if len(files) > 1} - noted["returns"]

    def _add(self, file: Path, derive_splits: bool) -> None:
        frame = read_price_file(file, self.data)
        if frame is None or not any(_has(frame, name) for name in ("close", "adj_close", "total_return")):
            self.noted["empty"].add(file.name)
            return
        self.noted["skipped"].update(frame.attrs.get("skipped", ()))
        is_eodhd = frame.attrs.get("eodhd", False)
        as_traded = frame.attrs.get("as_traded", is_eodhd)
        names = self._drop_unused_tickers(frame, file)
        for name in names:
            self.of[name].append(file)
        _check_dates(frame, file)
        if "delisting_return" in frame:
            self.delistings.append(_take_delistings(frame))
        frame = in_order(frame, dict.fromkeys(names, (file,)))
        if "symbol" in frame:
            self.spells.append(take_spells(frame))
        if not self._has_returns(frame, names, file):
            self._complete_closes(frame, names, as_traded)
        self.all_as_traded &= as_traded
        self.all_list_splits &= self._take_splits(frame, file, derive_splits, is_eodhd)
        self.frames.append({name: frame[name].array for name in frame if name not in ("split", "dividends")})

    def _drop_unused_tickers(self, frame: pd.DataFrame, file: Path) -> list[str]:
        named = frame["ticker"].cat.categories
        used = np.zeros(len(named), bool)
        used[frame["ticker"].array.codes] = True
        if not used.all():
            self.noted["empty"].update(f"{file.name} for {name}" for name in named[~used])
            frame["ticker"] = frame["ticker"].cat.remove_unused_categories()
        return named[used].tolist()

    def _has_returns(self, frame: pd.DataFrame, names: list[str], file: Path) -> bool:
        """Leaves a return column in `frame` only if it is to be compounded."""
        if "total_return" not in frame:
            return False
        if not _has(frame, "close"):
            returns.refuse_percents(frame["total_return"])
            self.noted["only_returns"].update(names)
            frame["close"], frame["traded_close"] = np.where(frame["total_return"].notna(), 1, np.nan), np.nan
            for name in {"volume", "high", "low", "shares_outstanding"} & set(frame):
                del frame[name]
        elif not returns.fits_the_close(frame):
            self.noted["other_returns"].add(file.name)
            del frame["total_return"]
            return False
        self.noted["returns"].update(names)
        return True

    def _complete_closes(self, frame: pd.DataFrame, names: list[str], as_traded: bool) -> None:
        if not _has(frame, "close"):
            self.noted["no_close"].update(names)
            frame["close"] = frame["adj_close"]
        elif _has(frame, "adj_close"):
            self.noted["adjusted"].update(names)
        elif "dividends" in frame and "split" in frame:
            self.noted["yfinance"].update(names)
            frame["adj_close"], frame["close"] = frame["close"], close_before_dividends(frame)
            for name in {"high", "low"} & set(frame):
                frame[name] = frame[name] * frame["close"] / frame["adj_close"]
        else:
            frame["adj_close"] = frame["close"]
            self.noted["no_adjusted"].update(names)
            if "split" not in frame and "split_level" not in frame:
                self.noted["as_traded" if as_traded else "no_splits"].update(names)

    def _take_splits(self, frame: pd.DataFrame, file: Path, derive: bool, is_eodhd: bool) -> bool:
        """Whether the file shows its splits."""
        if "split_level" in frame:  # Read once the files are joined, as a split may fall between two.
            return True
        if "split" in frame:
            events = frame.loc[frame["split"].notna() & (frame["split"] != 0) & (frame["split"] != 1)]
            found = events.rename(columns={"split": "ratio"})
        elif is_eodhd:
            found = eodhd.take_out_splits(frame)
        elif derive and _has(frame, "traded_close") and not frame["traded_close"].equals(frame["close"]):
            found = splits_from_traded_closes(frame)
        else:
            return False
        self.splits.append(checked_splits(found, file))
        return True


def has_permanent_ids(paths: Sequence[Path]) -> bool:
    """From the headings alone. What is wrong with a file is said when its prices are read."""
    with suppress(GbmError):
        for file in each_table(paths, set()):
            if any(headings := open_table(file, HEADER_WORDS).headings):
                return bool(locate(["permanent_id"], headings))
    return False


def _tables(paths: Sequence[Path], unread: set[str]) -> list[Path]:
    files, size = [], 0
    for file in each_table(paths, unread):
        files.append(file)
        if len(files) > MAX_FILES:
            raise GbmError(f"{paths[0]} holds more than the limit of {MAX_FILES:,} files; join them into fewer")
        if (size := size + (packed.known_size(file) if packed.exists(file) else 0)) > MAX_FILE_BYTES:
            raise GbmError(f"{paths[0]} is larger than the limit of {MAX_FILE_BYTES:,} bytes; leave some of it out")
    if not files:
        raise GbmError(f"{paths[0]} holds no CSV or Parquet file; add one for each ticker, named like AAPL.csv")
    return without_unpacked(files)


def each_table(paths: Sequence[Path], unread: set[str]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield from packed.tables_in(path)
            continue
        for file in path.rglob("*"):
            if file.is_dir() or any(packed.is_incidental(Path(part)) for part in file.relative_to(path).parts):
                continue
            if is_table(file):
                yield from packed.tables_in(file)
            else:
                unread.add(file.name)


def _take_delistings(frame: pd.DataFrame) -> pd.DataFrame:
    own = [name for name in ("delisting_return", "payment_date") if name in frame]
    rows = frame.loc[frame["delisting_return"].notna(), ["ticker", "date", *own]].astype({"ticker": str})
    for name in own:
        del frame[name]
    if "payment_date" in rows:
        rows["date"] = np.fmax(rows["date"], rows.pop("payment_date"))
    return rows


def _check_dates(frame: pd.DataFrame, file: Path) -> None:
    refuse_blanks(frame, "date", "ticker", file)
    days = frame["date"].to_numpy()
    for day in map(pd.Timestamp, (days.min(), days.max())):
        if not YEARS[0] < day.year <= YEARS[1]:
            raise GbmError(f"{file} has a price dated {day.date()}, which cannot be right; correct or remove it")


def _has(frame: pd.DataFrame, name: str) -> bool:
    return name in frame and not np.isnan(frame[name].to_numpy()).all()
