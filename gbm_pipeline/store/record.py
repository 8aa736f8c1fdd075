"""The record of published books. An entry pins one month's files for good, whatever settings or data do later."""

from dataclasses import replace
from pathlib import Path

from gbm_pipeline.months import Month
from gbm_pipeline.store.files import digest_of
from gbm_pipeline.store.snapshot import Snapshot

FOLDER = "published"
PINNED = ("holdings", "oos_predictions", "shap_values", "normalised_panel", "factor_panel", "fundamentals", "listings")


def put_on_record(snapshot: Snapshot) -> None:
    """Record the newest book, and those of any months since the last on record, unless they are there already."""
    booked = [m for m in snapshot.months("holdings") if m <= (snapshot.settings["end"] or m)]
    on_record = recorded_months(snapshot.root)
    for month in [m for m in booked[:-1] if on_record and m > on_record[-1]] + booked[-1:]:
        tables = {
            table: {model: {month: files[month]} for model, files in snapshot.tables[table].items() if month in files}
            for table in PINNED
        }
        content, folder = digest_of(tables), snapshot.root / FOLDER / month
        earlier = sorted(path.stem for path in folder.glob("*.json"))
        if not any(name.endswith(content) for name in earlier):
            entry = replace(snapshot, tables=tables, metadata={})
            entry.save(f"{FOLDER}/{month}/{len(earlier) + 1:04d}-{content}.json")


def recorded_months(root: Path) -> list[Month]:
    return sorted({path.parent.name for path in (root / FOLDER).glob("*/*.json")})


def entries(root: Path, month: Month) -> list[Snapshot]:
    """Every book published for `month`, oldest first."""
    names = sorted(str(path.relative_to(root)) for path in (root / FOLDER / month).glob("*.json"))
    return [entry for name in names if (entry := Snapshot.find(root, name))]
