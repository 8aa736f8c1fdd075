"""Whether a list of names can show skill. One that was drawn up later holds the winners, whatever the model does."""

from dataclasses import dataclass

import numpy as np

FEWEST_ENDINGS_A_YEAR = 0.004
"""Real markets lose from one to four names in a hundred each year."""
HANDFUL = 10
FEWEST_EXPECTED = 3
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
        months, ended, half = len(self.scored), int(self.endings.sum()), len(self.scored) // 2
        if self.is_complete:
            return None
        if ended - HANDFUL < FEWEST_ENDINGS_A_YEAR * self.scored.sum() / 12:
            return f"{_stop(ended)} trading in {months} months"
        # A list that was drawn up midway loses names only from then on.
        expected, early = FEWEST_ENDINGS_A_YEAR * self.scored[:half].sum() / 12, int(self.endings[:half].sum())
        if expected >= FEWEST_EXPECTED and early < expected:
            return f"{_stop(early)} trading in the first {half} months"
        return None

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
