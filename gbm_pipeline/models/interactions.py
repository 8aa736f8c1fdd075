"""Interactions, read from SHAP values and the ranks of the features. Works for any learner."""

from itertools import combinations

import numpy as np

from gbm_pipeline.common.arrays import group_mean

OWN_BINS = 32
PAIR_BINS = 4


def _bins(ranks: np.ndarray, count: int) -> np.ndarray:
    return np.minimum(ranks * count, count - 1).astype(np.intp)


def pair_strengths(shap: np.ndarray, ranks: np.ndarray) -> dict[tuple[int, int], float]:
    """For each pair of columns, how much of one's contribution the other's value decides, in score units.

    A feature's own effect (its mean contribution by its own rank) is taken out. The strength is the root mean square
    of what a 4 x 4 grid of the two ranks explains of the rest, less what it would explain of noise, summed both ways.
    Both arrays are rows by features, with no NaN.
    """
    coarse = _bins(ranks.T, PAIR_BINS)
    rest = [own - group_mean(own, bins) for own, bins in zip(shap.T, _bins(ranks.T, OWN_BINS), strict=True)]
    noise = [own.var() * PAIR_BINS**2 for own in rest]
    strengths = {}
    for first, second in combinations(range(shap.shape[1]), 2):
        cell = coarse[first] * PAIR_BINS + coarse[second]
        count = np.maximum(np.bincount(cell), 1)
        explained = sum((np.bincount(cell, rest[at]) ** 2 / count).sum() - noise[at] for at in (first, second))
        strengths[first, second] = float(np.sqrt(max(explained, 0) / len(shap)))
    return strengths


def conditional_effect(contribution: np.ndarray, own: np.ndarray, inside: np.ndarray) -> float:
    """Among the rows `inside`: the mean contribution in the top half of the feature's ranks less the bottom half."""
    high, low = inside & (own > 0.5), inside & (own < 0.5)
    return float(contribution[high].mean() - contribution[low].mean()) if high.any() and low.any() else np.nan
