"""The findings of `gbm audit`, kept beside the results they are about."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gbm_pipeline.common import months
from gbm_pipeline.config.stored import chosen
from gbm_pipeline.store.files import digest_of, read_record, write_record
from gbm_pipeline.store.snapshot import Snapshot

FOLDER = "audits"
FORMAT_1_NAMES = (
    "inception side quantiles top_n weighting target_vol max_weight sector_neutral beta_neutral "
    "exit_band smoothing gates",
    "spread_bps impact capital borrow_bps",
)
TOO_GOOD = "Too good to be true"
"""Every run makes this test for itself."""


@dataclass(frozen=True)
class Finding:
    test: str
    status: Literal["pass", "fail"]
    summary: str
    details: tuple[str, ...] = ()
    """Findings to weigh, which never fail the audit."""


@dataclass(frozen=True)
class Audit:
    findings: list[Finding]
    scores: list[str] = field(default_factory=list)
    """The files of the newest scores that were audited."""


def _file(snapshot: Snapshot) -> Path:
    audited, settings = (
        [snapshot.fingerprints.get(table) for table in ("normalised_panel", "oos_predictions")],
        snapshot.settings,
    )
    about = [audited, settings.inception, *chosen([settings.evaluation, settings.portfolio, settings.costs])]
    return snapshot.root / FOLDER / f"{digest_of(about)}.json"


def _file_in_format_1(snapshot: Snapshot) -> Path:
    """It was named by how the settings of the time printed."""
    settings, evaluation = snapshot.settings, snapshot.settings.evaluation
    scored = [m for m in snapshot.months("oos_predictions") if (settings.inception or m) <= m <= (settings.end or m)]
    judged = min(
        scored[-1:] + ([months.shift(evaluation.holdout, -1)] if evaluation.holdout and not evaluation.reveal else []),
        default=None,
    )
    printed = [
        " ".join(f"{name}={getattr(section, name)!r}" for name in names.split())
        for section, names in zip((settings.portfolio, settings.costs), FORMAT_1_NAMES, strict=True)
    ]
    audited = [snapshot.fingerprints.get(table) for table in ("normalised_panel", "oos_predictions")]
    return snapshot.root / FOLDER / f"{digest_of([audited, scored, judged, *printed])}.json"


def store_audit(snapshot: Snapshot, findings: list[Finding]) -> None:
    scores = [
        snapshot.tables["oos_predictions"][model][snapshot.months("oos_predictions", model)[-1]]
        for model in snapshot.settings.models
    ]
    write_record(_file(snapshot), Audit(findings, scores))


def stored_audit(snapshot: Snapshot) -> list[Finding] | None:
    """None unless these very results have been audited."""
    audit = read_record(_file(snapshot), Audit) or read_record(_file_in_format_1(snapshot), Audit)
    return audit.findings if audit else None


def standing_failures(snapshot: Snapshot, model: str) -> list[Finding]:
    """What the latest audit of the model's scores failed. Other costs, books or a new month do not clear it."""
    scores = set(snapshot.tables["oos_predictions"][model].values())
    for path in sorted((snapshot.root / FOLDER).glob("*.json"), key=lambda path: -path.stat().st_mtime_ns):
        audit = read_record(path, Audit)
        if audit and (scores.intersection(audit.scores) if audit.scores else path == _file_in_format_1(snapshot)):
            return [found for found in audit.findings if found.status == "fail" and found.test != TOO_GOOD]
    return []
