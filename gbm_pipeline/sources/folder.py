"""A source folder's files as tidy frames. Only prices are required."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from gbm_pipeline import months
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.months import Month
from gbm_pipeline.sessions import month_ends, sessions
from gbm_pipeline.sources import reference
from gbm_pipeline.sources.companyfacts import SCHEMA, absent_companies, read_companyfacts
from gbm_pipeline.sources.macro import DAILY_GAP_DAYS, read_macro
from gbm_pipeline.sources.prices import Prices, load_prices
from gbm_pipeline.sources.source import SYNTHETIC_MARKER, Profile, find_part

SAMPLE_ROWS = 200_000
FEWEST_TO_JUDGE = 40


class SourceFolder:
    def __init__(self, path: Path, data: Data) -> None:
        self.path = path
        self.data = data

    @cached_property
    def _loaded(self) -> Prices:
        if (path := find_part(self.path, "prices")) is None:
            raise GbmError(f"{self.path} has no prices.parquet, prices.csv or prices/ folder")
        return load_prices(path, self.data, self._optional("splits", partial(reference.read_splits, data=self.data)))

    @cached_property
    def prices(self) -> pd.DataFrame:
        return self._loaded.rows

    def take_prices(self) -> pd.DataFrame:
        """Hand over the largest frame of a run, for the caller to use up. It is read again if asked for."""
        prices = self.prices
        for name in ("prices", "_loaded"):
            self.__dict__.pop(name, None)
        return prices

    @cached_property
    def splits(self) -> pd.DataFrame | None:
        """From splits.csv and the price files. None where they are unknown; empty where there were none."""
        return self._loaded.splits

    @cached_property
    def securities(self) -> pd.DataFrame | None:
        return self._optional("securities", reference.read_securities)

    @cached_property
    def membership(self) -> pd.DataFrame | None:
        return self._optional("membership", partial(reference.read_membership, data=self.data))

    @cached_property
    def aliases(self) -> pd.DataFrame | None:
        return self._optional("aliases", partial(reference.read_aliases, data=self.data))

    @cached_property
    def unfetched(self) -> pd.DataFrame | None:
        return self._optional("unfetched", reference.read_unfetched)

    @cached_property
    def macro(self) -> pd.DataFrame | None:
        return self._optional("macro", partial(read_macro, data=self.data))

    def facts(self) -> pa.Table:
        path = find_part(self.path, "companyfacts")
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
        self._check_trading_days(first, last)
        if newest < month_ends(last, last, self.data.exchange)[0]:
            last = months.shift(last, -1)
        if min(last, months.newest_finished()) < first:
            raise GbmError(f"too little history: the prices in {self.path} cover no finished month")
        facts, notes = find_part(self.path, "companyfacts"), list(self._loaded.notes)
        if facts and not self._ciks():
            facts = None
            notes.append("The companyfacts are not used: no securities.csv with a cik column links them to tickers.")
        if facts and (absent := absent_companies(facts, self._ciks())):
            notes.append(f"No companyfacts for {len(absent):,} of the {len(self._ciks()):,} CIKs in securities.")
        _ = self.aliases, self.unfetched  # Read for their errors.
        has = {
            "volume": "volume" in prices and (prices["volume"] > 0).any(),
            "high and low": "high" in prices and "low" in prices,
            "splits": self.splits is not None,
            "filings": facts is not None,
            "sectors": securities is not None and securities["sector"].notna().any(),
            "membership": self.membership is not None,
            **{f"macro:{series}": True for series in ([] if self.macro is None else self.macro["series"].unique())},
        }
        synthetic = (self.path / SYNTHETIC_MARKER).exists()
        return Profile(first, last, sorted(name for name in has if has[name]), synthetic, self.quotes(), notes)

    def quotes(self) -> dict[str, tuple[str, float]]:
        ticker, day, close = (
            self.prices["ticker"].array,
            self.prices["date"].to_numpy(),
            self.prices["close"].to_numpy(),
        )
        edges = np.searchsorted(ticker.codes, np.arange(len(ticker.categories) + 1, dtype=ticker.codes.dtype))
        quotes = {}
        for name, (start, stop) in zip(ticker.categories, pairwise(edges), strict=True):
            for row in start + np.flatnonzero(np.isfinite(close[start:stop]) & (close[start:stop] > 0))[-1:]:
                quotes[name] = (str(day[row])[:10], float(close[row]))
        return quotes

    def _check_trading_days(self, first: Month, last: Month) -> None:
        """Weekly bars, or dates a day early, would give numbers that look right."""
        sample = self.prices["date"].to_numpy()[:SAMPLE_ROWS].astype("datetime64[D]")
        if len(sample) < FEWEST_TO_JUDGE:
            return
        if np.median(np.diff(sample).astype(int)) > DAILY_GAP_DAYS:
            raise GbmError(f"the prices in {self.path} are not daily; export one row for each trading day")
        # Day 0 was a Thursday.
        seen, usual = (
            np.bincount((days.view(np.int64) + 3) % 7, minlength=7) / len(days)
            for days in (sample, sessions(first, last, self.data.exchange))
        )
        if (seen - usual).max() > 0.1 and (usual - seen).max() > 0.1:
            raise GbmError(
                f"the dates in {self.path} fall on the wrong weekdays for {self.data.exchange}, as after a change of "
                "time zone; write each price's trading day, or set data.exchange"
            )

    def _ciks(self) -> set[int]:
        return set() if self.securities is None else set(self.securities["cik"].dropna().astype(int))

    def _optional(self, part: str, read: Callable[[Path], pd.DataFrame]) -> pd.DataFrame | None:
        path = find_part(self.path, part)
        return read(path) if path else None
