"""What a data directory has downloaded, and what its settings ask for."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.config.base import Values
from gbm_pipeline.config.live import REMEMBERED_KEYS, UNIVERSE_KEYS, Live
from gbm_pipeline.errors import GbmError
from gbm_pipeline.store.files import read_record, write_record

DEFAULT_HISTORY_START = "2005-01"
WARM_UP_MONTHS = 36
POINTER = "current.json"


def live_root(settings: Settings) -> Path:
    return settings.data_dir / "live"


@dataclass(frozen=True)
class State:
    """Replacing this one file switches readers to a new source folder."""

    folder: str
    signatures: dict[str, str]
    """A digest of each part's content, so that a part which a fetch left alone keeps its months fresh."""
    request: Values
    """The remembered settings."""
    request_digest: str
    through: Month
    checked_on: str
    """When the fetch began, in New York time. Earlier versions kept only the day."""
    covered: dict[str, dict[str, str]]
    """For prices, filings and macro: each ticker, CIK or series, and the close up to which it is stored whole."""
    lags: dict[str, int]
    gaps: list[str]
    """What is missing, in words."""
    quotes: dict[str, tuple[str, float]] = field(default_factory=dict)
    """Each ticker's newest date and close, past `through`. Kept out of the folder, so that no month goes stale."""
    doubts: dict[str, str] = field(default_factory=dict)
    """Why some of those must not size an order."""
    recent_splits: dict[str, dict[str, float]] = field(default_factory=dict)
    """The splits in the last months of those quotes."""

    @classmethod
    def find(cls, settings: Settings) -> State | None:
        record = read_record(path := live_root(settings) / POINTER, cls)
        if record is None and path.exists():
            # Starting afresh would delete the history of names that Yahoo no longer has.
            raise GbmError(f"{path} is damaged; restore it, or move {path.parent} aside to download everything again")
        return record

    def save(self, settings: Settings) -> None:
        write_record(live_root(settings) / POINTER, self)

    def path(self, settings: Settings) -> Path:
        return live_root(settings) / "sources" / self.folder


def requested(settings: Settings, state: State | None) -> Live:
    """The [live] settings, completed from the last fetch."""
    given = settings.live.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    remembered = dict(state.request) if state else {}
    for key in UNIVERSE_KEYS:
        (remembered if any(given.get(name) for name in UNIVERSE_KEYS) else given).pop(key, None)
    # The start of history shapes every fit, so `start` moves it only where the default would leave no warm-up.
    first = min(DEFAULT_HISTORY_START, months.shift(settings.start or "9999-01", -WARM_UP_MONTHS))
    return Live.model_validate({"history_start": first, **remembered, **given})


def to_remember(live: Live) -> Values:
    return live.model_dump(mode="json", include=set(REMEMBERED_KEYS))


def wanted_series(settings: Settings, live: Live) -> list[str]:
    """The named series, and those that other settings rely on."""
    relied_on = [gate.series for gate in settings.portfolio.gates] + [settings.evaluation.risk_free] * bool(live.macro)
    return sorted({*live.macro, *(name.upper() for name in relied_on)})


def macro_lags(settings: Settings) -> dict[str, int]:
    return {series.upper(): days for series, days in settings.data.macro_lags.items()}
