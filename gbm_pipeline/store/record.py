"""The record of published books. An entry stays for good, whatever settings or data do later."""

from dataclasses import replace
from pathlib import Path

from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.errors import DamagedError
from gbm_pipeline.store.files import digest_of
from gbm_pipeline.store.objects import Objects
from gbm_pipeline.store.profile import Profile
from gbm_pipeline.store.snapshot import Snapshot

FOLDER = "published"
PINNED = (
    "holdings",
    "floored_holdings",
    "oos_predictions",
    "shap_values",
    "normalised_panel",
    "factor_panel",
    "fundamentals",
    "listings",
)


def shelf(settings: Settings, source: Profile) -> str:
    """Demo books must never pass for real ones, so each kind of source has a record of its own."""
    kind = "live" if settings.source == "live" else "demo" if source.synthetic else "folder"
    return f"{FOLDER}/{kind}"


def _folder(snapshot: Snapshot) -> str:
    return shelf(snapshot.settings, snapshot.source)


def put_on_record(snapshot: Snapshot) -> None:
    """Record the newest book, and those of any months since the last on record, unless they are there already."""
    booked, on_record = snapshot.months("holdings"), recorded_months(snapshot)
    for month in [m for m in booked[:-1] if on_record and m > on_record[-1]] + booked[-1:]:
        tables = {
            table: {model: {month: files[month]} for model, files in snapshot.tables[table].items() if month in files}
            for table in PINNED
        }
        content, folder = digest_of(tables), f"{_folder(snapshot)}/{month}"
        earlier = [path.stem for path in (snapshot.root / folder).glob("*.json")]
        if not any(name.endswith(content) for name in earlier):
            entry = replace(snapshot, tables=tables, metadata={})
            Objects(snapshot.root).make_durable(entry.objects())
            entry.save(f"{folder}/{len(earlier) + 1:04d}-{content}.json")


def recorded_months(like: Snapshot) -> list[Month]:
    return months_on(like.root, _folder(like))


def months_on(root: Path, shelf: str) -> list[Month]:
    return sorted({path.parent.name for path in (root / shelf).glob("*/*.json")})


def first_published(like: Snapshot, month: Month) -> Snapshot | None:
    return first_on(like.root, _folder(like), month)


def first_on(root: Path, shelf: str, month: Month) -> Snapshot | None:
    """The book for `month` as it first stood, from that kind of source. A later entry never stands in for it."""
    paths = sorted((root / shelf / month).glob("*.json"))
    if paths and not paths[0].name.startswith("0001-"):
        raise DamagedError(f"the first entry in {paths[0].parent} is gone; restore it from a backup")
    return read_entry(root, paths[0]) if paths else None


def entry_files(root: Path) -> list[Path]:
    return sorted((root / FOLDER).glob("*/*/*.json"))


def read_entry(root: Path, path: Path) -> Snapshot:
    entry = Snapshot.find(root, path.relative_to(root).as_posix())
    if entry is None or not path.stem.endswith(digest_of(entry.tables)):
        raise DamagedError(f"{path} is damaged, so that published book is unknown; restore it from a backup")
    return entry


def has_live_books(root: Path) -> bool:
    return (root / FOLDER / "live").exists()
