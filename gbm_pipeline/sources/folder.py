"""A source folder's files as tidy frames. Only prices are required."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gbm_pipeline.common import closes, months
from gbm_pipeline.common.sessions import month_ends, require_calendar
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError, some
from gbm_pipeline.sources import reference
from gbm_pipeline.sources.currency import currency_notes, to_whole_units
from gbm_pipeline.sources.delistings import read_delistings, unbooked, when_known
from gbm_pipeline.sources.identities import Identities
from gbm_pipeline.sources.naming import Naming
from gbm_pipeline.sources.parts import SYNTHETIC_MARKER, files_of, find_part, is_table, passed_over, vendors_files
from gbm_pipeline.sources.trading_days import SAMPLE_ROWS, check_trading_days
from gbm_pipeline.sources.vendors.adjustments import is_possible
from gbm_pipeline.sources.vendors.companyfacts import SCHEMA, absent_companies, read_companyfacts
from gbm_pipeline.sources.vendors.figures import Figures, check_units, read_figures
from gbm_pipeline.sources.vendors.funds import read_members
from gbm_pipeline.sources.vendors.macro import read_macro
from gbm_pipeline.sources.vendors.price_files import has_permanent_ids
from gbm_pipeline.sources.vendors.price_rows import rows_by_ticker
from gbm_pipeline.sources.vendors.prices import Prices, load_prices
from gbm_pipeline.sources.vendors.quotes import QUOTE_DAYS, doubt_about_quote
from gbm_pipeline.sources.vendors.shipped import Shipped
from gbm_pipeline.store.profile import Profile


class SourceFolder:
    def __init__(self, path: Path, data: Data) -> None:
        self.path = path
        self.data = data

    @cached_property
    def _loaded(self) -> Prices:
        if not (paths := files_of(self.path, "prices")):
            unread = f", and {some(unread_files)} cannot be read" if (unread_files := passed_over(self.path)) else ""
            raise GbmError(
                f"{self.path} has no prices.parquet, prices.csv or prices/ folder, nor a vendor's price file{unread}"
            )
        splits = self._optional("splits", partial(reference.read_splits, data=self.data))
        loaded = load_prices(paths, self.data, splits, self._shipped)
        to_whole_units(loaded.rows, self.data)
        return loaded

    @cached_property
    def _shipped(self) -> Shipped:
        return Shipped(vendors_files(self.path), self.data)

    @cached_property
    def prices(self) -> pd.DataFrame:
        return self._loaded.rows

    def take_prices(self) -> pd.DataFrame:
        """Hand over the largest frame of a run, for the caller to use up. It is read again if asked for."""
        prices, _ = self.prices, (self.splits, self.identities, self.tickers, self.delistings)
        for name in ("prices", "_loaded"):
            self.__dict__.pop(name, None)
        return prices

    @cached_property
    def splits(self) -> pd.DataFrame | None:
        """From splits.csv and the price files. None where they are unknown; empty where there were none."""
        return self._loaded.splits

    @cached_property
    def identities(self) -> Identities:
        """Turns a vendor's ids, and each day's tickers, into the names that the prices go by."""
        has_ids = self._shipped.names_securities or has_permanent_ids(files_of(self.path, "prices"))
        return self._loaded.identities if has_ids else Identities()

    @cached_property
    def delistings(self) -> pd.DataFrame | None:
        """Columns: ticker, date (from which it is known), delisting_return."""
        return when_known(pd.concat(self._listed_delistings), self.prices) if self._listed_delistings else None

    @cached_property
    def _listed_delistings(self) -> list[pd.DataFrame]:
        tables = [read_delistings(path, self.data, self.identities) for path in files_of(self.path, "delistings")]
        return tables + ([] if self._loaded.delistings is None else [self._loaded.delistings])

    @cached_property
    def tickers(self) -> pd.Index:
        return self.prices["ticker"].cat.categories

    @cached_property
    def figures(self) -> Figures | None:
        """A fundamentals table. Where there is one, the companyfacts are not used."""
        if not (paths := files_of(self.path, "fundamentals")):
            return None
        if len(paths) > 1:
            raise GbmError(f"{self.path} holds both {paths[0].name} and {paths[1].name}; keep one")
        naming = Naming(self.tickers, self.identities, self.securities, self.aliases)
        return read_figures(paths[0], self.data, naming, self.splits)

    @cached_property
    def securities(self) -> pd.DataFrame | None:
        if (listed := self._optional("securities", reference.read_securities)) is None:
            return self._shipped.securities(self.identities)
        return self._named(listed, None)

    @cached_property
    def sectors(self) -> pd.DataFrame | None:
        """Dated ones. Where there are any, those in `securities` are not used."""
        return self._named(self._optional("sectors", partial(reference.read_sectors, data=self.data)), "date")

    @cached_property
    def membership(self) -> pd.DataFrame | None:
        read = partial(read_members, data=self.data, priced=lambda: self.tickers.union(self.identities.all_tickers()))
        if (listed := self._optional("membership", read)) is None:
            return self._shipped.membership(self.identities)
        return self._named(listed, "start_date")

    @cached_property
    def aliases(self) -> pd.DataFrame | None:
        return self._named(self._optional("aliases", partial(reference.read_aliases, data=self.data)), "until")

    @cached_property
    def unfetched(self) -> pd.DataFrame | None:
        return self._optional("unfetched", reference.read_unfetched)

    @cached_property
    def macro(self) -> pd.DataFrame | None:
        return self._optional("macro", partial(read_macro, data=self.data))

    def facts(self) -> pa.Table:
        path = None if self.figures else find_part(self.path, "companyfacts")
        return read_companyfacts(path, self._ciks()) if path and self._ciks() else SCHEMA.empty_table()

    def profile(self) -> Profile:
        prices, securities = self.prices, self.securities
        day = prices["date"].to_numpy()
        priced = (prices["adj_close"].to_numpy() > 0) & (day <= np.datetime64(months.today()))
        if not priced.any():
            raise GbmError(f"{self.path} holds no price above zero up to today; check its dates and closes")
        oldest, newest = (
            pd.Timestamp(end(day, where=priced, initial=day[priced.argmax()])) for end in (np.min, np.max)
        )
        first, last = months.of(oldest), months.of(newest)
        require_calendar(first, min(last, months.newest_finished()), self.data.exchange)
        check_trading_days(day[:SAMPLE_ROWS][priced[:SAMPLE_ROWS]], self.data.exchange, self.path)
        last_day, notes = month_ends(last, last, self.data.exchange)[0], list(self._loaded.notes)
        is_intraday = newest == last_day and closes.is_in_last_session(self._prices_saved(), last, self.data.exchange)
        if is_intraday:
            notes.append(f"The prices were saved before the close of {last_day}, so {last} waits for a later export.")
        if newest < last_day or is_intraday:
            last = months.shift(last, -1)
        if min(last, months.newest_finished()) < first:
            raise GbmError(f"too little history: the prices in {self.path} cover no finished month")
        facts = find_part(self.path, "companyfacts")
        notes += currency_notes(prices, self.data, self.path)
        if self.figures:
            check_units(self.figures, prices)
            notes += self.figures.notes
            notes += ["The companyfacts are not used, as there is a fundamentals table."] if facts else []
            facts = None
        elif table := find_part(self.path, "fundamentals"):
            notes.append(f"{table.name} is not read as fundamentals, since it has no column period_end.")
        if facts and not self._ciks():
            facts = None
            notes.append("The companyfacts are not used: no securities.csv with a cik column links them to tickers.")
        if facts and (absent := absent_companies(facts, self._ciks())):
            notes.append(f"No companyfacts for {len(absent):,} of the {len(self._ciks()):,} CIKs in securities.")
        if unread := passed_over(self.path):
            notes.append(f"Not read, for their name or format: {some(unread)}.")
        notes += self._sector_gaps(first)
        notes += [] if self.delistings is None else unbooked(pd.concat(self._listed_delistings), self.delistings)
        _ = self.aliases, self.unfetched  # Read for their errors.
        has = {
            "volume": "volume" in prices and (prices["volume"] > 0).any(),
            "high and low": "high" in prices and "low" in prices,
            "splits": self.splits is not None,
            "traded closes": "traded_close" in prices,
            "permanent ids": bool(self.identities.by_id),
            "delisting returns": self.delistings is not None,
            "market caps": "market_cap" in prices and (prices["market_cap"] > 0).any(),
            "filings": bool(facts or self.figures),
            "fundamentals table": bool(self.figures),
            "sectors": self.sectors is not None or (securities is not None and securities["sector"].notna().any()),
            "dated sectors": self.sectors is not None,
            "membership": self.membership is not None,
            **{f"macro:{series}": True for series in ([] if self.macro is None else self.macro["series"].unique())},
        }
        synthetic = (self.path / SYNTHETIC_MARKER).exists()
        quotes, doubts = self.quotes()
        is_ahead = day.max() > np.datetime64(months.today()) or self._loaded.has_later_splits
        read_on = str(months.today()) if is_ahead else None
        provides = sorted(name for name in has if has[name])
        return Profile(first, last, provides, synthetic, quotes, notes, doubts, read_on, **self._for_accounts(last))

    def _for_accounts(self, last: months.Month) -> dict[str, Any]:
        recent: dict[str, dict[str, float]] = {}
        for split in () if self.splits is None else self.splits[self.splits["date"] >= last].itertuples():
            recent.setdefault(split.ticker, {})[f"{split.date:%Y-%m-%d}"] = split.ratio
        aliases = () if self.aliases is None else self.aliases.itertuples()
        renames = [(alias.ticker, alias.former_ticker, f"{alias.until:%Y-%m-%d}") for alias in aliases]
        tickers = {"newest_tickers": self.identities.newest_tickers(), "spells": self.identities.notable_spells()}
        return {"recent_splits": recent, "renames": renames, **tickers}

    def quotes(self) -> tuple[dict[str, tuple[str, float]], dict[str, str]]:
        """Each ticker's newest date and close, and the doubts about those that fail their check."""
        day = self.prices["date"].to_numpy()
        close, adjusted = (self.prices[name].to_numpy() for name in ("close", "adj_close"))
        traded = self.prices.get("traded_close", self.prices["close"]).to_numpy()
        volume = self.prices["volume"].to_numpy() if "volume" in self.prices else np.broadcast_to(np.nan, len(day))
        splits_of = {} if self.splits is None else dict(list(self.splits.groupby("ticker")))
        today, quotes, doubts = np.datetime64(months.today()), {}, {}
        for name, own in rows_by_ticker(self.prices):
            is_quoted = is_possible(close[own], adjusted[own]) & (traded[own] > 0) & (day[own] <= today)
            if not len(rows := own.start + np.flatnonzero(is_quoted)[-QUOTE_DAYS:]):
                continue
            ratios = np.ones(len(rows) + 1)
            if name in splits_of:
                np.multiply.at(ratios, np.searchsorted(day[rows], splits_of[name]["date"]), splits_of[name]["ratio"])
            # An adjusted close allows for a split since its day already, and an as-traded one does not.
            since = ratios[-1] if "traded_close" in self.prices else 1
            quotes[name] = (str(day[rows[-1]])[:10], float(traded[rows[-1]] / since))
            if doubt := doubt_about_quote(day[rows], traded[rows], adjusted[rows], volume[rows], ratios[:-1]):
                doubts[name] = doubt
        return quotes, doubts

    def _prices_saved(self) -> datetime:
        paths = files_of(self.path, "prices")
        files = [file for path in paths for file in (filter(is_table, path.rglob("*")) if path.is_dir() else [path])]
        return datetime.fromtimestamp(max((file.stat().st_mtime for file in files), default=0), UTC)

    def _sector_gaps(self, first: months.Month) -> list[str]:
        if self.sectors is None:
            return []
        gaps, start = [], self.sectors["date"].min()
        if months.of(start) > first:
            gaps.append(f"The dated sectors begin on {start:%Y-%m-%d}, so no name has a sector before then.")
        named = reference.under_price_tickers(self.sectors, self.aliases)["ticker"]
        if absent := list(self.prices["ticker"].cat.categories.difference(named)):
            gaps.append(f"These names have no dated sector, and so have none: {some(absent)}.")
        return gaps

    def _named(self, table: pd.DataFrame | None, day: str | None) -> pd.DataFrame | None:
        """With the tickers that were in use on each row's `day`, or else today, turned into the prices' names."""
        if table is None or not self.identities.by_id:
            return table
        days = table[day] if day else pd.Series(pd.Timestamp(months.today()), table.index)
        return table.assign(ticker=self.identities.names_on(table["ticker"], days))

    def _ciks(self) -> set[int]:
        return set() if self.securities is None else set(self.securities["cik"].dropna().astype(int))

    def _optional(self, part: str, read: Callable[[Path], pd.DataFrame | None]) -> pd.DataFrame | None:
        path = find_part(self.path, part)
        return read(path) if path else None
