"""The newest close of a ticker, which turns dollars into shares, and whether it can be trusted for that."""

import numpy as np

from gbm_pipeline.sources.vendors.jumps import BEYOND_BELIEF, SPLIT_SIZED, Move, clean_jumps, magnitude

QUOTE_DAYS = 85
"""Rows to look at: four months, of which the first shows the usual volume."""
RECENT_DAYS = 63
CLOSES_AGREE = 1.45
WEEK = 5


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
    standing = clean_jumps(np.zeros(len(days)), growth, volume).standing
    doubtful += [move.row for move in standing if len(days) - move.row <= _days_in_doubt(move)]
    if not doubtful:
        return None
    row = max(doubtful)
    return (
        f"its close went from {close[row - 1]:,.6g} to {close[row]:,.6g} on {str(days[row])[:10]}, with no split listed"
    )


def _days_in_doubt(move: Move) -> int:
    """Heavy trading may bear a move out, but only later days show that the price was no slip."""
    if move.is_unexplained or magnitude(move.size) > BEYOND_BELIEF:
        return RECENT_DAYS
    return WEEK if move.is_quiet or magnitude(move.size) > SPLIT_SIZED else 1


def _size(move: np.ndarray) -> np.ndarray:
    return np.maximum(move, 1 / move)
