"""The newest close of a ticker, which turns dollars into shares, and whether it can be trusted for that."""

import numpy as np

from gbm_pipeline.sources.vendors.jumps import SPLIT_SIZED, clean_jumps

QUOTE_DAYS = 85
"""Rows to look at: four months, of which the first shows the usual volume."""
RECENT_DAYS = 63
CLOSES_AGREE = 1.45


def doubt_about_quote(
    days: np.ndarray, close: np.ndarray, adjusted: np.ndarray, volume: np.ndarray, splits: np.ndarray
) -> str | None:
    """Why the last of one ticker's closes must not size an order. `splits` holds each day's ratio, or 1."""
    if len(days) < 2:
        return None
    growth, moves = (np.append(np.nan, level[1:] / level[:-1]) for level in (adjusted, close))
    # Either close may be as traded, and so fall by a listed split.
    growth, moves = (np.where(_size(g * splits) < _size(g), g * splits, g) for g in (growth, moves))
    doubtful = np.flatnonzero(_size(moves / growth) > CLOSES_AGREE).tolist()
    if _size(np.prod((moves / growth)[doubtful])) <= CLOSES_AGREE:
        doubtful = []
    last_move = growth[-1]
    jumps = clean_jumps(np.zeros(len(days)), growth, volume)
    doubtful += [row for row in jumps.standing if row >= len(days) - RECENT_DAYS]
    # Heavy trading may bear a move out, but it takes a second day to show that the price was no slip.
    if _size(last_move) > SPLIT_SIZED and len(days) - 1 not in jumps.undoing:
        doubtful.append(len(days) - 1)
    if not doubtful:
        return None
    row = max(doubtful)
    return (
        f"its close went from {close[row - 1]:,.6g} to {close[row]:,.6g} on {str(days[row])[:10]}, with no split listed"
    )


def _size(move: np.ndarray) -> np.ndarray:
    return np.maximum(move, 1 / move)
