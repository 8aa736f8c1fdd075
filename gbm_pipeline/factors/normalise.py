"""Normalisation within one month."""

import numpy as np

from gbm_pipeline.common.arrays import rank

SIGMAS = 3


def winsorise(values: np.ndarray) -> np.ndarray:
    """Clip one month's values to their mean +- 3 sample standard deviations. NaN is left out, and stays NaN."""
    known = values[~np.isnan(values)]
    if len(known) < 2:
        return values
    centre, limit = known.mean(), SIGMAS * known.std(ddof=1)
    return values.clip(centre - limit, centre + limit)


def normalise(values: np.ndarray) -> np.ndarray:
    """rank(winsorised) / count of known values, in (0, 1], with ties averaged. NaN stays NaN."""
    count = np.count_nonzero(~np.isnan(values))
    return rank(winsorise(values)) / count if count else values
