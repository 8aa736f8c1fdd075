"""What a check is: a function from a month's metadata and the settings to a measurement."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from gbm_pipeline.config import Settings
from gbm_pipeline.store.manifests import Metadata

# In a small universe one or two unlucky names are no sign of bad data.
FEWEST_CASES = 3


class Measurement(NamedTuple):
    passed: bool
    value: float
    limit: float
    words: str
    """What was found, and what to do if that fails."""


@dataclass(frozen=True)
class Check:
    measure: Callable[[Metadata, Settings], Measurement | None]
    """None where the month has nothing to measure."""
    blocking: bool = True
    """A month that fails is not stored. Otherwise Dagster shows a warning."""

    @property
    def name(self) -> str:
        return self.measure.__name__

    @property
    def description(self) -> str:
        return self.measure.__doc__ or ""


def warning(measure: Callable[[Metadata, Settings], Measurement | None]) -> Check:
    return Check(measure, blocking=False)


def share_at_most(
    cases: int, total: int, limit: float, what: str, setting: str, fewest: int | None = None
) -> Measurement:
    fails = cases >= (fewest or min(FEWEST_CASES, max(total, 1))) and cases > limit * total + 1e-9
    advice = f"; mend the source, or change {setting}" * fails
    return Measurement(not fails, cases / max(total, 1), limit, f"{cases:,} of {total:,} {what}{advice}")
