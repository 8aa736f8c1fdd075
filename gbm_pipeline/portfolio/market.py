"""What books and evaluations need to know, as months-by-tickers matrices."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import monthly_matrices
from gbm_pipeline.common.months import Month
from gbm_pipeline.factors.macro import known_by_month
from gbm_pipeline.risk.model import RiskModel

PANEL_COLUMNS = ("market_cap", "market_beta", "ewm_vol", "realized_vol", "vol_252d")
RETURN_COLUMNS = (
    *("total_return", "first_day_return", "rest_return", "stopped"),
    *("dollar_volume", "daily_vol", "close", "priced_at_close"),
)
MANDATE_COLUMNS = ("benchmark_weight", "restricted", "no_short")


@dataclass(frozen=True)
class Market:
    """Row i is month `months[i]`: what was known at its close, and what was earned during it."""

    months: list[Month]
    tickers: pd.Index
    fields: dict[str, np.ndarray]
    """`PANEL_COLUMNS`, `RETURN_COLUMNS`, `MANDATE_COLUMNS`, and `sector` as a code into `sectors` (-1 if unknown)."""
    sectors: list[str]
    macro: dict[str, np.ndarray]
    risk_model: Callable[[Month], RiskModel]
    has_permanent_ids: bool = False
    _risk_names: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def from_tables(
        cls,
        first: Month,
        last: Month,
        panel: pd.DataFrame,
        returns: pd.DataFrame,
        macro: pd.DataFrame,
        mandate: pd.DataFrame,
        risk_model: Callable[[Month], RiskModel],
        has_permanent_ids: bool,
    ) -> Market:
        """From rows of `factor_panel`, `monthly_returns`, `macro` and `mandate`. Risk is read as it is needed."""
        names = [frame["ticker"].unique().astype(str) for frame in (panel, returns)]
        tickers = pd.Index(sorted(set().union(*names)), dtype=str)
        codes, sectors = panel["sector"].factorize(sort=True)
        fields = monthly_matrices(panel.assign(sector=codes), [*PANEL_COLUMNS, "sector"], first, last, tickers)
        fields |= monthly_matrices(returns, RETURN_COLUMNS, first, last, tickers)
        fields |= monthly_matrices(mandate, MANDATE_COLUMNS, first, last, tickers)
        known = known_by_month(macro, first, last)
        return cls(months.span(first, last), tickers, fields, list(sectors), known, risk_model, has_permanent_ids)

    def risk(self, row: int) -> tuple[RiskModel, np.ndarray]:
        """A month's risk model, and where each of its names stands in `tickers`."""
        if row not in self._risk_names:
            self._risk_names[row] = self.tickers.get_indexer(self.risk_model(self.months[row]).tickers)
        return self.risk_model(self.months[row]), self._risk_names[row]

    def with_last_closes(self, closes: Mapping[str, float]) -> Market:
        """For a source whose only as-traded prices are its newest."""
        known = self.fields["close"].copy()
        known[-1] = pd.Series(closes, dtype=float).reindex(self.tickers)
        return replace(self, fields=self.fields | {"close": known})

    def benchmark(self, row: int) -> np.ndarray:
        """The mandate's weights if it has any, and else the eligible names by market cap, or else equally."""
        weights, is_eligible = self.fields["benchmark_weight"][row], ~np.isnan(self.fields["sector"][row])
        if not (weights > 0).any():
            caps = self.fields["market_cap"][row]
            has_caps = 2 * np.count_nonzero(caps > 0) > is_eligible.sum()
            weights = is_eligible * (np.where(caps > 0, caps, np.nanmedian(caps)) if has_caps else 1.0)
        weights = np.where((weights > 0) & (self.fields["priced_at_close"][row] == 1), weights, 0)
        return weights / (weights[weights > 0].sum() or 1)

    def earned(self, weights: np.ndarray, row: int, part: str = "total_return") -> float:
        """Over month `row`, or over one `part` of it. Sums skip zeros, whose number would change the rounding."""
        return float(np.nansum(weights[weights != 0] * self.fields[part][row, weights != 0]))

    def matrix(self, frame: pd.DataFrame, column: str) -> np.ndarray:
        """A column of a frame with month and ticker, laid out like the fields; NaN where there is no row."""
        return monthly_matrices(frame, [column], self.months[0], self.months[-1], self.tickers)[column]

    @cached_property
    def tie_breaks(self) -> np.ndarray:
        """A fixed, arbitrary order of the tickers, so that ties favour no letter and cause no trading."""
        return np.array([zlib.crc32(ticker.encode()) for ticker in self.tickers], np.int64)
