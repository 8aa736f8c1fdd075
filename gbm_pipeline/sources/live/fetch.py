"""A whole fetch: decide what is due, write a new source folder beside the current one, and switch to it."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from gbm_pipeline.common import closes, months
from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.config.live import UNIVERSE_KEYS, Live
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.live.access import Access
from gbm_pipeline.sources.live.findings import REBUILT
from gbm_pipeline.sources.live.state import State, macro_lags, requested, to_remember, wanted_series
from gbm_pipeline.store.files import digest, digest_of, write_atomically
from gbm_pipeline.store.manifests import Store
from gbm_pipeline.store.record import has_live_books
from gbm_pipeline.store.snapshot import POINTER, Snapshot

if TYPE_CHECKING:
    from gbm_pipeline.sources.live.job import Job
    from gbm_pipeline.sources.live.service import Progress


@dataclass(frozen=True)
class Fetched:
    through: Month
    """The last finished month that is stored."""
    tickers: int
    changed: bool
    changes: list[str]
    """What was repaired or revised, and what the services revised that was not adopted."""
    gaps: list[str]
    """What is missing."""
    log: Path
    """The same lines, with every name."""


def wanted_month(settings: Settings) -> Month:
    return min(settings.end or "9999", closes.newest_closed(settings.data.exchange))


def lacks_data(settings: Settings) -> bool:
    """Makes no request."""
    state = State.find(settings)
    return state is None or _asks_for_other_data(settings, state) or state.through < wanted_month(settings)


def _asks_for_other_data(settings: Settings, state: State) -> bool:
    return state.request_digest != _request_digest(settings, requested(settings, state))


def is_due(settings: Settings) -> bool:
    """Whether `gbm run` should download. A service that had no more is asked again, ever less often."""
    if (state := State.find(settings)) is None or _asks_for_other_data(settings, state):
        return True
    if state.through >= (wanted := wanted_month(settings)):
        return False
    if not state.checked_on.startswith(f"{months.today()}T"):
        return True
    checked, close = datetime.fromisoformat(state.checked_on), closes.last_close(wanted, settings.data.exchange)
    return close is not None and (
        checked < close.time + closes.SETTLING or closes.is_time_to_retry(close.time, checked)
    )


def update(settings: Settings, refresh: bool = False, progress: Progress | None = None) -> Fetched:
    """Download the finished months that are not stored, and whatever failed before. `refresh` revises the past too.

    Raises `FetchError`, leaving the stored data as it was, if too little arrives.
    """
    _check_request(requested(settings, State.find(settings)))
    from gbm_pipeline.sources.live import universe
    from gbm_pipeline.sources.live.filings import update_filings
    from gbm_pipeline.sources.live.job import Job
    from gbm_pipeline.sources.live.macro import update_macro
    from gbm_pipeline.sources.live.prices import update_prices

    with Store(settings.data_dir).writer_lock():
        state = State.find(settings)
        live = requested(settings, state)
        snapshot = Snapshot.read(settings.data_dir, POINTER)
        published = has_live_books(settings.data_dir) or bool(snapshot and snapshot.settings.source == "live")
        if state and live.history_start != (first := state.request["history_start"]):
            if published and not refresh:
                raise GbmError(
                    f"the stored history begins in {first}, and beginning in {live.history_start} would change "
                    "every score; do that with `gbm fetch --refresh`"
                )
            refresh = True
        job = Job(settings, live, state, refresh, progress)
        spans = universe.settled_spans(job, universe.asked_spans(job), published)
        through, histories = update_prices(job, sorted(set(spans["ticker"])))
        first_priced = {ticker: bars.index[0] for ticker, bars in histories.items()}
        universe.write_spans(job, spans, first_priced)
        if live.filings:
            update_filings(job, first_priced, through)
        elif job.stored("securities.csv"):
            job.covered["filings"] = {}
            job.changes.add(f"Dropped from the stored months, {REBUILT}", "the SEC's filings and sectors")
        update_macro(job, through)
        changed = _switch(job, through)
    return Fetched(through, len(histories), changed, job.changes.lines(), job.gaps.lines(), job.raw / "log.txt")


def _check_request(live: Live) -> None:
    if not any(getattr(live, key) for key in UNIVERSE_KEYS):
        raise GbmError("name the stocks to download: `gbm fetch --tickers AAPL,MSFT,...`, or set live.tickers")
    if str(live.history_start) > months.newest_finished():
        raise GbmError(f"history cannot begin in {live.history_start}, which is not a finished month")
    if live.filings:
        Access.load().require_contact()


def _request_digest(settings: Settings, live: Live) -> str:
    files = [Path(name) for name in (live.universe_file, live.membership, live.aliases) if name]
    macro = [wanted_series(settings, live), settings.data.macro_lags]
    return digest_of([to_remember(live), macro, [digest(file.read_bytes()) for file in files if file.is_file()]])


def _switch(job: Job, through: Month) -> bool:
    """Make the written folder the current one. Returns whether it differs from the last."""
    settings, signatures = job.settings, job.signatures()
    state = State(
        folder=f"{through}-{digest_of(signatures)[:12]}",
        signatures=signatures,
        request=to_remember(job.live),
        request_digest=_request_digest(settings, job.live),
        through=through,
        checked_on=job.began.isoformat(timespec="seconds"),
        covered=job.covered,
        lags=macro_lags(settings),
        gaps=job.gaps.lines(),
        quotes=job.quotes,
        doubts=job.doubts,
        recent_splits=job.recent_splits,
    )
    lines = [f"Stored through {through}.", *job.changes.lines(None), *job.gaps.lines(None)]
    write_atomically(job.raw / "log.txt", "\n".join([*lines, ""]).encode())
    folder = state.path(settings)
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        job.output.rename(folder)
    state.save(settings)
    changed = job.state is None or job.state.folder != state.folder
    # The last folder stays, for a command that opened it a moment ago. Others leave their names before their files go.
    for old in folder.parent.iterdir() if changed else []:
        if old.name not in (state.folder, job.state and job.state.folder):
            old.rename(job.scratch / old.name)
    # While a month's last prices are awaited, the replies that have them are kept, and only the others asked for again.
    if changed or job.refresh or not job.awaits_prices:
        shutil.rmtree(job.scratch)
    return changed
