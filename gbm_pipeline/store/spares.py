"""Records that no run could make again have a spare copy, which stands in for them and mends them."""

import logging
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from gbm_pipeline.errors import DamagedError
from gbm_pipeline.store.files import Record, is_intact, read_record, write_atomically, write_record

SUFFIX = ".spare"
WITH_A_SPARE = (
    "active.json",
    "last_run.json",
    "published/*/*/*.json",
    "trials/*/*.json",
    "audits/*.json",
    "account/*.json",
)
DISPOSABLE = ("verified.json", "profiles/*.json", "failed/*.json")


def write_with_spare(path: Path, record: object) -> None:
    for copy in (path.with_suffix(SUFFIX), path):
        write_record(copy, record)


def read_or_spare(path: Path, shape: type[Record]) -> Record | None:
    """None if the record is absent. Raises `DamagedError` if neither it nor its spare can be read."""
    if (record := read_record(path, shape)) or not path.exists():
        return record
    if (record := read_record(path.with_suffix(SUFFIX), shape)) is None:
        raise DamagedError(f"{path} is damaged and has no sound spare; restore it from a backup")
    _warn_once(path, path.stat().st_ctime_ns)
    return record


@cache
def _warn_once(path: Path, changed: int) -> None:
    logging.getLogger(__name__).warning(f"{path} is damaged, so its spare is used; `gbm run` mends it.")


def damaged_records(root: Path) -> list[Path]:
    return [path for path in _matching(root, *WITH_A_SPARE, *DISPOSABLE) if not is_intact(path)]


def mend_records(root: Path) -> None:
    """For a writer. Copies each record over its spare where the two differ, or the spare over a damaged record."""
    for path in _matching(root, *WITH_A_SPARE):
        spare = path.with_suffix(SUFFIX)
        if not spare.exists() or spare.read_bytes() != path.read_bytes():
            sound, other = (path, spare) if is_intact(path) else (spare, path)
            if is_intact(sound):
                write_atomically(other, sound.read_bytes())
    for path in _matching(root, *DISPOSABLE):
        if not is_intact(path):
            path.unlink()


def _matching(root: Path, *patterns: str) -> Iterator[Path]:
    return (path for pattern in patterns for path in sorted(root.glob(pattern)))
