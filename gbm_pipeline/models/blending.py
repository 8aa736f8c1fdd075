"""Blends: a weighted mean of the members' scores, each first standardised within the month.

That is linear in each member's score, so the members' SHAP values carry over.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import month_numbers, month_slices, rank_correlation
from gbm_pipeline.models.labels import forward_returns

FEWEST_MONTHS_OF_RECORD = 12
SMALLEST_SPREAD = 1e-12


def monthly_ics(scores: pd.DataFrame, returns: pd.DataFrame) -> pd.Series:
    """The rank IC of each month's scores, under the number of the next month, at whose close it is known."""
    earned, score = forward_returns(scores, returns, 1), scores["score"].to_numpy()
    rows_of = month_slices(month_numbers(scores["month"]))
    ics = {month + 1: rank_correlation(score[rows], earned[rows]) for month, rows in rows_of.items()}
    return pd.Series(ics, np.array(list(ics), int), float).fillna(0)


def weights_by_record(ics: Sequence[pd.Series], month: int) -> np.ndarray:
    """Each member's mean IC over the months that all have, or 0 if negative. Equal without a year or a winner."""
    record = pd.concat([member[member.index <= month] for member in ics], axis=1, join="inner")
    means = record.mean().clip(lower=0).to_numpy()
    return means if len(record) >= FEWEST_MONTHS_OF_RECORD and means.any() else np.ones(len(ics))


def slopes(scores: Sequence[pd.Series], weights: np.ndarray) -> list[float]:
    """What a unit of each member's score adds to the blend. A member that tells no names apart adds nothing."""
    spreads = [float(member.to_numpy().std()) for member in scores]
    return [
        weight / spread if spread > SMALLEST_SPREAD * member.abs().max() else 0.0
        for member, weight, spread in zip(scores, weights, spreads, strict=True)
    ]


def weighted_sum(parts: Sequence[pd.DataFrame], factors: Sequence[float]) -> pd.DataFrame:
    """Of frames by ticker, in the order of the longest. A member adds nothing for a name that it lacks."""
    tickers = pd.Index(np.concatenate([part.index for part in sorted(parts, key=len, reverse=True)])).unique()
    return sum(part.reindex(tickers, fill_value=0.0) * factor for part, factor in zip(parts, factors, strict=True))
