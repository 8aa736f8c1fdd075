"""The findings of `gbm audit`, kept beside the results they are about."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gbm_pipeline.common import months
from gbm_pipeline.config.stored import chosen
from gbm_pipeline.errors import DamagedError
from gbm_pipeline.store.files import digest_of
from gbm_pipeline.store.snapshot import Snapshot
from gbm_pipeline.store.spares import read_or_spare, write_with_spare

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
    number: int = 0
    """Its place among the audits, which neither a clock nor a copy can change. Store format 1 has none."""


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
        " ".join(f"{name}={getattr(section, name, None)!r}" for name in names.split())
        for section, names in zip((settings.portfolio, settings.costs), FORMAT_1_NAMES, strict=True)
    ]
    audited = [snapshot.fingerprints.get(table) for table in ("normalised_panel", "oos_predictions")]
    return snapshot.root / FOLDER / f"{digest_of([audited, scored, judged, *printed])}.json"


def store_audit(snapshot: Snapshot, findings: list[Finding]) -> None:
    scores = [
        snapshot.tables["oos_predictions"][model][snapshot.months("oos_predictions", model)[-1]]
        for model in snapshot.settings.models
    ]
    earlier = _audits(snapshot.root)
    number = 1 + max((audit.number for audit in earlier.values() if audit), default=0)
    for path in [path for path, audit in earlier.items() if audit is None]:
        path.unlink()
    write_with_spare(_file(snapshot), Audit(findings, scores, number))


def stored_audit(snapshot: Snapshot) -> list[Finding] | None:
    """None unless these very results have been audited."""
    audit = _read(_file(snapshot)) or _read(_file_in_format_1(snapshot))
    return audit.findings if audit else None


def standing_failures(snapshot: Snapshot, model: str) -> list[Finding]:
    """What the latest audit of the model's scores failed. Other costs, books or a new month do not clear it."""
    scores, about_them = set(snapshot.tables["oos_predictions"][model].values()), []
    for path, audit in _audits(snapshot.root).items():
        if audit is None:
            return [Finding("Record", "fail", f"{path} is damaged and may have held a failure; run `gbm audit`.")]
        if scores.intersection(audit.scores) if audit.scores else path == _file_in_format_1(snapshot):
            about_them.append(audit)
    latest = max(about_them, key=lambda audit: audit.number, default=Audit([]))
    return [found for found in latest.findings if found.status == "fail" and found.test != TOO_GOOD]


def _audits(root: Path) -> dict[Path, Audit | None]:
    return {path: _read(path) for path in (root / FOLDER).glob("*.json")}


def _read(path: Path) -> Audit | None:
    with suppress(DamagedError):
        return read_or_spare(path, Audit)
    return None
