"""A source: a folder of files, what it provides, and signatures that change when its files do."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gbm_pipeline.common import closes, months
from gbm_pipeline.common.code_versions import code_version
from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.parts import PARTS, find_part, passed_over, vendors_files
from gbm_pipeline.store.files import digest_of, read_record, write_record
from gbm_pipeline.store.profile import Profile

if TYPE_CHECKING:
    from gbm_pipeline.sources.folder import SourceFolder

READERS = "gbm_pipeline.sources.folder"


@dataclass(frozen=True)
class KeptProfile:
    of: str
    """A digest of the files, the settings and the code that it was read with."""
    profile: Profile


def file_signature(path: Path) -> list[tuple[str, int, int, int]]:
    """Changes whenever the file, or any file in the folder, is written, added or removed."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    try:
        found = [(file.name, file.stat()) for file in files]
    except FileNotFoundError as error:
        raise GbmError(f"{error.filename} does not exist") from None
    return [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in found]


class Source:
    """A user's source folder."""

    unadjusted = False
    """Whether the close and volume are known to be as traded."""

    def __init__(self, settings: Settings, path: Path) -> None:
        self.settings = settings
        self.path = path
        self.identity = Path(settings.source).name
        """Sources with other identities are stored side by side. A copy has the same, so it refits nothing."""
        self.notes: list[str] = []
        """What the source knows to be missing from it."""

    @cached_property
    def folder(self) -> "SourceFolder":
        from gbm_pipeline.sources.folder import SourceFolder

        return SourceFolder(self.path, self.settings.data)

    @cached_property
    def _signatures(self) -> dict[str, str]:
        if not self.path.is_dir():
            raise GbmError(f"the source {self.path} is not a folder; give a folder with prices, `live` or `demo`")
        found = {part: find_part(self.path, part) for part in PARTS}
        spelling = [self.settings.data.date_order, self.settings.data.decimal]
        # A vendor's files are read in the light of each other, and may hold any part.
        shipped = [file_signature(path) for paths in vendors_files(self.path).values() for path in paths]
        own = {part: path and [file_signature(path), spelling] for part, path in found.items()}
        return {part: digest_of([own[part], shipped, spelling] if shipped else own[part]) for part in PARTS}

    def signature(self, *parts: str) -> list[str]:
        return [self._signatures[part] for part in parts]

    @cached_property
    def profile(self) -> Profile:
        """Reading it validates the source's files, so mistakes surface before anything is stored."""
        return self.kept_profile() or self.folder.profile()

    def kept_profile(self) -> Profile | None:
        """What an earlier command found, unless the files have changed since. Reads none of them."""
        basis, kept = self._profile_basis, read_record(self._profile_file, KeptProfile)
        if kept is None or kept.of != basis:
            return None
        # Under a wrong clock, prices were left out that count now, or counted that do not yet.
        today, newest = str(months.today()), max((day for day, _ in kept.profile.quotes.values()), default="")
        return kept.profile if kept.profile.read_on in (None, today) and newest <= today else None

    @property
    def names_signature(self) -> list[str]:
        """Changes when the names of securities with permanent ids may have."""
        return [*self.signature("prices"), code_version(READERS)] if "permanent ids" in self.profile.provides else []

    @property
    def last_month(self) -> Month:
        """The newest month that may be built. One that has only just closed waits for its last prices."""
        last, days = self._last_closed_month, (day for day, _ in self.profile.quotes.values())
        return months.shift(last, -1) if closes.awaits_prices(last, self.settings.data.exchange, days) else last

    @property
    def _last_closed_month(self) -> Month:
        if (last := self.profile.last) <= months.newest_finished():
            return last
        return min(last, closes.newest_closed(self.settings.data.exchange))

    def keep_profile(self) -> None:
        """Spare later commands the reading of prices."""
        write_record(self._profile_file, KeptProfile(self._profile_basis, self.profile), durable=False)

    @property
    def _profile_file(self) -> Path:
        return self.settings.data_dir / "profiles" / f"{digest_of(self.identity)}.json"

    @cached_property
    def _profile_basis(self) -> str:
        parts = self.signature(*PARTS)
        others = passed_over(self.path) if self.settings.source not in ("demo", "live") else []
        return digest_of([parts, others, self.settings.data.model_dump(), code_version(READERS)])
