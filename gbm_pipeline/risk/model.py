"""One month's risk model: covariance = exposures @ factor covariance @ exposures.T + diag(specific_vol ** 2)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import month_numbers, month_slices
from gbm_pipeline.common.months import Month
from gbm_pipeline.errors import NotFoundError

MARKET = "market"
STYLES = {
    "beta": "Slope of daily returns on the market's",
    "momentum": "Return over 12 months, less the last",
    "reversal": "Return over the last month",
    "volatility": "Log of volatility",
    "liquidity": "Log of value traded",
    "size": "Log of market cap",
    "value": "Book equity over market cap",
}
STATISTICAL = [f"statistical_{number}" for number in range(1, 11)]
SECTOR_PREFIX = "sector: "
MONTHS_A_READ = 24


@dataclass(frozen=True)
class RiskModel:
    """Figures are yearly. Rows follow `tickers`, and columns `factors`."""

    tickers: pd.Index
    factors: list[str]
    exposures: np.ndarray
    covariance: np.ndarray
    specific_vol: np.ndarray
    predicted_beta: np.ndarray
    """On the equal-weight universe."""
    dollar_volume: np.ndarray
    """The mean of the last 63 days; NaN if the source has no volume."""

    @cached_property
    def loadings(self) -> np.ndarray:
        """Exposures to uncorrelated factors of unit variance."""
        variances, directions = np.linalg.eigh(self.covariance)
        kept = variances > 1e-12 * variances.max(initial=0)
        return self.exposures @ (directions[:, kept] * np.sqrt(variances[kept]))

    @property
    def sector_exposures(self) -> np.ndarray:
        return self.exposures[:, [name.startswith(SECTOR_PREFIX) for name in self.factors]]

    def covariance_with(self, weights: np.ndarray) -> np.ndarray:
        """Each name's covariance with a book."""
        return self.loadings @ (weights @ self.loadings) + self.specific_vol**2 * weights

    def volatility(self, weights: np.ndarray) -> float:
        return float(np.sqrt(max(weights @ self.covariance_with(weights), 0)))


class RiskModels:
    """Risk models by month. `read` gives the rows of `risk_model` and of `factor_covariance` for a range of months."""

    def __init__(self, read: Callable[[Month, Month], tuple[pd.DataFrame, pd.DataFrame]]) -> None:
        self._read, self._kept = read, dict[Month, RiskModel]()

    def __call__(self, month: Month) -> RiskModel:
        if month not in self._kept:
            self._kept = _from_tables(*self._read(month, months.shift(month, MONTHS_A_READ - 1))) | self._kept
        if month not in self._kept:
            raise NotFoundError(f"these results have no risk model for {month}; `gbm run` makes one")
        return self._kept[month]


def _from_tables(names: pd.DataFrame, pairs: pd.DataFrame) -> dict[Month, RiskModel]:
    if names.empty or pairs.empty:
        return {}
    columns = {name: values.to_numpy() for name, values in names.select_dtypes(float).items()}
    sector_codes, sectors = names["sector"].factorize()
    code_of = {SECTOR_PREFIX + sector: code for code, sector in enumerate(sectors)}
    factor, covariance = pairs["factor"].to_numpy(), pairs["covariance"].to_numpy()
    rows_of, models = month_slices(month_numbers(names["month"])), {}
    for number, cells in month_slices(month_numbers(pairs["month"])).items():
        rows, factors = rows_of[number], list(dict.fromkeys(factor[cells]))
        exposures = [sector_codes[rows] == code_of[f] if f in code_of else columns[f][rows] for f in factors]
        models[months.of(names["month"].iloc[rows.start])] = RiskModel(
            pd.Index(names["ticker"].array[rows]),
            factors,
            np.array(exposures, float).T,
            covariance[cells].reshape(len(factors), -1),
            *(columns[name][rows].copy() for name in ("specific_vol", "predicted_beta", "dollar_volume")),
        )
    return models
