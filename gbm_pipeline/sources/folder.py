"""A source folder's files as tidy frames. Only prices are required."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from gbm_pipeline import months
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sessions import month_ends
from gbm_pipeline.sources import reference
from gbm_pipeline.sources.companyfacts import SCHEMA, read_companyfacts
from gbm_pipeline.sources.macro import read_macro
from gbm_pipeline.sources.prices import read_prices
from gbm_pipeline.sources.source import SYNTHETIC_MARKER, Profile, find_part


class SourceFolder:
    def __init__(self, path: Path, data: Data) -> None:
        self.path = path
        self.data = data

    @cached_property
    def prices(self) -> pd.DataFrame:
        if (path := find_part(self.path, "prices")) is None:
            raise GbmError(f"{self.path} has no prices.parquet, prices.csv or prices/ folder")
        return read_prices(path)

    def release_prices(self) -> None:
        """Free the largest frame of a run."""
        self.__dict__.pop("prices", None)

    @cached_property
    def splits(self) -> pd.DataFrame | None:
        """None where splits are unknown; empty where there were none."""
        return self._optional("splits", reference.read_splits)

    @cached_property
    def securities(self) -> pd.DataFrame | None:
        return self._optional("securities", reference.read_securities)

    @cached_property
    def membership(self) -> pd.DataFrame | None:
        return self._optional("membership", reference.read_membership)

    @cached_property
    def aliases(self) -> pd.DataFrame | None:
        return self._optional("aliases", reference.read_aliases)

    @cached_property
    def unfetched(self) -> pd.DataFrame | None:
        return self._optional("unfetched", reference.read_unfetched)

    @cached_property
    def macro(self) -> pd.DataFrame | None:
        return self._optional("macro", lambda path: read_macro(path, self.data.macro_lags))

    def facts(self) -> pa.Table:
        path = find_part(self.path, "companyfacts")
        return read_companyfacts(path, self._ciks()) if path else SCHEMA.empty_table()

    def profile(self) -> Profile:
        prices, securities = self.prices, self.securities
        priced = prices["date"][(prices["adj_close"] > 0) & (prices["date"] <= pd.Timestamp(months.today()))]
        if priced.empty:
            raise GbmError(f"{self.path} holds no price")
        first, last = months.of(priced.min()), months.of(priced.max())
        if priced.max() < month_ends(last, last, self.data.exchange)[0]:
            last = months.shift(last, -1)
        if min(last, months.newest_finished()) < first:
            raise GbmError(f"too little history: the prices in {self.path} cover no finished month")
        has_facts = find_part(self.path, "companyfacts") is not None
        if has_facts and not self._ciks():
            raise GbmError(f"{self.path} has companyfacts, but no securities.csv with a cik column to match them by")
        _ = self.aliases, self.unfetched  # Read for their errors.
        has = {
            "volume": "volume" in prices and (prices["volume"] > 0).any(),
            "high and low": "high" in prices and "low" in prices,
            "splits": self.splits is not None,
            "filings": has_facts,
            "sectors": securities is not None and securities["sector"].notna().any(),
            "membership": self.membership is not None,
            **{f"macro:{series}": True for series in ([] if self.macro is None else self.macro["series"].unique())},
        }
        synthetic = (self.path / SYNTHETIC_MARKER).exists()
        return Profile(first, last, sorted(name for name in has if has[name]), synthetic, self.quotes())

    def quotes(self) -> dict[str, tuple[str, float]]:
        prices = self.prices
        priced = np.flatnonzero(np.isfinite(prices["close"]) & (prices["close"] > 0))
        codes = prices["ticker"].cat.codes.to_numpy()[priced]
        newest = prices.iloc[priced[np.append(codes[1:] != codes[:-1], True)]]
        days = newest["date"].dt.strftime("%Y-%m-%d")
        return dict(zip(newest["ticker"], zip(days, newest["close"], strict=True), strict=True))

    def _ciks(self) -> set[int]:
        return set() if self.securities is None else set(self.securities["cik"].dropna().astype(int))

    def _optional(self, part: str, read: Callable[[Path], pd.DataFrame]) -> pd.DataFrame | None:
        path = find_part(self.path, part)
        return read(path) if path else None
