"""The snapshot: one file that names the active settings and every file made under them.

Readers open it once and use only the immutable files it lists, so they never see a run half done.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gbm_pipeline.errors import NotFoundError
from gbm_pipeline.months import Month
from gbm_pipeline.store.files import digest_of, read_record, write_record

POINTER = "active.json"
NO_MODEL = ""


@dataclass(frozen=True)
class Snapshot:
    root: Path
    settings: dict[str, Any]
    source: dict[str, Any]
    """The fields of the source's `Profile`, and `notes` on what it lacks."""
    factors: dict[str, dict[str, str]]
    """Each factor's family and description."""
    columns: dict[str, dict[str, str]]
    """Table to column to type."""
    tables: dict[str, dict[str, dict[Month, str]]]
    """Table to model (or `NO_MODEL`) to month to file. Months without rows are left out."""
    metadata: dict[str, dict[Month, dict[str, Any]]]
    """Per-month counts of the tables that have no model, and of the headline model's holdings."""
    fingerprints: dict[str, str]
    trials: int
    published_at: str

    @classmethod
    def find(cls, root: Path, name: str = POINTER) -> Snapshot | None:
        record = read_record(root / name)
        return cls(root=root, **record) if record else None

    @classmethod
    def open(cls, root: Path) -> Snapshot:
        if snapshot := cls.find(root):
            return snapshot
        raise NotFoundError(f"{root} holds no results yet; make some with `gbm run --source demo --data-dir {root}`")

    def save(self, name: str = POINTER) -> None:
        write_record(self.root / name, {key: value for key, value in vars(self).items() if key != "root"})

    def same_as(self, other: Snapshot) -> bool:
        """Equal in all but the time of publication."""
        first, second = ({**vars(snapshot), "published_at": None} for snapshot in (self, other))
        return digest_of(first) == digest_of(second)

    def only(self, models: list[str]) -> Snapshot:
        """As if the run had had just these of its models."""
        return replace(self, settings={**self.settings, "models": models})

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
