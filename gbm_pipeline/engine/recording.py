"""Turns what a user records into the account's next entry, so that nothing counts twice."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from gbm_pipeline.config import Settings
from gbm_pipeline.errors import GbmError
from gbm_pipeline.store import journal
from gbm_pipeline.store.journal import Entry, Row


class Recorded(NamedTuple):
    entry: Entry | None
    """None if every row was on record already."""
    known: int
    """The rows that were."""


def market_of(settings: Settings) -> str:
    return "demo" if settings.source == "demo" else "real"


def counted_rows(root: Path, settings: Settings) -> list[Row]:
    return [row for entry in journal.standing(journal.read_entries(root), market_of(settings)) for row in entry.rows]


def record(root: Path, market: str, rows: Sequence[Row], origin: str = "", again: bool = False) -> Recorded:
    """With `again`, rows count even if the same are on record."""
    with journal.appending(root) as entries:
        standing = journal.standing(entries, market)
        new = list(rows) if again else _unrecorded(rows, standing)
        opened = [entry for entry in standing if any(row.kind == "opening" for row in entry.rows)]
        if opened and any(row.kind == "opening" for row in new):
            raise GbmError(f"entry {opened[0].number} already opens the account; reverse it first, or record fills")
        _refuse_rows_before_the_opening([*(row for entry in standing for row in entry.rows), *new] if new else [])
        entry = replace(_next(entries, market), origin=origin, rows=new) if new else None
        if entry:
            journal.append(root, entry)
    return Recorded(entry, len(rows) - len(new))


def _refuse_rows_before_the_opening(rows: list[Row]) -> None:
    opened = min((row.date for row in rows if row.kind == "opening"), default="")
    if earlier := [row for row in rows if row.date < opened]:
        raise GbmError(
            f"the opening positions of {opened} already hold what came before, so the {earlier[0].kind} on "
            f"{earlier[0].date} would count twice; leave out or reverse what is earlier, or open the account before it"
        )


def reverse(root: Path, number: int) -> Entry:
    """The entry stays in the journal, and counts as if it had never been made."""
    with journal.appending(root) as entries:
        if not 1 <= number <= len(entries):
            raise GbmError(f"there is no entry {number}; `gbm record` lists the {len(entries)} that there are")
        if entries[number - 1].reverses:
            raise GbmError(f"entry {number} is itself a reversal; record what it took back again")
        if earlier := [entry.number for entry in entries if entry.reverses == number]:
            raise GbmError(f"entry {number} was reversed already, by entry {earlier[0]}")
        journal.append(root, entry := replace(_next(entries, entries[number - 1].market), reverses=number))
    return entry


def _next(entries: list[Entry], market: str) -> Entry:
    return Entry(len(entries) + 1, datetime.now(UTC).isoformat(timespec="seconds"), market)


def _unrecorded(rows: Sequence[Row], standing: list[Entry]) -> list[Row]:
    """Exports overlap, so rows are matched one for one: by their values, and by their ids where both have one."""
    unmatched: dict[Row, dict[str, list[tuple[int, Row]]]] = defaultdict(lambda: defaultdict(list))
    for entry in standing:
        for row in entry.rows:
            unmatched[replace(row, id="", fees=0)][row.id].append((entry.number, row))
    new = []
    for row in rows:
        alike = unmatched[replace(row, id="", fees=0)]
        ids = (row.id, "") if row.id else tuple(alike)
        if (match := next((alike[each].pop() for each in ids if alike.get(each)), None)) is None:
            new.append(row)
        elif abs(match[1].fees - row.fees) >= 0.005:
            raise _conflict(row, match[0], "other fees")
    left = {
        (row.id, row.ticker, row.date): number
        for alike in unmatched.values()
        for same in alike.values()
        for number, row in same
    }
    for row in new:
        if row.id and (number := left.get((row.id, row.ticker, row.date))):
            raise _conflict(row, number, "the same id but other shares or another price")
    return new


def _conflict(row: Row, number: int, difference: str) -> GbmError:
    return GbmError(
        f"entry {number} has the fill of {row.ticker} on {row.date} with {difference}; if this file is right, "
        f"run `gbm record --reverse {number}` and record it again"
    )
