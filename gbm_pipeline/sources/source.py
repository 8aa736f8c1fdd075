"""A source: a folder of files, what it provides, and signatures that change when its files do."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gbm_pipeline import months
from gbm_pipeline.config import Settings
from gbm_pipeline.errors import GbmError
from gbm_pipeline.months import Month
from gbm_pipeline.sources.parts import PARTS, find_part, passed_over
from gbm_pipeline.store.files import digest, digest_of, read_record, write_record

if TYPE_CHECKING:
    from gbm_pipeline.sources.folder import SourceFolder


@dataclass(frozen=True)
class Profile:
    """What is known of a source before any month is built."""

    first: Month
    last: Month
    """The last month whose final trading day has prices."""
    provides: list[str]
    """Which of volume, high and low, splits, traded closes, filings, sectors, membership and `macro:SERIES` it has."""
    synthetic: bool = False
    quotes: dict[str, tuple[str, float]] = field(default_factory=dict)
    """Each ticker's newest date and close. Used only to turn dollars into shares."""
    notes: list[str] = field(default_factory=list)
    """One line for each thing that had to be assumed, or left out, to read the files."""
    doubts: dict[str, str] = field(default_factory=dict)
    """For each ticker whose newest close must not size an order, the reason."""

    @property
    def macro_series(self) -> list[str]:
        return [name.removeprefix("macro:") for name in self.provides if name.startswith("macro:")]


def knows_traded_closes(provides: Collection[str]) -> bool:
    return "splits" in provides or "traded closes" in provides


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
        self.identity = settings.source
        """Sources with other identities are stored side by side."""
        self.notes: list[str] = []
        """What the source knows to be missing from it."""

    @cached_property
    def folder(self) -> SourceFolder:
        from gbm_pipeline.sources.folder import SourceFolder

        return SourceFolder(self.path, self.settings.data)

    @cached_property
    def _signatures(self) -> dict[str, str]:
        if not self.path.is_dir():
            raise GbmError(f"the source {self.path} is not a folder; give a folder with prices, `live` or `demo`")
        found = {part: find_part(self.path, part) for part in PARTS}
        spelling = [self.settings.data.date_order, self.settings.data.decimal]
        return {part: digest_of(path and [file_signature(path), spelling]) for part, path in found.items()}

    def signature(self, *parts: str) -> list[str]:
        return [self._signatures[part] for part in parts]

    @cached_property
    def profile(self) -> Profile:
        """Reading it validates the source's files, so mistakes surface before anything is stored."""
        return self.kept_profile() or self.folder.profile()

    def kept_profile(self) -> Profile | None:
        """What an earlier command found, unless the files have changed since. Reads none of them."""
        kept = read_record(self._profile_file) or {}
        return Profile(**kept["profile"]) if kept.get("of") == self._profile_basis else None

    @property
    def last_month(self) -> Month:
        return min(self.profile.last, months.newest_finished())

    def unless_changed(self) -> Source:
        """This source with what it has read so far, or a new one if the files have changed since."""
        current = open_source(self.settings)
        return self if current.signature(*PARTS) == self.signature(*PARTS) else current

    def keep_profile(self) -> None:
        """Spare later commands the reading of prices."""
        write_record(self._profile_file, {"of": self._profile_basis, "profile": vars(self.profile)}, durable=False)

    @property
    def _profile_file(self) -> Path:
        return self.settings.data_dir / "profiles" / f"{digest_of(self.identity)}.json"

    @cached_property
    def _profile_basis(self) -> str:
        parts = self.signature(*PARTS)
        others = passed_over(self.path) if self.settings.source not in ("demo", "live") else []
        return digest_of([parts, others, self.settings.data, _reader_code()])


class DemoSource(Source):
    """The synthetic market, written out as a source folder the first time it is read."""

    def __init__(self, settings: Settings) -> None:
        self._version = digest_of([settings.demo, settings.data.exchange, _reader_code("demo")])
        super().__init__(settings, settings.data_dir / "demo" / self._version)
        self.identity = f"demo {settings.demo}"

    @cached_property
    def folder(self) -> SourceFolder:
        from gbm_pipeline.sources.demo import write_demo

        if not self.path.exists():
            write_demo(self.settings.demo, self.path, self.settings.data.exchange)
        return super().folder

    def signature(self, *parts: str) -> list[str]:
        return [self._version]

    @cached_property
    def profile(self) -> Profile:
        if kept := self.kept_profile():
            return kept
        demo = self.settings.demo
        macro = [f"macro:{series}" for series in ("BAA10Y", "DGS3MO", "T10Y2Y", "VIXCLS")]
        provides = ["filings", "high and low", *macro, "sectors", "splits", "volume"]
        return Profile(months.shift(demo.end, 1 - demo.months), demo.end, provides, synthetic=True)

    def keep_profile(self) -> None:
        if not self.profile.quotes:
            quotes, doubts = self.folder.quotes()
            self.profile = replace(self.profile, quotes=quotes, doubts=doubts)
        super().keep_profile()


def _reader_code(subfolder: str = "") -> str:
    return digest(b"".join(file.read_bytes() for file in sorted((Path(__file__).parent / subfolder).glob("*.py"))))


def open_source(settings: Settings) -> Source:
    if settings.source == "demo":
        return DemoSource(settings)
    if settings.source == "live":
        from gbm_pipeline.sources.live.source import open_live

        return open_live(settings)
    return Source(settings, Path(settings.source))
