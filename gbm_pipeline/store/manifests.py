"""The store's layout: content-named objects, and one manifest per table, settings key and month."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gbm_pipeline.months import Month
from gbm_pipeline.store.files import digest, explaining_a_full_disk, read_record, write_atomically, write_record

LOCK = "writer.lock"


@dataclass(frozen=True)
class Manifest:
    """Commits one month of one table. Paths are relative to the data directory."""

    file: str
    rows: int
    code: str
    fingerprint: str
    metadata: dict[str, Any]
    attachment: str | None = None

    @property
    def content(self) -> str:
        return self.file + (self.attachment or "")


@dataclass(frozen=True)
class Store:
    root: Path

    def put(self, table: str, content: bytes | memoryview, suffix: str) -> str:
        """Store `content` under its own digest and return its path."""
        name = f"objects/{table}/{digest(content)}{suffix}"
        path = self.root / name
        if path.exists() and path.stat().st_size == len(content):
            path.touch()  # Restarts the grace period of `gbm clean`.
        else:
            write_atomically(path, content)
        return name

    def renew(self, names: Iterable[str]) -> None:
        """Restart the grace period of objects that have just been replaced, as a reader may still be using them."""
        for name in names:
            with suppress(FileNotFoundError):
                os.utime(self.root / name)

    def commit(self, table: str, key: str, month: Month, manifest: Manifest) -> None:
        path = self._folder(table, key) / f"{month}.json"
        if replaced := read_record(path):
            self.renew([replaced["file"]])
        write_record(path, vars(manifest), durable=False)

    def manifests(self, table: str, key: str) -> dict[Month, Manifest]:
        records = {path.stem: read_record(path) for path in self._folder(table, key).glob("*.json")}
        return {month: Manifest(**record) for month, record in sorted(records.items()) if record}

    def object_names(self, table: str) -> set[str]:
        return {f"objects/{table}/{path.name}" for path in (self.root / "objects" / table).glob("*")}

    @contextmanager
    def writer_lock(self, notify: Callable[[str], None] | None = None) -> Iterator[None]:
        """Writers take turns. The lock is re-entrant and dies with its process; readers never need it."""
        with explaining_a_full_disk(self.root):
            self.root.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.root / LOCK, is_singleton=True, thread_local=False)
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

    def note_check(self, asset: str, failure: str | None) -> None:
        """Keep an asset's failed check for `gbm status`, until the asset is built."""
        path = self.root / "failed" / f"{asset}.json"
        if failure:
            write_record(path, {"message": failure})
        else:
            path.unlink(missing_ok=True)

    def failed_checks(self) -> list[str]:
        return [found["message"] for path in sorted(self.root.glob("failed/*.json")) if (found := read_record(path))]

    def _folder(self, table: str, key: str) -> Path:
        return self.root / "manifests" / table / key
