"""How a factor is declared."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gbm_pipeline.factors.window import Window

Formula = Callable[[Window], np.ndarray]

FILINGS = ("filings",)
MARKET_CAP = ("market caps",)
# Without splits, an as-filed share count times an adjusted price is wrong by every later split.
CAPS_FROM_FILINGS = ("filings", "splits")
FEWEST_SESSIONS_A_MONTH = 20
HISTORY_MONTHS = 12
"""A name is eligible only if it had a price this many months before."""


@dataclass(frozen=True)
class Factor:
    name: str
    family: str
    description: str
    compute: Formula
    """One value for each of the window's tickers."""
    days: int = 0
    """Trading days of daily data that it sees, ending on the month's last."""
    months: int = 0
    """Monthly returns that it sees, ending with the month's own."""
    needs: tuple[str, ...] = ()
    """What the source must provide; `table:NAME` is another table of the graph."""
    sign: int = 0
    """+1 where the literature expects higher values to earn more, -1 less, 0 no view. Used by `composite`."""
    ranked: bool = True
    """False for values that are the same for every stock; those come already scaled to [0, 1]."""
    mirror: bool = False
    """The exact negative of another factor, so models do not get it."""

    feature_set: str | None = None
    """The choice of `features.sets` that it belongs to."""

    @property
    def price_months(self) -> int:
        """Earlier months of daily prices that cover `days`."""
        return -(-self.days // FEWEST_SESSIONS_A_MONTH)

    def lacks(self, provides: Collection[str]) -> list[str]:
        return [need for need in unmet(self.needs, provides) if not need.startswith("table:")]

    def usable(self, provides: Collection[str]) -> bool:
        return not self.lacks(provides)


def unmet(needs: Iterable[str], provides: Collection[str]) -> list[str]:
    """Market caps that the price files do not give can be made from filings."""
    absent = [need for need in needs if need not in provides]
    parts = [part for need in absent for part in (CAPS_FROM_FILINGS if need in MARKET_CAP else [need])]
    return [part for part in dict.fromkeys(parts) if part not in provides]


def factor(family: str = "custom", **declared: Any) -> Callable[[Formula], Factor]:
    """Turn a function into a `Factor` with its name and docstring. With a `feature_set`, no more is needed."""
    return lambda compute: Factor(compute.__name__, family, compute.__doc__ or "", compute, **declared)
