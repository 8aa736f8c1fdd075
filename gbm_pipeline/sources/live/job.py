"""One fetch: the stored folder it reads, the replies it keeps, and the folder it writes."""

import gzip
import shutil
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from gbm_pipeline.common import closes
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.sessions import month_ends
from gbm_pipeline.config import Settings
from gbm_pipeline.config.live import Live
from gbm_pipeline.errors import FetchError, OfflineError
from gbm_pipeline.sources.live.access import Access
from gbm_pipeline.sources.live.findings import Findings
from gbm_pipeline.sources.live.service import Progress, Service
from gbm_pipeline.sources.live.state import State, live_root
from gbm_pipeline.store.files import digest, digest_of, read_record, write_atomically, write_record

# In a small universe one or two failures are no sign of an outage.
FEWEST_FAILURES = 3


@dataclass(frozen=True)
class Unfinished:
    basis: str
    name: str
    """Of the folder that holds its replies."""


class Job:
    def __init__(
        self, settings: Settings, live: Live, state: State | None, refresh: bool, progress: Progress | None
    ) -> None:
        self.settings = settings
        self.live = live
        self.state = state
        self.refresh = refresh
        self.access = Access.load()
        self.first = pd.Timestamp(str(live.history_start))
        self.began = closes.now()
        # Fixed before the first request: a reply from before the close must not count because the fetch ended after it.
        self.newest = closes.newest_closed(settings.data.exchange)
        self.awaits_prices = False
        self.changes = Findings()
        self.gaps = Findings()
        self.covered = {part: dict(state.covered[part]) if state else {} for part in ("prices", "filings", "macro")}
        self.quotes = dict(state.quotes) if state else {}
        self.recent_splits = dict(state.recent_splits) if state else {}
        self.doubts = dict(state.doubts) if state else {}
        self._progress = progress
        self.scratch = live_root(settings) / "unfinished"
        self.raw = live_root(settings) / "raw" / self._resume_or_begin()
        self.output = self.scratch / "source"
        shutil.rmtree(self.output, ignore_errors=True)
        self.output.mkdir()

    def _resume_or_begin(self) -> str:
        """Replies to an unfinished fetch are used again while they answer the same question."""
        basis = digest_of([self.state and self.state.folder, self.refresh, self.first, self.newest])
        record = read_record(self.scratch / "fetch.json", Unfinished)
        if not record or record.basis != basis:
            shutil.rmtree(self.scratch, ignore_errors=True)
            record = Unfinished(basis, f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%fZ}")
            write_record(self.scratch / "fetch.json", record)
        return record.name

    def service(self, name: str, rate: float) -> closing[Service]:
        return closing(Service(name, rate, self.live, self._progress))

    def close_of(self, month: Month) -> pd.Timestamp:
        return pd.Timestamp(month_ends(month, month, self.settings.data.exchange)[0])

    @property
    def stored_close(self) -> pd.Timestamp | None:
        return self.close_of(self.state.through) if self.state else None

    def stored(self, name: str) -> Path | None:
        """A file of the current source folder, if it has one of that name."""
        path = self.state and self.state.path(self.settings) / name
        return path if path and path.exists() else None

    def carry_over(self, name: str) -> None:
        """Keep a stored file, unless a new one was written."""
        if (kept := self.stored(name)) and not (self.output / name).exists():
            write_atomically(self.output / name, kept.read_bytes())

    def write_csv(self, name: str, frame: pd.DataFrame) -> None:
        write_atomically(self.output / name, frame.to_csv(index=False, date_format="%Y-%m-%d").encode())

    def keep_reply(self, name: str, content: bytes) -> None:
        write_atomically(self.raw / f"{name}.gz", gzip.compress(content, compresslevel=3, mtime=0))

    def has_reply(self, name: str) -> bool:
        return (self.raw / f"{name}.gz").exists()

    def reply(self, name: str) -> bytes:
        return gzip.decompress((self.raw / f"{name}.gz").read_bytes())

    def require_coverage(self, failed: int, expected: int, what: str, setting: str) -> None:
        floor = getattr(self.settings.checks, setting)
        if failed >= min(FEWEST_FAILURES, max(expected, 1)) and expected - failed < floor * expected - 1e-9:
            raise self.stop(f"only {expected - failed:,} of {expected:,} {what} arrived, below checks.{setting}")

    def stop(self, reason: str, offline: bool = False) -> FetchError:
        advice = "`gbm fetch` resumes where this stopped."
        kind = OfflineError if offline else FetchError
        return kind(" ".join([f"{reason}, so nothing new was stored.", *self.gaps.lines(), advice]))

    def signatures(self) -> dict[str, str]:
        """A digest of the content of each part written."""
        return {
            part.stem: digest_of(
                [
                    (file.name, digest(file.read_bytes()))
                    for file in (sorted(part.iterdir()) if part.is_dir() else [part])
                ]
            )
            for part in sorted(self.output.iterdir())
        }
