"""Daily rows as days-by-tickers matrices, and statistics down their columns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gbm_pipeline.common.arrays import ratio

if TYPE_CHECKING:
    import pandas as pd

MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True)
class Daily:
    days: np.ndarray
    tickers: pd.Index
    priced: np.ndarray
    fields: dict[str, np.ndarray]

    @classmethod
    def from_rows(cls, prices: pd.DataFrame, days: np.ndarray) -> Daily:
        """`prices` has ticker, date and the fields; each of its dates is among `days`. Tickers come out sorted."""
        tickers = prices["ticker"].astype("category").cat
        ordered = tickers.categories.astype(str).sort_values()
        numbers = days.view(np.int64)
        row_of_day = np.zeros(numbers[-1] - numbers[0] + 1, np.int64)
        row_of_day[numbers - numbers[0]] = np.arange(len(days)) * len(ordered)
        cell = row_of_day.take(
            prices["date"].to_numpy("datetime64[ms]").view(np.int64) // MILLISECONDS_A_DAY - numbers[0]
        )
        cell += ordered.get_indexer(tickers.categories).take(tickers.codes.to_numpy())

        def matrix(values: np.ndarray | bool, absent: float) -> np.ndarray:
            cells = np.full(len(days) * len(ordered), absent)
            cells[cell] = values
            return cells.reshape(len(days), len(ordered))

        names = prices.columns.drop(["ticker", "date"])
        return cls(
            days, ordered, matrix(True, False), {name: matrix(prices[name].to_numpy(), np.nan) for name in names}
        )


def zero_filled(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values with 0 for NaN, and the count of known values in each column."""
    missing = np.isnan(values)
    filled = values.copy()
    filled[missing] = 0
    return filled, len(values) - np.count_nonzero(missing, axis=0)


def mean(values: np.ndarray) -> np.ndarray:
    """Each column's mean; missing unless half its rows are known."""
    filled, count = zero_filled(values)
    return ratio(filled.sum(0), count * (2 * count >= len(values)))


def sd(values: np.ndarray) -> np.ndarray:
    """Each column's sample standard deviation; missing unless half its rows are known."""
    filled, count = zero_filled(values - mean(values))
    return np.sqrt(ratio(np.einsum("dn,dn->n", filled, filled), count - 1))
