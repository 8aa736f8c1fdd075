"""Stability selection, from the months of one training window alone."""

from functools import partial

import numpy as np

from gbm_pipeline.common.arrays import correlation
from gbm_pipeline.models.data import TrainingSet

CHUNKS = 3
AGREEING_CHUNKS = 2


def _month_ics(data: TrainingSet, month: int) -> np.ndarray:
    rows = data.rows(month, month)
    outcome = data.percentile[rows].astype(float)
    return np.array([correlation(column, outcome) for column in data.values[rows].T.astype(float)])


def stable_features(data: TrainingSet, months: np.ndarray, min_t: float) -> np.ndarray:
    """A mask of the features whose mean monthly IC has one sign, with |t| above `min_t`, in two of three chunks.

    Features that are the same for every stock have no IC and stay. So does the strongest, if no other would.
    """
    ics = np.array([data.cached(("ics", month), partial(_month_ics, data, month)) for month in months])
    same_for_all, ics = np.isnan(ics).all(0), np.nan_to_num(ics)

    def t_statistic(chunk: np.ndarray) -> np.ndarray:
        # Labels of several months overlap, so fewer of them are independent.
        return chunk.mean(0) / (chunk.std(0) + 1e-12) * np.sqrt((len(chunk) - 1) / data.horizon)

    t = np.array([t_statistic(chunk) for chunk in np.array_split(ics, CHUNKS)])
    kept = np.maximum((t > min_t).sum(0), (t < -min_t).sum(0)) >= AGREEING_CHUNKS
    if not kept.any():
        kept[np.abs(t_statistic(ics)).argmax()] = True
    return kept | same_for_all
