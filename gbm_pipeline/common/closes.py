"""How soon after a month's last close its prices can be trusted, and how often to ask for them until they are there."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.sessions import closes_of

SETTLING = timedelta(hours=2)
"""Closing auctions, delayed feeds and FRED's afternoon release have passed by then."""
PATIENCE = timedelta(hours=12)
"""How long after the close late prices are waited for. That is before the next open."""
JUST_SHORT = timedelta(days=5)
"""Prices that end this near the close are more likely late than the last."""
LATE_SHARE = 0.01
LONGEST_PAUSE = timedelta(days=1)
EARLIEST_LAST_DAY = 20
"""A calendar is slow to build, so none is asked earlier in the month."""


@dataclass(frozen=True)
class Close:
    day: date
    time: datetime


def now() -> datetime:
    return datetime.now(ZoneInfo(months.TIME_ZONE))


@cache
def last_close(month: Month, exchange: str) -> Close | None:
    """None where the calendar does not tell. Reading the prices says why."""
    import exchange_calendars

    start, end = months.first_day(month), months.first_day(months.shift(month, 1)) - timedelta(days=1)
    try:
        closes = closes_of(exchange_calendars.get_calendar(exchange, start=str(start), end=str(end)))
    except (exchange_calendars.errors.CalendarError, ValueError):
        return None
    return Close(closes.index[-1].date(), closes.iloc[-1].to_pydatetime())


def newest_closed(exchange: str) -> Month:
    """The newest month that may be built: from the evening of its last trading day, or else from the 1st."""
    moment, ending = now(), months.shift(months.newest_finished(), 1)
    close = last_close(ending, exchange) if months.of(moment) == ending and moment.day >= EARLIEST_LAST_DAY else None
    return ending if close and moment >= close.time + SETTLING else months.newest_finished()


def awaits_prices(month: Month, exchange: str, newest_days: Iterable[str]) -> bool:
    """Whether the month has only just closed and its last prices are still arriving, by each name's newest day."""
    if month < months.of(now() - PATIENCE - timedelta(days=1)) or (close := last_close(month, exchange)) is None:
        return False
    trading = [day for day in newest_days if day >= str(close.day - JUST_SHORT)]
    late = sum(day < str(close.day) for day in trading)
    return now() < close.time + PATIENCE and late > LATE_SHARE * len(trading)


def is_in_last_session(moment: datetime, month: Month, exchange: str) -> bool:
    """Whether a price for the month's last day that was saved at `moment` can only be one from before the close."""
    close = last_close(month, exchange) if months.of(moment - timedelta(days=1)) <= month else None
    return close is not None and close.time - timedelta(days=1) < moment < close.time


def is_time_to_retry(since: datetime, last_try: datetime) -> bool:
    """The pause grows with the time already spent waiting: a third of that, and a day at most."""
    return now() - last_try >= min((last_try - since) / 3, LONGEST_PAUSE)
