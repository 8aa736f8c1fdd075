"""Whether prices fall on the chosen exchange's trading days. On other days they give numbers that look right."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from gbm_pipeline.common.sessions import SESSIONS_A_YEAR, sessions
from gbm_pipeline.errors import GbmError, WrongCalendarError

DAILY_GAP_DAYS = 4
SAMPLE_ROWS = 200_000
FEWEST_TO_JUDGE = 40
ODD_DAYS_A_YEAR = 2
"""Another exchange shows as this many holidays with prices, and as many trading days without."""
DAYS_COMPARED = 2 * SESSIONS_A_YEAR
MAIN_EXCHANGES = ("XNYS", "XLON", "XTSE", "XETR", "XPAR", "XTKS", "XHKG", "XASX", "XBOM")
"""Tried first, since many exchanges share their holidays."""


def check_trading_days(dates: np.ndarray, exchange: str, path: Path) -> None:
    """`dates` holds the days of the first `SAMPLE_ROWS` prices, by ticker and then by day."""
    sample = dates.astype("datetime64[D]")
    if len(sample) < FEWEST_TO_JUDGE:
        return
    if np.median(np.diff(sample).astype(int)) > DAILY_GAP_DAYS:
        raise GbmError(f"the prices in {path} are not daily; export one row for each trading day")
    priced = np.unique(sample)
    open_days = _between(sessions(str(priced[0])[:7], str(priced[-1])[:7], exchange), priced)
    # Day 0 was a Thursday.
    seen, usual = (np.bincount((d.view(np.int64) + 3) % 7, minlength=7) / max(len(d), 1) for d in (sample, open_days))
    if (seen - usual).max() > 0.1 and (usual - seen).max() > 0.1:
        raise GbmError(
            f"the dates in {path} fall on the wrong weekdays for {exchange}, as after a change of "
            "time zone; write each price's trading day, or set data.exchange"
        )
    extra, absent = np.setdiff1d(priced, open_days), np.setdiff1d(open_days, priced)
    is_odd = min(len(extra), len(absent)) >= ODD_DAYS_A_YEAR * max(len(priced) / SESSIONS_A_YEAR, 1)
    if is_odd and (likely := _likeliest_exchange(priced[-DAYS_COMPARED:], exchange)) != exchange:
        raise WrongCalendarError(
            f"the prices in {path} do not follow the calendar of {exchange}: {len(extra):,} of its holidays have "
            f"prices, such as {extra[-1]}, and {len(absent):,} of its trading days have none, such as {absent[-1]}; "
            f'they fit data.exchange = "{likely}"',
            likely,
        )


def _between(days: np.ndarray, priced: np.ndarray) -> np.ndarray:
    return days[(days >= priced[0]) & (days <= priced[-1])]


def _likeliest_exchange(priced: np.ndarray, chosen: str) -> str:
    misses = {}
    import exchange_calendars  # Slow to import, and quick commands never come here.

    for name in dict.fromkeys([chosen, *MAIN_EXCHANGES, *exchange_calendars.get_calendar_names(include_aliases=False)]):
        with suppress(ValueError):  # Its calendar does not reach these years.
            days = exchange_calendars.get_calendar(name, start=priced[0], end=priced[-1]).sessions
            misses[name] = len(np.setxor1d(priced, days.to_numpy().astype("datetime64[D]")))
            if misses[name] == 0:
                break
    best = min(misses, key=misses.__getitem__, default=chosen)
    return best if 2 * misses.get(best, 0) < misses.get(chosen, 0) else chosen
