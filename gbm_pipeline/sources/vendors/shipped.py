"""The tables that come with a vendor's prices and say what each security was called, and when it split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from gbm_pipeline.config.data import Data
from gbm_pipeline.sources.identities import Identities
from gbm_pipeline.sources.vendors import crsp, sharadar

NAMING = {"crsp_names", "sharadar_tickers", "sharadar_actions"}


@dataclass(frozen=True)
class Shipped:
    files: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    """By the kinds of `vendor_files.MARKS`."""
    data: Data = field(default_factory=Data)

    @property
    def names_securities(self) -> bool:
        return bool(NAMING & set(self.files))

    def tickers(self, keys: pd.Index, are_ids: bool) -> pd.DataFrame | None:
        """Columns: key (what the prices file it under), id, ticker, share_class, and start, if it is not the first."""
        if are_ids:
            names = [crsp.read_names(path, self.data) for path in self.files.get("crsp_names", ())]
            return pd.concat(names) if names else None
        if self._listed is None and self.splits is None:
            return None
        return sharadar.tickers_over_time(self._listed, self._actions[1], keys)

    @property
    def splits(self) -> pd.DataFrame | None:
        """Under the vendor's tickers."""
        return self._actions[0]

    def securities(self, identities: Identities) -> pd.DataFrame | None:
        if self._listed is None:
            return None
        named = self._listed.assign(ticker=identities.names_of(self._listed["ticker"]))
        return named.dropna(subset="ticker")[["ticker", "cik", "sector", "name"]]

    def membership(self, identities: Identities) -> pd.DataFrame | None:
        if "sharadar_sp500" not in self.files:
            return None
        spells = sharadar.read_index(self.files["sharadar_sp500"], self.data)
        # A member without prices must not pass for the company that once had its ticker.
        unpriced = spells["ticker"].mask(spells["ticker"].isin(identities.by_id.values()), spells["ticker"] + "-0")
        return spells.assign(ticker=identities.names_of(spells["ticker"]).fillna(unpriced))

    @cached_property
    def _listed(self) -> pd.DataFrame | None:
        paths = self.files.get("sharadar_tickers")
        return sharadar.read_tickers(paths) if paths else None

    @cached_property
    def _actions(self) -> tuple[pd.DataFrame, pd.DataFrame] | tuple[None, None]:
        paths = self.files.get("sharadar_actions")
        return sharadar.read_actions(paths, self.data) if paths else (None, None)
