"""Earlier and later quarters of each quarter, found by date, so that a gap gives NaN and never a neighbour."""

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import day_numbers

LAGS = 13
DAYS_A_QUARTER = 365.25 / 4
# A 17-week quarter is 28 days longer than the mean one.
TOLERANCE_DAYS = 29


class Quarters:
    """Rows of `quarterly_panel`. A row's lags hold only what had been filed when that row was."""

    def __init__(self, panel: pd.DataFrame) -> None:
        self.rows = panel.sort_values(["ticker", "filed", "period_end"], ignore_index=True)
        self.filed = day_numbers(self.rows["filed"])
        self._keys = self.rows["ticker"].factorize()[0] * 10**6 + day_numbers(self.rows["period_end"])
        self._order = np.argsort(self._keys)
        earlier = np.column_stack([self._quarters_back(count) for count in range(LAGS)])
        self._earlier = np.where(self.filed[earlier] <= self.filed[:, None], earlier, -1)
        self._next = self._quarters_back(-1)

    def lags(self, values: str | np.ndarray) -> np.ndarray:
        """Rows by lags: column 0 is the row's own quarter, and column 3 the one to forecast, a year before."""
        return self._padded(values)[self._earlier]

    def following(self, values: str | np.ndarray) -> np.ndarray:
        """The next quarter's value. This alone looks ahead."""
        return self._padded(values)[self._next]

    def mean_so_far(self, values: np.ndarray, fewest: int) -> np.ndarray:
        """The mean of the company's known `values` up to each row, once there are `fewest`."""
        parts = pd.DataFrame({"sum": np.nan_to_num(values), "count": ~np.isnan(values)})
        totals = parts.groupby(self.rows["ticker"]).cumsum()
        return (totals["sum"] / totals["count"]).where(totals["count"] >= fewest).to_numpy()

    def _padded(self, values: str | np.ndarray) -> np.ndarray:
        return np.append(self.rows[values].to_numpy(float) if isinstance(values, str) else values, np.nan)

    def _quarters_back(self, count: int) -> np.ndarray:
        wanted = self._keys - round(count * DAYS_A_QUARTER)
        at = np.searchsorted(self._keys, wanted - TOLERANCE_DAYS, sorter=self._order)
        nearest = self._order[at.clip(max=len(at) - 1)]
        return np.where(np.abs(self._keys[nearest] - wanted) <= TOLERANCE_DAYS, nearest, -1)


def mean(*columns: np.ndarray) -> np.ndarray:
    """Across each row, of what is known; NaN if nothing is. So too `median` and `deviation`."""
    values = np.column_stack(columns)
    count = (~np.isnan(values)).sum(1)
    return np.nansum(values, 1) / np.where(count, count, np.nan)


def median(values: np.ndarray) -> np.ndarray:
    ordered, count = np.sort(values, 1), (~np.isnan(values)).sum(1)
    rows = np.arange(len(values))
    return (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2


def deviation(values: np.ndarray) -> np.ndarray:
    return np.sqrt(mean((values - mean(values)[:, None]) ** 2))
