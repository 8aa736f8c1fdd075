"""The findings of the last `gbm audit`, kept beside the results they are about."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Literal

from gbm_pipeline.store.files import digest_of, read_record, write_record

if TYPE_CHECKING:
    from pathlib import Path

    from gbm_pipeline.results import Results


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
    return results.snapshot.root / "audits" / f"{digest_of(about)}.json"


def store_audit(results: Results, findings: list[Finding]) -> None:
    write_record(_file(results), {"findings": [asdict(finding) for finding in findings]})


def stored_audit(results: Results) -> list[Finding] | None:
    """None unless these very results have been audited."""
    record = read_record(_file(results))
    return [Finding(**found | {"details": tuple(found["details"])}) for found in record["findings"]] if record else None
