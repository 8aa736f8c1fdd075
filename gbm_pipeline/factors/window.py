"""All that a factor is handed: its declared window of one month's eligible names, and nothing after the close."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from gbm_pipeline.common.months import Month
from gbm_pipeline.factors.daily import zero_filled

Result = TypeVar("Result")


@dataclass(frozen=True)
class CrossSection:
    """What was public about the eligible names at one month's close. Matrices end with that month."""

    month: Month
    tickers: np.ndarray
    sector_codes: np.ndarray
    days: np.ndarray
    daily: Mapping[str, np.ndarray]
    monthly_returns: np.ndarray
    values: Mapping[str, np.ndarray]
    macro: Mapping[str, np.ndarray]
    memo: dict[Any, Any] = field(default_factory=dict)


class Window:
    """Matrices have a row per day or month, oldest first, and a column per ticker. What is unknown is NaN."""

    def __init__(self, known: CrossSection, days: int, months: int, needs: Collection[str]) -> None:
        self._known = known
        self._days, self._months, self._needs = days, months, needs
        self.month = known.month
        self.tickers = known.tickers
        self.sector_codes = known.sector_codes

    @property
    def days(self) -> np.ndarray:
        """The dates of the daily rows. Where the source is younger than the window, its first rows have none."""
        return self._known.days[-self._days :]

    @property
    def returns(self) -> np.ndarray:
        """Daily total returns."""
        return self._daily("total_return")

    @property
    def dollar_volume(self) -> np.ndarray:
        return self._daily("dollar_volume")

    @property
    def day_range(self) -> np.ndarray:
        """(High - low) / close."""
        return self._daily("day_range")

    @property
    def prices(self) -> np.ndarray:
        """Daily total-return levels on an arbitrary scale; NaN before the name's first return."""
        return self.shared(_levels)

    @property
    def monthly_returns(self) -> np.ndarray:
        return _last_rows(self._known.monthly_returns, self._months)

    def value(self, name: str) -> np.ndarray:
        """A column of `fundamentals` or of your own tables, `market_cap`, or the as-traded `close`."""
        return self._known.values[name]

    def macro(self, series: str) -> np.ndarray:
        """The series as known at each month's close so far. Declare it with `needs=("macro:SERIES",)`."""
        if f"macro:{series}" not in self._needs:
            raise LookupError(f"it reads {series} without declaring needs=('macro:{series}',)")
        return self._known.macro[series]

    def shared(self, compute: Callable[[Window], Result]) -> Result:
        """`compute(self)`, worked out once for all factors with the same window."""
        key = compute, self._days, self._months
        if key not in self._known.memo:
            self._known.memo[key] = compute(self)
        return self._known.memo[key]

    def _daily(self, name: str) -> np.ndarray:
        if name not in self._known.daily:
            raise LookupError(f"it reads {name} without declaring needs=('high and low',)")
        return _last_rows(self._known.daily[name], self._days)


def _last_rows(matrix: np.ndarray, count: int) -> np.ndarray:
    if count == 0:
        raise LookupError("it reads history without declaring `days` or `months`")
    if len(matrix) < count:
        matrix = np.vstack([np.full((count - len(matrix), matrix.shape[1]), np.nan), matrix])
    rows = matrix[-count:]
    rows.flags.writeable = False
    return rows


def _levels(window: Window) -> np.ndarray:
    returns = window.returns
    levels = zero_filled(returns)[0] + 1
    for row in range(1, len(levels)):  # Several times faster than cumprod down a C-ordered matrix.
        levels[row] *= levels[row - 1]
    for column in np.flatnonzero(np.isnan(returns[0])):
        levels[: np.isnan(returns[:, column]).argmin(), column] = np.nan
    levels.flags.writeable = False
    return levels
