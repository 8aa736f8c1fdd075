"""The findings of the last `gbm audit`, kept beside the results they are about."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

from gbm_pipeline.store.files import digest_of, read_record, write_record

if TYPE_CHECKING:
    from pathlib import Path

    from gbm_pipeline.results import Results
    from gbm_pipeline.store.snapshot import Snapshot

FOLDER = "audits"
TOO_GOOD = "Too good to be true"
"""Every run makes this test for itself."""


@dataclass(frozen=True)
class Finding:
    test: str
    status: Literal["pass", "fail"]
    summary: str
    details: tuple[str, ...] = ()
    """Findings to weigh, which never fail the audit."""


def _file(results: Results) -> Path:
    audited = [results.snapshot.fingerprints.get(table) for table in ("normalised_panel", "oos_predictions")]
    settings = results.settings
    about = [audited, results.scored_months, results.last_judged, settings.portfolio, settings.costs]
    return results.snapshot.root / FOLDER / f"{digest_of(about)}.json"


def store_audit(results: Results, findings: list[Finding]) -> None:
    newest, by_model = results.scored_months[-1], results.snapshot.tables["oos_predictions"]
    scores = [by_model[model][newest] for model in results.settings.models]
    write_record(_file(results), {"findings": [asdict(finding) for finding in findings], "scores": scores})


def stored_audit(results: Results) -> list[Finding] | None:
    """None unless these very results have been audited."""
    record = read_record(_file(results))
    return _findings(record) if record else None


def standing_failures(snapshot: Snapshot, model: str) -> list[Finding]:
    """What the latest audit of the model's scores failed. Other costs, books or a new month do not clear it."""
    scores = set(snapshot.tables["oos_predictions"][model].values())
    for path in sorted((snapshot.root / FOLDER).glob("*.json"), key=lambda path: -path.stat().st_mtime_ns):
        if (record := read_record(path)) and not scores.isdisjoint(record.get("scores", ())):
            return [found for found in _findings(record) if found.status == "fail" and found.test != TOO_GOOD]
    return []


def _findings(record: dict[str, Any]) -> list[Finding]:
    return [Finding(**found | {"details": tuple(found["details"])}) for found in record["findings"]]
