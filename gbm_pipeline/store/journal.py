"""The account's entries, which no run could make again. Each is a file of its own, written whole and never changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from gbm_pipeline.errors import DamagedError
from gbm_pipeline.store.files import explaining_a_full_disk
from gbm_pipeline.store.spares import read_or_spare, write_with_spare

FOLDER = "account"


@dataclass(frozen=True)
class Row:
    date: str
    kind: str
    """deposit, income, fill or opening."""
    ticker: str = ""
    shares: float = 0.0
    """Negative for a sale."""
    price: float = 0.0
    fees: float = 0.0
    amount: float = 0.0
    id: str = ""


@dataclass(frozen=True)
class Entry:
    number: int
    recorded_at: str
    market: str
    """`demo` or `real`, by the results at the time. Empty if there were none, and then it counts for either."""
    origin: str = ""
    """The name of the file that the rows came from."""
    rows: list[Row] = field(default_factory=list)
    reverses: int | None = None


def read_entries(root: Path) -> list[Entry]:
    """All of them, oldest first."""
    entries = []
    for number, path in enumerate(sorted((root / FOLDER).glob(f"{'[0-9]' * 6}.json")), 1):
        entry = read_or_spare(path, Entry)
        if entry is None or entry.number != number:
            raise DamagedError(f"{_file(root, number)} is gone, so the account is unknown; restore it from a backup")
        entries.append(entry)
    return entries


def standing(entries: list[Entry], market: str) -> list[Entry]:
    """The entries that count: practice on the demo must never pass for real money, nor the reverse."""
    undone = {entry.reverses for entry in entries}
    return [
        e for e in entries if e.rows and e.number not in undone and (e.market == market or "" in (e.market, market))
    ]


@contextmanager
def appending(root: Path) -> Iterator[list[Entry]]:
    """The entries so far, which stay the only ones until the block ends. A run in progress does not hold this up."""
    with explaining_a_full_disk(root):
        (root / FOLDER).mkdir(parents=True, exist_ok=True)
        with FileLock(root / FOLDER / "lock"):
            yield read_entries(root)


def append(root: Path, entry: Entry) -> None:
    """Within `appending`."""
    write_with_spare(_file(root, entry.number), entry)
    if os.name == "posix":  # The new name must outlast a power cut too.
        os.fsync(folder := os.open(root / FOLDER, os.O_RDONLY))
        os.close(folder)


def _file(root: Path, number: int) -> Path:
    return root / FOLDER / f"{number:06d}.json"
