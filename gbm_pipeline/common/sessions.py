"""Trading days, from the exchange's calendar."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.errors import GbmError

SESSIONS_A_YEAR = 252


def _calendar(exchange: str, first_year: int) -> Any:
    return _calendar_to(exchange, first_year, months.today().year + 2)


@cache
def _calendar_to(exchange: str, first_year: int, last_year: int) -> Any:
    """Kept by its last year too: past that, a process that has run for long would find no trading day."""
    import exchange_calendars

    start, end = np.datetime64(f"{first_year}-01-01"), np.datetime64(f"{last_year}-12-31")
    try:
        try:
            return exchange_calendars.get_calendar(exchange, start=start, end=end)
        except ValueError:  # Some exchanges' holidays are on record for fewer years.
            known = exchange_calendars.get_calendar(exchange)
            start, end = max(start, known.bound_min() or start), min(end, known.bound_max() or end)
            return exchange_calendars.get_calendar(exchange, start=start, end=end)
    except (exchange_calendars.errors.CalendarError, ValueError) as error:
        raise GbmError(f"data.exchange {exchange!r}: {error}") from error


@cache
def closes_of(calendar: Any) -> Any:
    """A series of the moment, in UTC, at which each trading day ends.

    No month ends on a one-off weekend session, such as India's on a budget day: many vendors have no prices for it.
    """
    days = calendar.sessions.to_numpy().astype("datetime64[D]")
    earlier_weeks = np.isin(days[:, None] - np.array([7, 14, 21], "timedelta64[D]"), days)
    is_one_off = ~np.is_busday(days) & ~earlier_weeks.any(1)
    return calendar.closes[~(is_one_off & _ends_a_month(days))]


def _ends_a_month(days: np.ndarray) -> np.ndarray:
    month = days.astype("datetime64[M]")
    return np.append(month[1:] != month[:-1], True)[: len(days)]


@cache
def _sessions(calendar: Any) -> np.ndarray:
    return closes_of(calendar).index.to_numpy().astype("datetime64[D]")


def _first_year(first: Month) -> int:
    """Building a calendar is slow, so most callers share the one that starts in 2000."""
    return min(2000, int(first[:4]) // 10 * 10)


def sessions(first: Month, last: Month, exchange: str = "XNYS") -> np.ndarray:
    """The trading days of the months from `first` to `last`, as `datetime64[D]`."""
    days = _sessions(_calendar(exchange, _first_year(first)))
    return days[(days >= np.datetime64(first)) & (days < np.datetime64(months.shift(last, 1)))]


def month_ends(first: Month, last: Month, exchange: str = "XNYS") -> np.ndarray:
    """The last trading day of each month from `first` to `last`. A month without one ends on its last date."""
    days, span = sessions(first, last, exchange), np.array(months.span(first, last), "datetime64[M]")
    ends = (span + 1).astype("datetime64[D]") - 1
    last_days = days[_ends_a_month(days)]
    ends[np.searchsorted(span, last_days.astype("datetime64[M]"))] = last_days
    return ends


def require_calendar(first: Month, last: Month, exchange: str) -> None:
    """The exchange's holidays are on record for those months."""
    calendar = _calendar(exchange, _first_year(first))
    if (earliest := calendar.bound_min()) and first < months.of(earliest):
        raise GbmError(f"the calendar of {exchange} begins in {months.of(earliest)}; leave out the prices before that")
    if (latest := calendar.bound_max()) and last > months.of(latest):
        raise GbmError(f"the calendar of {exchange} ends in {months.of(latest)}; upgrade exchange_calendars")


@dataclass(frozen=True)
class Calendar:
    """One exchange's trading days, and the month in which a source's prices begin."""

    exchange: str
    first: Month

    def sessions(self, first: Month, last: Month) -> np.ndarray:
        return sessions(first, last, self.exchange)

    def closes(self, month: Month) -> Any:
        return closes_of(_calendar(self.exchange, _first_year(month)))[month:month]

    def month_ends(self, first: Month, last: Month) -> np.ndarray:
        return month_ends(first, last, self.exchange)
