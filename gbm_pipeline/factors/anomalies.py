"""Documented return patterns beyond the core factors, from prices and volume alone."""

from functools import partial

import numpy as np

from gbm_pipeline.common.arrays import centred_rank, group_mean, ratio
from gbm_pipeline.factors.daily import mean, zero_filled
from gbm_pipeline.factors.factor import Factor, factor
from gbm_pipeline.factors.momentum import compounded
from gbm_pipeline.factors.risk import market_beta, market_model
from gbm_pipeline.factors.technical import VOLUME, share_volume
from gbm_pipeline.factors.window import Window

MONTH_DAYS = 21
SAME_RETURN = 1e-5
"""Share classes with one history differ only by the vendor's rounding, which changes with every download."""


def _residual_sum(window: Window, days: slice) -> np.ndarray:
    """The return over `days` that the market does not explain, in units of the name's daily residual deviation."""
    line = window.shared(market_model)
    return ratio(np.nansum(window.returns[days] - line.market[days, None] * line.beta, 0), line.residual_sd)


def _residual_reversal(days: int, window: Window) -> np.ndarray:
    own = _residual_sum(window, slice(-days, None))
    return group_mean(own, window.sector_codes) - own


def _rank_record(returns: np.ndarray) -> np.ndarray:
    """The sum of a name's centred monthly ranks over the root of their count, so that a short record says less."""
    ranks, count = zero_filled(np.array([centred_rank(month, SAME_RETURN) for month in returns]))
    return ratio(ranks.sum(0), np.sqrt(count))


RESIDUAL_REVERSALS = [
    Factor(
        f"residual_reversal_{days}d",
        "reversal",
        f"Minus the {days}-day return that neither market nor sector explains, over residual volatility.",
        partial(_residual_reversal, days),
        days=252,
        sign=1,
        feature_set="anomalies",
    )
    for days in (5, MONTH_DAYS)
]


@factor("reversal", days=MONTH_DAYS, sign=-1, feature_set="anomalies")
def lottery(window: Window) -> np.ndarray:
    """The mean of the five best days in 21, over the days' deviation. Buyers overpay for recent jackpots."""
    returns = zero_filled(window.returns)[0]
    return ratio(np.sort(returns, 0)[-5:].mean(0), returns.std(0))


@factor("seasonality", months=120, sign=1, feature_set="anomalies")
def same_month_return(window: Window) -> np.ndarray:
    """How the name ranked in the coming calendar month, over up to ten years."""
    return _rank_record(window.monthly_returns[-12::-12])


@factor("seasonality", months=36, sign=1, feature_set="anomalies")
def same_quarter_month_return(window: Window) -> np.ndarray:
    """How the name ranked in the coming month of each quarter, over three years. Reports and dividends recur so."""
    return _rank_record(window.monthly_returns[-3::-3])


@factor("seasonality", days=252, needs=VOLUME, sign=1, feature_set="extras")
def announcement_volume(window: Window) -> np.ndarray:
    """The share of a year's volume in the coming month of each quarter. It marks the names about to report."""
    volume = window.shared(share_volume)
    relative = zero_filled(volume / mean(volume))[0]
    busy = ratio(relative, np.median(relative, 1)[:, None]).reshape(4, 3 * MONTH_DAYS, -1)
    return ratio(np.nansum(busy[:, :MONTH_DAYS], (0, 1)), np.nansum(busy, (0, 1)))


@factor("momentum", months=12, sign=1, feature_set="anomalies")
def steady_momentum(window: Window) -> np.ndarray:
    """How the name ranked in each month from 12 to 1 months ago. One great month counts for little."""
    return _rank_record(window.monthly_returns[:-1])


@factor("momentum", months=12, sign=1, feature_set="extras")
def mom_12_6(window: Window) -> np.ndarray:
    """Total return from 12 months ago to 6 months ago."""
    return compounded(window.monthly_returns[:6])


beta = Factor("beta", "risk", market_beta.description, market_beta.compute, days=252, sign=-1, feature_set="extras")


@factor("momentum", days=252, sign=1, feature_set="extras")
def residual_momentum(window: Window) -> np.ndarray:
    """The return from 252 to 21 days ago that the market does not explain, over residual volatility."""
    return _residual_sum(window, slice(-MONTH_DAYS))


@factor("reversal", days=MONTH_DAYS, sign=-1, feature_set="extras")
def max_daily_return(window: Window) -> np.ndarray:
    """The best day's return in 21."""
    return np.fmax.reduce(window.returns)


@factor("liquidity", days=63, needs=VOLUME, sign=1, feature_set="extras")
def illiquidity(window: Window) -> np.ndarray:
    """Mean absolute daily return per billion traded, over 63 days. Survivors' data flatters it."""
    return mean(ratio(np.abs(window.returns), window.dollar_volume / 1e9))
