"""What books and evaluations need to know, as months-by-tickers matrices."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import monthly_matrices
from gbm_pipeline.common.months import Month
from gbm_pipeline.factors.macro import known_by_month

PANEL_COLUMNS = ("market_cap", "market_beta", "ewm_vol", "realized_vol", "vol_252d")
RETURN_COLUMNS = ("total_return", "first_day_return", "rest_return", "dollar_volume", "daily_vol", "stopped")


@dataclass(frozen=True)
class Market:
    """Row i is month `months[i]`: what was known at its close, and what was earned during it."""

    months: list[Month]
    tickers: pd.Index
    fields: dict[str, np.ndarray]
    """`PANEL_COLUMNS`, `RETURN_COLUMNS`, and `sector` as a code into `sectors` (-1 if unknown)."""
    sectors: list[str]
    macro: dict[str, np.ndarray]

    @classmethod
    def from_tables(
        cls, first: Month, last: Month, panel: pd.DataFrame, returns: pd.DataFrame | None, macro: pd.DataFrame
    ) -> Market:
        """From rows of `factor_panel`, `monthly_returns` (not needed to make weights) and `macro`."""
        names = [frame["ticker"].unique().astype(str) for frame in (panel, returns) if frame is not None]
        tickers = pd.Index(sorted(set().union(*names)), dtype=str)
        codes, sectors = panel["sector"].factorize(sort=True)
        fields = monthly_matrices(panel.assign(sector=codes), [*PANEL_COLUMNS, "sector"], first, last, tickers)
        if returns is not None:
            fields |= monthly_matrices(returns, RETURN_COLUMNS, first, last, tickers)
        return cls(months.span(first, last), tickers, fields, list(sectors), known_by_month(macro, first, last))

    def matrix(self, frame: pd.DataFrame, column: str) -> np.ndarray:
        """A column of a frame with month and ticker, laid out like the fields; NaN where there is no row."""
        return monthly_matrices(frame, [column], self.months[0], self.months[-1], self.tickers)[column]

    @cached_property
    def tie_breaks(self) -> np.ndarray:
        """A fixed, arbitrary order of the tickers, so that ties favour no letter and cause no trading."""
        return np.array([zlib.crc32(ticker.encode()) for ticker in self.tickers], np.int64)
