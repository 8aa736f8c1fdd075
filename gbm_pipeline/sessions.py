"""Trading days, from the exchange's calendar."""

from functools import cache

import numpy as np

from gbm_pipeline import months
from gbm_pipeline.errors import GbmError
from gbm_pipeline.months import Month

SESSIONS_A_YEAR = 252


@cache
def _sessions(exchange: str, first_year: int) -> np.ndarray:
    import exchange_calendars

    try:
        calendar = exchange_calendars.get_calendar(
            exchange, start=f"{first_year}-01-01", end=f"{months.today().year + 2}-12-31"
        )
    except (exchange_calendars.errors.CalendarError, ValueError) as error:
        raise GbmError(f"data.exchange {exchange!r}: {error}") from error
    return calendar.sessions.to_numpy().astype("datetime64[D]")


def sessions(first: Month, last: Month, exchange: str = "XNYS") -> np.ndarray:
    """The trading days of the months from `first` to `last`, as `datetime64[D]`."""
    # Building a calendar is slow, so most callers share the one that starts in 2000.
    days = _sessions(exchange, min(2000, int(first[:4]) // 10 * 10))
    return days[(days >= np.datetime64(first)) & (days < np.datetime64(months.shift(last, 1)))]


def month_ends(first: Month, last: Month, exchange: str = "XNYS") -> np.ndarray:
    """The last trading day of each month from `first` to `last`."""
    days = sessions(first, last, exchange)
    month = days.astype("datetime64[M]")
    return days[np.append(month[1:] != month[:-1], True)]
