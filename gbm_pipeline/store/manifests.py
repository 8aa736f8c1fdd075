"""The store's layout: one manifest per table, settings key and month."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gbm_pipeline.common.months import Month
from gbm_pipeline.store.files import explaining_a_full_disk, read_record, write_record
from gbm_pipeline.store.objects import Objects

LOCK = "writer.lock"


Metadata = dict[str, Any]
"""What was counted or measured as a month was made, by name: numbers, text, and lists of those."""


@dataclass(frozen=True)
class Manifest:
    """Commits one month of one table. Paths are relative to the data directory."""

    file: str
    rows: int
    code: str
    fingerprint: str
    metadata: Metadata
    attachment: str | None = None

    @cached_property
    def content(self) -> str:
        """Every later month that reads this one asks for it."""
        return self.file + (self.attachment or "")


@dataclass(frozen=True)
class Failures:
    months: dict[Month, dict[str, str]] = field(default_factory=dict)
    """For each month of an asset that was refused, the message of each check that it failed."""


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.objects = Objects(root)

    def commit(self, table: str, key: str, month: Month, manifest: Manifest, replaced: Manifest | None) -> None:
        if replaced and replaced.file != manifest.file:
            self.objects.renew([replaced.file])
        write_record(self._folder(table, key) / f"{month}.json", manifest, durable=False)

    def manifests(self, table: str, key: str) -> dict[Month, Manifest]:
        folder = self._folder(table, key)
        names = sorted(name for name in os.listdir(folder) if name.endswith(".json")) if folder.is_dir() else []  # noqa: PTH208
        records = {name.removesuffix(".json"): read_record(f"{folder}/{name}", Manifest) for name in names}
        return {month: record for month, record in records.items() if record}

    @contextmanager
    def writer_lock(self, notify: Callable[[str], None] | None = None) -> Iterator[None]:
        """Writers take turns, threads as well as processes. A thread may enter again; readers never need the lock."""
        with explaining_a_full_disk(self.root):
            self.root.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.root / LOCK, is_singleton=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                (notify or logging.getLogger(__name__).warning)(f"Waiting for another run on {self.root} to finish.")
                lock.acquire()
            try:
                yield
            finally:
                lock.release()

    def has_writer(self) -> bool:
        try:
            if (self.root / LOCK).exists():
                FileLock(self.root / LOCK).acquire(blocking=False).lock.release()
        except Timeout:
            return True
        except OSError:  # A store that is read-only here.
            pass
        return False

    def failures(self, asset: str) -> dict[Month, dict[str, str]]:
        return (read_record(self.root / "failed" / f"{asset}.json", Failures) or Failures()).months

    def note_failures(self, asset: str, failures: dict[Month, dict[str, str]]) -> None:
        """Keep an asset's failed checks for `gbm status` and Dagster, until those months are built."""
        path = self.root / "failed" / f"{asset}.json"
        write_record(path, Failures(dict(sorted(failures.items())))) if failures else path.unlink(missing_ok=True)

    def _folder(self, table: str, key: str) -> Path:
        return self.root / f"manifests/{table}/{key}"
