"""The record of trials, and how many of them were made on one market. Tries on another say nothing of luck here."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from gbm_pipeline.config import Settings
from gbm_pipeline.config.base import Values
from gbm_pipeline.config.stored import stored_settings
from gbm_pipeline.store.files import digest_of, read_record
from gbm_pipeline.store.profile import Profile
from gbm_pipeline.store.snapshot import Snapshot

SHARED_UNDER_ONE_NAME, SHARED_UNDER_TWO_NAMES = 0.5, 0.8
"""Sources are one market if they share this much of the shorter list of tickers, or under two names of the longer."""
CLOSES_AGREE_WITHIN = 0.1


@dataclass(frozen=True)
class TriedOn:
    """A source as it stood at a trial."""

    name: str
    quotes: dict[str, tuple[str, float]]
    """Each ticker's newest date and close; empty where they are unknown."""
    is_demo: bool = False

    @classmethod
    def of(cls, settings: Settings, quotes: dict[str, tuple[str, float]]) -> Self:
        if settings.source == "demo":
            return cls(digest_of(settings.demo.model_dump()), {}, is_demo=True)
        return cls(Path(settings.source).name, quotes)

    def is_same_market(self, other: Self) -> bool:
        """A source that was moved, renamed, extended or edited is still its market. So is one that cannot be told."""
        if self.is_demo or other.is_demo:
            return self == other
        sizes = len(self.quotes), len(other.quotes)
        needed = SHARED_UNDER_ONE_NAME * min(sizes) if self.name == other.name else SHARED_UNDER_TWO_NAMES * max(sizes)
        return not all(sizes) or sum(self._agreements(other)) >= needed

    def _agreements(self, other: Self) -> Iterator[bool]:
        """Two exchanges may use one ticker, which shows if its closes of one day differ."""
        for ticker in self.quotes.keys() & other.quotes.keys():
            (day, close), (other_day, other_close) = self.quotes[ticker], other.quotes[ticker]
            yield day != other_day or math.isclose(close, other_close, rel_tol=CLOSES_AGREE_WITHIN)


@dataclass(frozen=True)
class Trial:
    model: str
    settings: Values
    inputs: str | None = None
    """A digest of the data and of the user's own features and model. Store format 1 has none."""
    tried_on: list[TriedOn] = field(default_factory=list)
    """Store format 1 has none."""

    def counts_for(self, market: TriedOn, root: Path) -> bool:
        return any(map(market.is_same_market, self.tried_on or [self._inferred(root)]))

    def _inferred(self, root: Path) -> TriedOn:
        """Store format 1 kept a profile of each source, under its path."""
        kept = read_record(root / "profiles" / f"{digest_of(self.settings.get('source'))}.json", _KeptProfile)
        return TriedOn.of(stored_settings(self.settings, root), kept.profile.quotes if kept else {})


@dataclass(frozen=True)
class _KeptProfile:
    profile: Profile


def trials_folder(root: Path, synthetic: bool) -> Path:
    """Tries on synthetic data say nothing about luck on real data, so they are kept apart."""
    return root / "trials" / ("synthetic" if synthetic else "real")


def trials_on(settings: Settings, source: Profile, root: Path) -> int:
    """A record that cannot be read counts for every market."""
    market = TriedOn.of(settings, source.quotes)
    trials = (read_record(path, Trial) for path in trials_folder(root, source.synthetic).glob("*.json"))
    return sum(trial is None or trial.counts_for(market, root) for trial in trials)


def count_trials(snapshot: Snapshot) -> int:
    """As of now: runs that never became the active one count too."""
    return max(trials_on(snapshot.settings, snapshot.source, snapshot.root), snapshot.trials, 1)
