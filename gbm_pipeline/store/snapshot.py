"""The snapshot: one file that names the active settings and every file made under them.

Readers open it once and use only the immutable files it lists, so they never see a run half done.
"""

from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Self

from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.config.base import Values
from gbm_pipeline.config.stored import differences, readable_settings, stored_values
from gbm_pipeline.errors import DamagedError, NotFoundError
from gbm_pipeline.store.files import digest_of
from gbm_pipeline.store.manifests import Metadata
from gbm_pipeline.store.profile import Profile
from gbm_pipeline.store.spares import read_or_spare, write_with_spare

POINTER = "active.json"
NO_MODEL = ""


@dataclass(frozen=True)
class FactorNote:
    family: str
    description: str


@dataclass(frozen=True)
class Contents:
    source: Profile
    factors: dict[str, FactorNote]
    columns: dict[str, dict[str, str]]
    """Table to column to type."""
    tables: dict[str, dict[str, dict[Month, str]]]
    """Table to model (or `NO_MODEL`) to month to file. Months without rows are left out."""
    metadata: dict[str, dict[Month, Metadata]]
    """Of the tables that have no model, and of the headline model's holdings."""
    fingerprints: dict[str, str]
    trials: int
    published_at: str
    own_files: dict[str, str] = field(default_factory=dict, kw_only=True)
    """Digests of the user's code and scores, by path from the data directory."""


@dataclass(frozen=True)
class _Saved(Contents):
    settings: Values


@dataclass(frozen=True)
class Snapshot(Contents):
    root: Path
    settings: Settings
    retired: tuple[str, ...] = ()
    """The names of the stored settings that this version has no place for."""

    @classmethod
    def find(cls, root: Path, name: str = POINTER) -> Self | None:
        """The active results, or the entry `name`, if there are any."""
        try:
            saved = read_or_spare(root / name, _Saved)
        except DamagedError:
            if name != POINTER:
                raise
            raise DamagedError(f"{root / POINTER} is damaged; `gbm run` publishes the results again") from None
        if saved is None:
            return None
        contents = {each.name: getattr(saved, each.name) for each in fields(Contents)}
        settings, retired = readable_settings(saved.settings, root)
        return cls(**contents, root=root, settings=settings, retired=retired)

    @classmethod
    def read(cls, root: Path, name: str = POINTER) -> Self | None:
        """For writers: like `find`, but None if it is damaged beyond repair."""
        with suppress(DamagedError):
            return cls.find(root, name)
        return None

    @classmethod
    def open(cls, root: Path) -> Self:
        if snapshot := cls.find(root):
            return snapshot
        raise NotFoundError(f"{root} holds no results yet; make some with `gbm run --source demo --data-dir {root}`")

    def save(self, name: str = POINTER) -> None:
        contents = {each.name: getattr(self, each.name) for each in fields(Contents)}
        write_with_spare(self.root / name, _Saved(**contents, settings=stored_values(self.settings, self.root)))

    def same_as(self, other: Self) -> bool:
        """Equal in all but the time of publication."""
        first, second = (
            (
                each.source,
                each.factors,
                each.columns,
                each.tables,
                each.trials,
                each.own_files,
                each.retired,
                digest_of(each.metadata),
                each.settings.live.model_dump(),
            )
            for each in (self, other)
        )
        return first == second and not differences(self.settings, other.settings)

    def only(self, models: list[str]) -> Self:
        """As if the run had had just these of its models."""
        return replace(self, settings=self.settings.model_copy(update={"models": tuple(dict.fromkeys(models))}))

    def months(self, table: str, model: str | None = None) -> list[Month]:
        by_model = self.tables.get(table, {})
        return sorted({month for name, files in by_model.items() if model in (None, name) for month in files})

    def objects(self) -> set[str]:
        return {file for by_model in self.tables.values() for files in by_model.values() for file in files.values()}

    def files(
        self, table: str, model: str | None = None, first: Month | None = None, last: Month | None = None
    ) -> list[Path]:
        """In month order within each model."""
        return [
            self.root / file
            for name, files in self.tables.get(table, {}).items()
            if model in (None, name)
            for month, file in files.items()
            if (first or month) <= month <= (last or month)
        ]
