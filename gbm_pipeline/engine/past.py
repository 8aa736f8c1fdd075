"""What is on record, as an input: the account's entries, and the books that were published in time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Annotated

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.engine.needs import Call, Need, Setup
from gbm_pipeline.engine.recording import counted_rows
from gbm_pipeline.errors import DamagedError
from gbm_pipeline.store import journal, record
from gbm_pipeline.store.files import digest_of
from gbm_pipeline.store.snapshot import Snapshot


@dataclass
class Past:
    rows: list[journal.Row] = field(default_factory=list)
    books: dict[Month, Snapshot] = field(default_factory=dict)
    """By the month that each was for: the first one published, if that was before the month had ended."""
    damage: list[str] = field(default_factory=list)
    """What could not be read. It must not keep a run from making this month's book."""


def read_past(setup: Setup) -> Past:
    past, root = Past(), setup.settings.data_dir
    try:
        past.rows = counted_rows(root, setup.settings)
    except DamagedError as error:
        past.damage.append(str(error))
    shelf = record.shelf(setup.settings, setup.source.profile)
    for month in record.months_on(root, shelf):
        try:
            first = record.first_on(root, shelf, month)
        except DamagedError as error:
            past.damage.append(str(error))
            continue
        earned = months.shift(month, 1)
        if first and first.source.last <= month and first.published_at[:7] <= earned:
            past.books[earned] = first
    return past


def rows_digests(rows: list[journal.Row], wanted: Sequence[Month]) -> Iterator[str | None]:
    """For each month, a digest of the account's rows up to its end; None while there are none."""
    by_month = _digests_by_month(rows)
    for last in wanted:
        so_far = [found for month, found in by_month.items() if month <= last]
        yield digest_of(so_far) if so_far else None


def _digests_by_month(rows: list[journal.Row]) -> dict[Month, str]:
    by_month = groupby(sorted(rows, key=lambda row: row.date), lambda row: row.date[:7])
    return {month: digest_of(list(map(vars, found))) for month, found in by_month}


class _Past(Need):
    def signatures(self, setup: Setup) -> dict[Month, object]:
        past = read_past(setup)
        rows = _digests_by_month(past.rows)
        books = {month: digest_of([book.tables, book.published_at]) for month, book in past.books.items()}
        dated: dict[Month, object] = {month: (rows.get(month), books.get(month)) for month in rows | books}
        return dated | ({"": len(past.damage)} if past.damage else {})

    def supply(self, call: Call) -> Past:
        return read_past(call.setup)


OnRecord = Annotated[Past, _Past()]
