"""Momentum and reversal, from month-end total-return levels."""

import numpy as np

from gbm_pipeline.factors.factor import Factor, factor
from gbm_pipeline.factors.window import Window


def compounded(returns: np.ndarray) -> np.ndarray:
    """prod(1 + r) - 1 down each column of months by tickers; NaN if any month is."""
    return (1 + returns).prod(0) - 1


def past_return(window: Window) -> np.ndarray:
    return compounded(window.monthly_returns)


mom_1m = Factor(
    "mom_1m", "reversal", "Total return over 1 month.", past_return, months=1, mirror=True, feature_set="core"
)
LONGER = [
    Factor(
        f"mom_{months}m",
        "momentum",
        f"Total return over {months} months.",
        past_return,
        months=months,
        sign=1,
        feature_set="core",
    )
    for months in (3, 6, 12)
]


@factor("momentum", months=12, sign=1, feature_set="core")
def mom_12_1(window: Window) -> np.ndarray:
    """Total return from 12 months ago to 1 month ago."""
    return compounded(window.monthly_returns[:-1])


@factor("reversal", months=1, sign=1, feature_set="core")
def reversal_1m(window: Window) -> np.ndarray:
    """Minus the month's total return."""
    return -past_return(window)


@factor("momentum", days=252, sign=1, feature_set="core")
def high_52w(window: Window) -> np.ndarray:
    """The total-return level over its highest close of 252 days."""
    return window.prices[-1] / np.fmax.reduce(window.prices)
