"""Months as `YYYY-MM` strings, which sort in time order and need no heavy import."""

import re
from datetime import date, datetime
from zoneinfo import ZoneInfo

Month = str
TIME_ZONE = "America/New_York"


def parse(text: object) -> Month:
    """The month of `2020-01`, `2020-1`, `2020/01` or a full date."""
    match = re.fullmatch(r"((?:19|20)\d\d)[-/](\d\d?)(?:[-/](\d\d?))?", str(text).strip())
    try:
        if match:
            return of(date(int(match[1]), int(match[2]), int(match[3] or 1)))
    except ValueError:
        pass
    raise ValueError(f"{str(text)!r} is not a month; write it as YYYY-MM")


def of(day: date) -> Month:
    return f"{day.year:04d}-{day.month:02d}"


def number(month: Month) -> int:
    """Months since 1970-01, as in numpy's `datetime64[M]`."""
    return (int(month[:4]) - 1970) * 12 + int(month[5:7]) - 1


def from_number(count: int) -> Month:
    return f"{1970 + count // 12:04d}-{count % 12 + 1:02d}"


def shift(month: Month, by: int) -> Month:
    return from_number(number(month) + by)


def span(first: Month, last: Month) -> list[Month]:
    """Every month from `first` to `last`, both included."""
    return [from_number(count) for count in range(number(first), number(last) + 1)]


def first_day(month: Month) -> date:
    return date(int(month[:4]), int(month[5:7]), 1)


def today() -> date:
    return datetime.now(ZoneInfo(TIME_ZONE)).date()


def newest_finished() -> Month:
    return shift(of(today()), -1)


def describe(months: list[Month]) -> str:
    """Sorted months as runs: `2020-01 to 2020-03, 2020-07`."""
    runs: list[list[Month]] = []
    for month in months:
        if runs and shift(runs[-1][-1], 1) == month:
            runs[-1].append(month)
        else:
            runs.append([month])
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)
