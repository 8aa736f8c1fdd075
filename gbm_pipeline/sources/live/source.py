"""The downloaded source folder, as the pipeline reads it. Reading never makes a request."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from gbm_pipeline.common import closes
from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.live.state import State, live_root, requested, wanted_series
from gbm_pipeline.sources.source import Source
from gbm_pipeline.store.profile import Profile

if TYPE_CHECKING:
    from gbm_pipeline.sources.folder import SourceFolder


class LiveSource(Source):
    unadjusted = True

    def __init__(self, settings: Settings, state: State) -> None:
        super().__init__(settings, state.path(settings))
        self.state = state
        self.notes = state.gaps

    def signature(self, *parts: str) -> list[str]:
        return [self.state.signatures.get(part, "") for part in parts]

    @property
    def last_month(self) -> Month:
        """The fetch has already waited for late prices."""
        return self._last_closed_month

    @cached_property
    def profile(self) -> Profile:
        stored, unit = super().profile, self.settings.data.price_unit
        latest = {name: (day, close * unit) for name, (day, close) in self.state.quotes.items()}
        newer = {name: latest[name] for name, (day, _) in stored.quotes.items() if latest.get(name, [""])[0] >= day}
        reasons = {name: (self.state if name in newer else stored).doubts.get(name) for name in stored.quotes}
        doubts = {name: why for name, why in reasons.items() if why}
        return replace(stored, quotes=stored.quotes | newer, doubts=doubts, recent_splits=self.state.recent_splits)


class UnfetchedSource(Source):
    """Stands in before the first fetch, so that Dagster can load the assets and the schedule that will make it."""

    def signature(self, *parts: str) -> list[str]:
        return ["unfetched"]

    @cached_property
    def profile(self) -> Profile:
        live, last = requested(self.settings, None), closes.newest_closed(self.settings.data.exchange)
        provides = ["high and low", "splits", "volume", *["filings", "sectors"] * live.filings]
        provides += [f"macro:{series}" for series in wanted_series(self.settings, live)]
        return Profile(min(str(live.history_start), last), last, sorted(provides))

    @cached_property
    def folder(self) -> SourceFolder:
        raise self._nothing_yet()

    def keep_profile(self) -> None:
        raise self._nothing_yet()

    def _nothing_yet(self) -> GbmError:
        return GbmError(f"{self.settings.data_dir} holds no live data yet; download some with `gbm fetch`")


def open_live(settings: Settings) -> Source:
    state = State.find(settings)
    return LiveSource(settings, state) if state else UnfetchedSource(settings, live_root(settings))
