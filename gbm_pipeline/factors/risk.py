"""Risk and liquidity. The market is the equal-weight mean of the month's eligible names."""

from typing import NamedTuple

import numpy as np

from gbm_pipeline.common.arrays import ratio
from gbm_pipeline.common.sessions import SESSIONS_A_YEAR
from gbm_pipeline.factors.daily import mean, sd, zero_filled
from gbm_pipeline.factors.factor import MARKET_CAP, Factor, factor
from gbm_pipeline.factors.window import Window

YEARLY = np.sqrt(SESSIONS_A_YEAR)
LIQUIDITY_DAYS = 63


class MarketModel(NamedTuple):
    market: np.ndarray
    beta: np.ndarray
    residual_sd: np.ndarray


def market_model(window: Window) -> MarketModel:
    """Each name's least-squares line on the market, over the days on which it has a return.

    `market` has a value a day, and the others one a ticker: NaN unless half of its days are known.
    """
    returns, count = zero_filled(window.returns)
    known = ~np.isnan(window.returns)
    market = returns.sum(1) / np.maximum(np.count_nonzero(known, axis=1), 1)
    sum_m, sum_mm = np.full(len(count), market.sum()), np.full(len(count), (market * market).sum())
    gappy = np.flatnonzero(count < len(market))
    sum_m[gappy], sum_mm[gappy] = (np.einsum("d,dn->n", power, known[:, gappy]) for power in (market, market * market))
    n, sum_r = np.where(2 * count >= len(market), count, np.nan), returns.sum(0)
    covariance = np.einsum("d,dn->n", market, returns) - sum_m * sum_r / n
    beta = ratio(covariance, sum_mm - sum_m**2 / n)
    squares = np.einsum("dn,dn->n", returns, returns) - sum_r**2 / n - beta * covariance
    return MarketModel(market, beta, np.sqrt(np.maximum(squares, 0) / (n - 2)))


def yearly_vol(window: Window) -> np.ndarray:
    """sd(daily returns) x sqrt(252) for each ticker; NaN unless half of its days are known."""
    return sd(window.returns) * YEARLY


@factor("liquidity", days=LIQUIDITY_DAYS, needs=("volume",), sign=-1, feature_set="core")
def dollar_volume(window: Window) -> np.ndarray:
    """Mean value traded a day, over 63 days."""
    return mean(window.dollar_volume)


realized_vol = Factor(
    "realized_vol", "risk", "Yearly volatility over 63 days.", yearly_vol, days=63, sign=-1, feature_set="core"
)


@factor("risk", days=252, sign=-1, feature_set="core")
def idio_vol(window: Window) -> np.ndarray:
    """Yearly volatility of the residual against the market, over 252 days."""
    return window.shared(market_model).residual_sd * YEARLY


@factor("risk", needs=MARKET_CAP, sign=-1, feature_set="core")
def size(window: Window) -> np.ndarray:
    """Log of market cap."""
    return np.log(window.value("market_cap"))


@factor("risk", days=252)
def market_beta(window: Window) -> np.ndarray:
    """Slope on the market, over 252 days."""
    return window.shared(market_model).beta


@factor("risk", days=252)
def ewm_vol(window: Window) -> np.ndarray:
    """Yearly volatility, exponentially weighted with a span of 63 days, about a zero mean."""
    weights = (1 - 2 / 64) ** np.arange(len(window.returns))[::-1]
    squares, _ = zero_filled(window.returns**2)
    return YEARLY * np.sqrt(np.einsum("d,dn->n", weights, squares) / weights.sum())


vol_252d = Factor("vol_252d", "risk", "Yearly volatility over 252 days.", yearly_vol, days=252)

RISK_INPUTS = [market_beta, ewm_vol, vol_252d]
"""Always in `factor_panel`, for the portfolio and the evaluation; not features."""
