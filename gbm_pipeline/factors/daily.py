"""Daily rows as days-by-tickers matrices, and statistics down their columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gbm_pipeline.common.arrays import ratio

if TYPE_CHECKING:
    import pandas as pd

MILLISECONDS_A_DAY = 86_400_000
ROWS_A_BLOCK = 200_000


@dataclass(frozen=True)
class Daily:
    days: np.ndarray
    tickers: pd.Index
    priced: np.ndarray
    fields: dict[str, np.ndarray]

    @classmethod
    def from_rows(cls, prices: pd.DataFrame, days: np.ndarray, mapper: Callable[..., Iterable[Any]] = map) -> Daily:
        """`prices` has ticker, date and the fields; each of its dates is among `days`. Tickers come out sorted."""
        tickers = prices["ticker"].astype("category").cat
        ordered = tickers.categories.astype(str).sort_values()
        numbers = days.view(np.int64)
        row_of_day = np.zeros(numbers[-1] - numbers[0] + 1, np.int64)
        row_of_day[numbers - numbers[0]] = np.arange(len(days)) * len(ordered)
        column_of_code = ordered.get_indexer(tickers.categories)
        dates, codes = prices["date"].to_numpy("datetime64[ms]").view(np.int64), tickers.codes.to_numpy()
        columns = {name: prices[name].to_numpy() for name in prices.columns.drop(["ticker", "date"])}
        shape = len(days), len(ordered)
        priced, fields = np.zeros(shape, bool), {name: np.empty(shape) for name in columns}
        list(mapper(lambda matrix: matrix.fill(np.nan), fields.values()))

        def fill(start: int) -> None:
            rows = slice(start, start + ROWS_A_BLOCK)
            cells = row_of_day.take(dates[rows] // MILLISECONDS_A_DAY - numbers[0]) + column_of_code.take(codes[rows])
            priced.ravel()[cells] = True
            for name, matrix in fields.items():
                matrix.ravel()[cells] = columns[name][rows]

        list(mapper(fill, range(0, len(prices), ROWS_A_BLOCK)))
        return cls(days, ordered, priced, fields)


def count(is_true: np.ndarray) -> np.ndarray:
    """How many are true in each column of days or months. Sums in 16 bits are five times as fast as numpy's count."""
    return is_true.view(np.uint8).sum(0, dtype=np.uint16).astype(int)


def zero_filled(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values with 0 for NaN, and the count of known values in each column."""
    missing = np.isnan(values)
    filled = values.copy()
    filled[missing] = 0
    return filled, len(values) - count(missing)


def _total(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's sum and count of known values. Few columns have gaps, so only those are filled."""
    sums, known = values.sum(0), np.full(values.shape[1], len(values))
    gappy = np.flatnonzero(np.isnan(sums))
    # Each column is summed along itself, so its last bit does not depend on which others have gaps.
    filled, known[gappy] = zero_filled(values.take(gappy, 1))
    sums[gappy] = np.ascontiguousarray(filled.T).sum(1)
    return sums, known


def mean(values: np.ndarray) -> np.ndarray:
    """Each column's mean; missing unless half its rows are known."""
    sums, known = _total(values)
    return ratio(sums, known * (2 * known >= len(values)))


def sd(values: np.ndarray) -> np.ndarray:
    """Each column's sample standard deviation; missing unless half its rows are known."""
    deviations = values - mean(values)
    squares, known = _total(np.square(deviations, out=deviations))
    return np.sqrt(ratio(squares, known - 1))
