"""The small tables that a run has just written. It reads most of them again, and opening the files costs the most."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

LARGEST_CELLS, TOTAL_CELLS = 100_000, 30_000_000


def cells(table: pa.Table) -> int:
    return table.num_rows * table.num_columns


class RecentTables:
    """By file name. A name is the digest of a content, so what is kept can never be out of date."""

    def __init__(self) -> None:
        self._tables: dict[str, pa.Table] = {}
        self._cells = self._users = 0
        self._lock = threading.Lock()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Tables are kept until the last user has left."""
        with self._lock:
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._tables, self._cells = {}, 0

    def keep(self, name: str, table: pa.Table) -> None:
        with self._lock:
            if self._users and 0 < cells(table) <= LARGEST_CELLS and name not in self._tables:
                self._tables[name] = table
                self._cells += cells(table)
            while self._cells > TOTAL_CELLS:
                self._cells -= cells(self._tables.pop(next(iter(self._tables))))

    def get(self, name: str) -> pa.Table | None:
        return self._tables.get(name)


RECENT = RecentTables()
