"""Whether a list of names can show skill. One that was drawn up later holds the winners, whatever the model does."""

from dataclasses import dataclass

import numpy as np

FEWEST_ENDINGS_A_YEAR = 0.004
"""Real markets lose from one to four names in a hundred each year."""
HANDFUL = 10
FEWEST_MONTHS = 12
LOW_RATE_A_YEAR, RATE_RISE, SURE_Z = 0.01, 4, 3.5
MOST_UNPRICED = 0.05
FEWEST_OUTSIDERS = 0.02


@dataclass(frozen=True)
class UniverseRecord:
    """What became of the scored names. The arrays have an entry for each scored month."""

    scored: np.ndarray
    endings: np.ndarray
    """Names that had been scored and were last traded in that month."""
    unpriced_share: float
    """Of the members, month by month."""
    outsider_share: float
    """Of the names with prices, those that a membership table kept out at the time."""
    is_complete: bool = False
    """The market is our own making, so no name can be missing."""

    @property
    def survivors(self) -> str | None:
        """Why the names must be taken for survivors."""
        if self.is_complete:
            return None
        if (ended := int(self.endings.sum())) - HANDFUL < FEWEST_ENDINGS_A_YEAR * self.scored.sum() / 12:
            return f"{_stop(ended)} trading in {len(self.scored)} months"
        if opening := self._months_before_endings():
            return f"{_stop(int(self.endings[:opening].sum()))} trading in the first {opening} months"
        return None

    def _months_before_endings(self) -> int:
        """A list that was drawn up midway loses names only from then on. 0 if no opening stretch looks like that."""
        months = np.arange(FEWEST_MONTHS, len(self.scored) - FEWEST_MONTHS + 1)
        scored, ended = self.scored.cumsum()[months - 1], self.endings.cumsum()[months - 1]
        at_later_rate = scored * (self.endings.sum() - ended) / np.maximum(self.scored.sum() - scored, 1)
        is_low = ended < np.minimum(LOW_RATE_A_YEAR * scored / 12, at_later_rate / RATE_RISE)
        z = is_low * (at_later_rate - ended) / np.sqrt(np.maximum(at_later_rate, 1))
        # Of the stretches that are surely short of endings, the longest with the lowest rate.
        return int(max(months[z > SURE_Z], key=lambda n: (-self.endings[:n].mean(), n), default=0))

    @property
    def flaw(self) -> str | None:
        """Why no backtest on these names can show skill."""
        if self.survivors:
            return f"its names are survivors ({self.survivors})"
        if self.unpriced_share > MOST_UNPRICED:
            return f"{self.unpriced_share:.0%} of the members have no prices, which leaves the survivors"
        return None

    @property
    def may_be_hindsight(self) -> bool:
        """Dead names alone prove nothing: a list of all who ever joined an index holds its future members too."""
        return not self.is_complete and self.outsider_share < FEWEST_OUTSIDERS


def _stop(count: int) -> str:
    return f"only {count} of the scored names stop" if count > 1 else "one scored name stops" if count else "none stops"
