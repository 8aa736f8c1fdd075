"""Position caps and neutrality, for one month's held names."""

import numpy as np

TOLERANCE = 1e-12


def capped(sizes: np.ndarray, cap: float) -> np.ndarray:
    """Sizes of at most `cap`, with the excess spread over the rest. What cannot be placed stays in cash."""
    total = sizes.sum()
    while (sizes > cap).any():
        full = sizes >= cap
        sizes = np.where(full, cap, sizes * (total - cap * full.sum()) / (sizes[~full].sum() or 1))
    return sizes


def neutralised(weights: np.ndarray, exposures: np.ndarray, cap: float) -> np.ndarray:
    """The nearest weights with `exposures @ weights == 0`, each on its own side and within `cap`.

    Distance is relative to each position's size. The gross exposure is kept as far as the cap allows.
    """
    gross, side = np.abs(weights).sum(), np.sign(weights)
    free = np.abs(weights)
    for _ in range(len(weights)):
        moves = exposures * free
        weights = weights - np.linalg.lstsq(moves @ exposures.T, exposures @ weights)[0] @ moves
        if not (crossed := side * weights < -TOLERANCE).any():
            break
        weights[crossed], free[crossed] = 0, 0
    weights[np.abs(weights) < TOLERANCE] = 0
    if not weights.any():
        return weights
    return weights * min(gross / np.abs(weights).sum(), cap / np.abs(weights).max())
