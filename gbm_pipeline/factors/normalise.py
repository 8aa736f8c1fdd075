"""Normalisation within one month."""

import numpy as np

from gbm_pipeline.common.arrays import rank

SIGMAS = 3


def winsorise(values: np.ndarray) -> np.ndarray:
    """Clip to three sample standard deviations around the mean."""
    known = values[~np.isnan(values)]
    if len(known) < 2:
        return values
    centre, reach = known.mean(), SIGMAS * known.std(ddof=1)
    return values.clip(centre - reach, centre + reach)


def normalise(values: np.ndarray) -> np.ndarray:
    """Winsorise, then take the percentile rank, in (0, 1]. Missing stays missing."""
    count = np.count_nonzero(~np.isnan(values))
    return rank(winsorise(values)) / count if count else values
