"""The latest filed version of each period of one field, and twelve-month sums from them. Dates are day numbers."""

from typing import NamedTuple

YEAR_DAYS = range(350, 381)
QUARTER_DAYS = range(75, 125)
# Ends of 52/53-week years wander by up to a week, and filers disagree by a day on where a period starts.
NEARBY = sorted(range(-10, 11), key=abs)


class Value(NamedTuple):
    amount: float
    end: int
    filings: tuple[str, ...]


class Ledger:
    def __init__(self) -> None:
        self._periods: dict[int, dict[int, Value]] = {}

    def file(self, start: int, end: int, amount: float, filing: str) -> None:
        """Call in the order filed: a later version replaces that one period."""
        self._periods.setdefault(end, {})[start] = Value(amount, end, (filing,))

    def latest_balance(self) -> Value | None:
        return self.balance_near(max(self._periods)) if self._periods else None

    def balance_near(self, day: int) -> Value | None:
        return next(iter(self._ending_near(day).values()), None)

    def latest_year(self) -> Value | None:
        """The newest twelve months that the filed periods add up to."""
        return next(filter(None, map(self._year_to, sorted(self._periods, reverse=True)[:6])), None)

    def quarter_change(self, year: Value) -> float | None:
        """The last quarter of `year` less the same quarter a year before."""
        for start, now in self._periods[year.end].items():
            if year.end - start in QUARTER_DAYS and (before := self._year_before(start, year.end)):
                return now.amount - before.amount
        earlier = [end for end in self._periods if year.end - end in QUARTER_DAYS]
        previous = self._year_to(max(earlier)) if earlier else None
        return year.amount - previous.amount if previous else None

    def _year_to(self, end: int, depth: int = 3) -> Value | None:
        """A reported year; else the year to an earlier date + what came since - the same part of the year before."""
        periods = sorted(self._ending_near(end).items())
        for start, value in periods:
            if value.end - start in YEAR_DAYS:
                return value
        for start, part in periods:
            if depth and QUARTER_DAYS.start <= part.end - start < YEAR_DAYS.start:
                before = self._year_before(start, part.end)
                if before and (year := self._year_to(start - 1, depth - 1)):
                    filings = (*part.filings, *year.filings, *before.filings)
                    return Value(year.amount + part.amount - before.amount, part.end, filings)
        return self._tile(end, end - 365)

    def _tile(self, end: int, origin: int) -> Value | None:
        """Consecutive periods from `origin` to `end`, as after a change of fiscal year."""
        for start, part in sorted(self._ending_near(end).items()):
            if abs(start - origin) <= NEARBY[-1]:
                return part
            if origin < start <= part.end - 25 and (rest := self._tile(start - 1, origin)):
                return Value(part.amount + rest.amount, part.end, part.filings + rest.filings)
        return None

    def period(self, start: int, end: int) -> Value | None:
        if periods := self._ending_near(end):
            for gap in NEARBY:
                if start + gap in periods:
                    return periods[start + gap]
        return None

    def _year_before(self, start: int, end: int) -> Value | None:
        return self.period(start - 365, end - 365)

    def _ending_near(self, day: int) -> dict[int, Value]:
        for gap in NEARBY:
            if day + gap in self._periods:
                return self._periods[day + gap]
        return {}
