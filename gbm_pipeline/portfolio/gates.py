"""Macro rules that scale a book."""

from collections.abc import Mapping

import numpy as np

from gbm_pipeline.config.portfolio import Portfolio
from gbm_pipeline.portfolio.market import Market


def exposure(market: Market, row: int, book: Portfolio) -> float:
    return exposure_under(market.macro, row, book)


def exposure_under(macro: Mapping[str, np.ndarray], row: int, book: Portfolio) -> float:
    """The product of the gates that hold. A gate whose series has no current value does not hold."""
    scale = 1.0
    for gate in book.gates:
        value = macro[gate.series][row] if gate.series in macro else np.nan
        if (gate.above is None or value > gate.above) and (gate.below is None or value < gate.below):
            scale *= gate.exposure
    return scale


def blind_gates(market: Market, row: int, book: Portfolio) -> list[str]:
    """The gates' series that have no current value."""
    series = sorted({gate.series for gate in book.gates})
    return [name for name in series if name not in market.macro or np.isnan(market.macro[name][row])]
