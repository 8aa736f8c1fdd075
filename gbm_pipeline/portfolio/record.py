"""What a book learns from its own past: how well its scores have ranked, and how far its risk was underrated."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from gbm_pipeline.common.arrays import normal_scores
from gbm_pipeline.portfolio.market import Market

PRIOR_IC, PRIOR_IC_MONTHS, LOWEST_IC = 0.02, 12, 0.01
PRIOR_RISK_SCALE, PRIOR_RISK_MONTHS = 1.3, 6
RISK_HALF_LIFE = 24
LARGEST_SURPRISE = 5.0
"""In standard deviations. One false price must not set a book's size for years."""


@dataclass(frozen=True)
class Forecast:
    """What was believed of one book when it was made. Volatilities are yearly, and active for a long-only book."""

    ic: float
    risk_scale: float
    """Realised over modelled volatility, from this book's earlier months."""
    predicted_vol: float = 0.0
    limits_broken: str = ""

    @classmethod
    def among(cls, found: Mapping[str, Any]) -> Self:
        return cls(*(found[field.name] for field in fields(cls)))


def realised_ic(scores: np.ndarray, market: Market, row: int) -> float:
    """How well last month's `scores` foretold month `row` beyond beta, per unit of volatility.

    The first day is left out, since it has passed before a book can trade.
    """
    earned, beta, vol = (
        market.fields["rest_return"][row],
        *(market.fields[name][row - 1] for name in ("market_beta", "vol_252d")),
    )
    names = np.flatnonzero(np.isfinite(scores + earned + beta) & (vol > 0))
    if len(names) < 5:
        return np.nan
    design = np.column_stack([np.ones(len(names)), beta[names]]) / vol[names, None]
    scaled = earned[names] / vol[names]
    surprise = scaled - design @ np.linalg.lstsq(design, scaled)[0]
    surprise = np.clip(surprise / (surprise.std() or 1), -LARGEST_SURPRISE, LARGEST_SURPRISE)
    return float(np.mean(normal_scores(scores[names]) * surprise))


class Record:
    def __init__(self) -> None:
        self.ics: list[float] = []
        self.surprises: list[float] = []
        """Each month's return over the volatility that the risk model gave it."""

    def forecast(self) -> Forecast:
        ics = np.array(self.ics)[np.isfinite(self.ics)]
        ic = (PRIOR_IC * PRIOR_IC_MONTHS + ics.sum()) / (PRIOR_IC_MONTHS + len(ics))
        surprises = np.clip(self.surprises, -LARGEST_SURPRISE * PRIOR_RISK_SCALE, LARGEST_SURPRISE * PRIOR_RISK_SCALE)
        weights = 0.5 ** (np.arange(len(surprises))[::-1] / RISK_HALF_LIFE)
        mean = surprises.sum() / (PRIOR_RISK_MONTHS + len(surprises))
        squares = PRIOR_RISK_MONTHS * PRIOR_RISK_SCALE**2 + weights @ (surprises - mean) ** 2
        return Forecast(max(float(ic), LOWEST_IC), float(np.sqrt(squares / (PRIOR_RISK_MONTHS + weights.sum()))))
