"""Dividends and splits, as they reach a holder of shares. Matrices are days by names."""

from fractions import Fraction

import numpy as np

SMALLEST_DIVIDEND = 2e-5
"""As a share of the price."""
PRECISION = 3e-7
"""Of a dividend worked out from four single-precision prices, as a share of the price."""
LARGEST_USUAL_GAP = 1.3
"""Between a day's total return and its close's own move. More is seldom a dividend."""
LARGEST_SPLIT_TERM = 20
RATIO_ROUNDING = 2e-4
"""A ratio written as 0.3333 stands for a third."""


def in_cents(closes: np.ndarray) -> np.ndarray:
    """Undoes single precision, in which vendors send 20.96 as 20.959999, and which would cost an account its cents."""
    return np.where(np.abs(closes - closes.round(2)) < PRECISION * closes, closes.round(2), closes)


def dividends(previous: np.ndarray, close: np.ndarray, total_return: np.ndarray) -> np.ndarray:
    """Cash for each share on its ex-date: the part of the total return that the close does not show.

    `previous` is the close before, in the day's own shares. Yahoo takes a dividend off the earlier close, while CRSP
    adds it to the later one, so the reading that gives the rounder amount is taken.
    """
    taken_off, added = previous - close / (1 + total_return), previous * (1 + total_return) - close
    share = np.nan_to_num(taken_off / previous)
    # Rounded prices err both ways, so the largest negative dividend shows how much is noise.
    noise = share.min(0, initial=0, where=~is_unusual(previous, close, total_return))
    is_paid = share > np.maximum(-3 * noise, SMALLEST_DIVIDEND)
    paid = taken_off
    for reading, decimals in ((taken_off, 4), (taken_off, 3), (added, 2), (taken_off, 2)):
        rounded = reading.round(decimals)
        paid = np.where(np.abs(reading - rounded) < PRECISION * previous, rounded, paid)
    return np.where(is_paid, paid, 0)


def is_unusual(previous: np.ndarray, close: np.ndarray, total_return: np.ndarray) -> np.ndarray:
    """Where the close and the return part as at a wrong price or an unlisted split. A false jump has no return."""
    gap = previous * (1 + np.nan_to_num(total_return)) / close
    return (gap > LARGEST_USUAL_GAP) | (gap < 1 / LARGEST_USUAL_GAP)


def after_split(shares: float, ratio: float) -> float:
    """The shares held afterwards. A holder of whole shares stays one, and is paid cash for the rest.

    Vendors list a spin-off as a split with an odd ratio, such as 1.046, though it leaves the share count alone.
    """
    larger = Fraction(max(ratio, 1 / ratio)).limit_denominator(LARGEST_SPLIT_TERM)
    simple = larger if ratio > 1 else 1 / larger
    if abs(simple / ratio - 1) > RATIO_ROUNDING:
        simple = Fraction(min(ratio, 1))
    return float(int(Fraction(shares) * simple) if shares % 1 == 0 else shares * simple)
