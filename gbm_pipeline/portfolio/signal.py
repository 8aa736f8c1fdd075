"""How well scores rank month-end to month-end returns. Row M judges the scores made at the close of M - 1."""

from collections.abc import Iterator

import numpy as np

from gbm_pipeline.common.arrays import correlation, rank, rank_correlation, ratio
from gbm_pipeline.portfolio.columns import DECAY_MONTHS, DECILES, IC_COLUMNS, SIGNAL_COLUMNS
from gbm_pipeline.portfolio.market import Market


def judged(scores: np.ndarray, market: Market, start: int = 1) -> Iterator[tuple[int, np.ndarray]]:
    """Each row from `start` that follows a scored month, with the names that have both a score and a return."""
    for row in range(max(start, 1), len(scores)):
        names = np.flatnonzero(~np.isnan(scores[row - 1] + market.fields["total_return"][row]))
        if len(names):
            yield row, names


def information(scores: np.ndarray, market: Market, risk_free: str, start: int = 1) -> dict[str, np.ndarray]:
    """`IC_COLUMNS` for each month of `market`."""
    columns = {name: np.full(len(scores), np.nan) for name in IC_COLUMNS}
    for row, names in judged(scores, market, start):
        earned = market.fields["total_return"][row, names]
        score_rank, return_rank = rank(scores[row - 1, names]), rank(earned)
        columns["rank_ic"][row] = correlation(score_rank, return_rank)
        columns["neutral_ic"][row] = correlation(
            rank(neutral_residual(score_rank, market, row - 1, names)), return_rank
        )
        columns["scored_names"][row] = len(names)
        columns["universe_return"][row] = earned.mean()
    if risk_free in market.macro:
        columns["risk_free"][1:] = market.macro[risk_free][:-1] / 100 / 12
    return columns


def neutral_residual(score_rank: np.ndarray, market: Market, row: int, names: np.ndarray) -> np.ndarray:
    """What is left of the score's rank after a regression on the ranks of 63- and 252-day volatility."""
    controls = [market.fields[name][row, names] for name in ("realized_vol", "vol_252d")]
    middle = (len(score_rank) + 1) / 2
    design = np.column_stack([np.ones(len(score_rank)), *(np.nan_to_num(rank(c), nan=middle) for c in controls)])
    # Rounded, so that a score which is itself a control leaves zeros and not noise.
    return (score_rank - design @ np.linalg.lstsq(design, score_rank)[0]).round(6)


def quantile_of(scores: np.ndarray, count: int) -> np.ndarray:
    """Each score's quantile from 0, as `pandas.qcut` gives it. Tied scores share a quantile."""
    below = np.searchsorted(np.sort(scores), scores)
    return np.maximum(-(-count * below // max(len(scores) - 1, 1)) - 1, 0)


def spreads_and_decay(scores: np.ndarray, market: Market, start: int = 1) -> dict[str, np.ndarray]:
    """`SIGNAL_COLUMNS` for each month of `market`. `ic_lag_h` is the IC of the scores made h months before."""
    result = np.full((len(scores), len(SIGNAL_COLUMNS)), np.nan)
    for row, names in judged(scores, market, start):
        earned = market.fields["total_return"][row]
        decile = quantile_of(scores[row - 1, names], DECILES)
        deciles, quintiles = (
            ratio(np.bincount(group, earned[names], count), np.bincount(group, minlength=count))
            for group, count in ((decile, DECILES), (decile // 2, DECILES // 2))
        )
        decay = [rank_correlation(scores[row - lag], earned) if row >= lag else np.nan for lag in DECAY_MONTHS]
        result[row] = [*deciles, deciles[-1] - deciles[0], quintiles[-1] - quintiles[0], *decay]
    return dict(zip(SIGNAL_COLUMNS, result.T, strict=True))
