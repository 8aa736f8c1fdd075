"""Whether prices, filings and macro series still arrive. None where there is nothing to measure."""

from collections.abc import Mapping, Sequence

import numpy as np

from gbm_pipeline.errors import some
from gbm_pipeline.monitoring.readings import Reading, at_most

MOST_SILENT_NAMES, FEWEST_SILENT_NAMES = 0.1, 3
"""Markets lose 1% to 3% of their names in three months. In a small universe, one or two are no sign of a dead feed."""
LARGEST_FALL_IN_FILINGS, FEWEST_FILINGS = 0.5, 6


def silent_prices(silent: int, names: int) -> Reading | None:
    if not names:
        return None
    alarm = f"{silent:,} of {names:,} names have lost their price, or it stood still for a week. Check the price feed."
    return at_most(silent / names, max(MOST_SILENT_NAMES, (FEWEST_SILENT_NAMES - 1) / names), alarm)


def missing_filings(counts: Sequence[int]) -> Reading | None:
    """From each month's number of filings. They come in seasons, so the same three months of each year are compared.

    A year in which the feed was already dead is passed over.
    """
    recent, *earlier = [sum(counts[end - 3 : end]) for end in range(len(counts), 2, -12)] or [0]
    if not (usual := next((count for count in earlier if count >= FEWEST_FILINGS), 0)):
        return None
    alarm = f"{recent:,} filings came in three months, against {usual:,} in that season before. Update the filings."
    return at_most(1 - recent / usual, LARGEST_FALL_IN_FILINGS, alarm)


def expired_series(known: Mapping[str, np.ndarray]) -> Reading | None:
    """From each series' value at every month's close, NaN where it had no current one."""
    if not (begun := {name: values for name, values in known.items() if not np.isnan(values).all()}):
        return None
    expired = [name for name, values in begun.items() if np.isnan(values[-1])]
    return at_most(len(expired), 0, f"No current value of {some(expired)}. Update the series, or remove it.")
