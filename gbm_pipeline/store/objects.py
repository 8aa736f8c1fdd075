"""Files named by the digest of their content, and the proof that they still have it."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gbm_pipeline.errors import DamagedError
from gbm_pipeline.store.files import digest, read_record, write_atomically, write_record

FOLDER = "objects"
VERIFIED = "verified.json"
_proved: dict[Path, int] = {}
"""The change time at which this process last found each file sound."""


def is_sound(path: Path) -> bool:
    changed = path.stat().st_ctime_ns
    if _proved.get(path) != changed and digest(path.read_bytes()) == path.name.partition(".")[0]:
        _proved[path] = changed
    return _proved.get(path) == changed


def verified(path: Path) -> Path:
    """`path`, once its content is known to match its name. Everything that reads an object comes here."""
    with suppress(FileNotFoundError):
        if is_sound(path):
            return path
    with suppress(OSError):
        os.utime(path)  # Decay leaves no mark, and a run looks again only at files that have changed.
    raise DamagedError(f"{path} is damaged or gone; `gbm run` builds it again")


@dataclass(frozen=True)
class Verified:
    """All objects that last changed before this time of the file system's are sound, but for those named."""

    before_ns: int = 0
    damaged: list[str] = field(default_factory=list)


class Objects:
    """Names are paths relative to the data directory."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def put(self, table: str, content: bytes | memoryview, suffix: str) -> str:
        name = f"{FOLDER}/{table}/{digest(content)}{suffix}"
        path = self.root / name
        if path.exists() and is_sound(path):
            path.touch()  # Restarts the grace period of `gbm clean`.
        else:
            write_atomically(
                path, content, durable=False
            )  # One that a power cut spoils fails its digest, and is redone.
        _proved[path] = path.stat().st_ctime_ns
        return name

    def make_durable(self, names: Iterable[str]) -> None:
        """For objects that no later run could make again."""
        for name in names:
            with (self.root / name).open("rb+") as file:
                os.fsync(file.fileno())

    def renew(self, names: Iterable[str]) -> None:
        """Restart the grace period of objects that have just been replaced, as a reader may still be using them."""
        for name in names:
            with suppress(FileNotFoundError):
                os.utime(self.root / name)

    def survey(self, table: str) -> dict[str, bool]:
        """Whether each of a table's objects is sound. Only those that changed since the last run are read."""
        with suppress(FileNotFoundError):
            names = [f"{FOLDER}/{table}/{name}" for name in os.listdir(self.root / FOLDER / table) if name[0] != "."]  # noqa: PTH208
            return {name: self.holds(name) for name in names}
        return {}

    def holds(self, name: str) -> bool:
        """Whether the object is there and sound."""
        try:
            changed, known = os.stat(f"{self.root}/{name}").st_ctime_ns, self._verified  # noqa: PTH116 - For speed.
            return (changed < known.before_ns and name not in known.damaged) or is_sound(self.root / name)
        except FileNotFoundError:
            return False

    def note_verified(self) -> None:
        """For a writer that has finished, to spare later commands the reading of what it wrote."""
        (path := self.root / VERIFIED).touch()
        now = path.stat().st_ctime_ns
        surveys = [self.survey(folder.name) for folder in (self.root / FOLDER).glob("*/")]
        write_record(path, Verified(now, [name for each in surveys for name in each if not each[name]]), durable=False)

    @cached_property
    def _verified(self) -> Verified:
        found = read_record(self.root / VERIFIED, Verified) or Verified()
        return found if found.before_ns <= time.time_ns() else Verified()  # It was written under a wrong clock.
