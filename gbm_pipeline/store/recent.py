"""The small tables that a run has written or read. It reads most again, and opening their files costs the most."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

import pyarrow as pa

LARGEST_CELLS, TOTAL_CELLS = 100_000, 30_000_000


def cells(table: pa.Table) -> int:
    return table.num_rows * table.num_columns


class RecentTables:
    """Each key holds a file's name. That is the digest of its content, so what is kept is never out of date."""

    def __init__(self) -> None:
        self._tables: dict[Hashable, pa.Table] = {}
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

    def keep(self, key: Hashable, table: pa.Table) -> None:
        with self._lock:
            if self._users and 0 < cells(table) <= LARGEST_CELLS and key not in self._tables:
                self._tables[key] = table
                self._cells += cells(table)
            while self._cells > TOTAL_CELLS:
                self._cells -= cells(self._tables.pop(next(iter(self._tables))))

    def get(self, key: Hashable) -> pa.Table | None:
        return self._tables.get(key)


RECENT = RecentTables()
