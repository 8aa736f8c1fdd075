"""How a name has traded: its price beside its volume, and the shape of its path. Moves are net of the market's."""

import numpy as np

from gbm_pipeline.common.arrays import ratio
from gbm_pipeline.factors.anomalies import MONTH_DAYS
from gbm_pipeline.factors.daily import count, mean, zero_filled
from gbm_pipeline.factors.factor import factor
from gbm_pipeline.factors.risk import market_model
from gbm_pipeline.factors.technical import DAYS, VOLUME, share_volume
from gbm_pipeline.factors.window import Window

BUSY = 1.5
"""A day with this many times the mean volume of its 21-day block is taken to have brought news."""


def _own_moves(window: Window) -> np.ndarray:
    """Daily returns that the market does not explain."""
    line = window.shared(market_model)
    return window.returns - line.market[:, None] * line.beta


def _in_deviations(values: np.ndarray, window: Window) -> np.ndarray:
    return ratio(values, window.shared(market_model).residual_sd)


@factor("liquidity", days=DAYS, needs=VOLUME, sign=-1, feature_set="anomalies")
def illiquidity_shock(window: Window) -> np.ndarray:
    """The residual move per dollar traded over 21 days, against the year's. Prices are slow to reflect a change."""
    impact = ratio(np.abs(window.shared(_own_moves)), window.dollar_volume)
    return ratio(mean(impact[-MONTH_DAYS:]), mean(impact))


@factor("liquidity", days=DAYS, needs=VOLUME, sign=1, feature_set="anomalies")
def quiet_volume(window: Window) -> np.ndarray:
    """Ten days' volume over the size of their residual moves, each against the year's."""
    volume = window.shared(share_volume)
    moves = _in_deviations(mean(np.abs(window.shared(_own_moves)[-10:])), window)
    return ratio(mean(volume[-10:]), mean(volume) * moves)


@factor("momentum", days=DAYS, needs=VOLUME, sign=1, feature_set="anomalies")
def news_momentum(window: Window) -> np.ndarray:
    """The year's residual return on days of heavy volume, over residual volatility. Moves on news tend to go on."""
    blocks = zero_filled(window.dollar_volume)[0].reshape(DAYS // MONTH_DAYS, MONTH_DAYS, -1)
    is_busy = (blocks > BUSY * blocks.mean(1, keepdims=True)).reshape(DAYS, -1)
    return _in_deviations(np.einsum("dn,dn->n", zero_filled(window.shared(_own_moves))[0], is_busy), window)


@factor("reversal", days=DAYS, needs=VOLUME, sign=-1, feature_set="anomalies")
def price_volume_correlation(window: Window) -> np.ndarray:
    """The correlation of price with log volume over 21 days. It is high where buyers have chased a rise."""
    volume = window.shared(share_volume)[-MONTH_DAYS:]
    volume = np.log(np.where(volume > 0, volume, np.nan))
    price = np.where(np.isnan(volume), np.nan, window.prices[-MONTH_DAYS:])
    price, volume = (zero_filled(values - mean(values))[0] for values in (price, volume))
    return ratio((price * volume).sum(0), np.sqrt((price**2).sum(0) * (volume**2).sum(0)))


@factor("reversal", days=DAYS, sign=-1, feature_set="anomalies")
def stretch_5d(window: Window) -> np.ndarray:
    """How far the price is above its 5-day average, over residual volatility."""
    return _in_deviations(np.log(window.prices[-1] / window.prices[-5:].mean(0)), window)


@factor("momentum", days=DAYS, sign=1, feature_set="anomalies")
def trend_21_200(window: Window) -> np.ndarray:
    """The 21-day average price over the 200-day average."""
    return window.prices[-MONTH_DAYS:].mean(0) / window.prices[-200:].mean(0)


@factor("risk", days=DAYS, sign=-1, feature_set="anomalies")
def streakiness(window: Window) -> np.ndarray:
    """The share of the year's residual moves that went the way of the day before's, as a pushed price's do."""
    moves = window.shared(_own_moves)
    pairs = moves[1:] * moves[:-1]
    same, opposite = count(pairs > 0), count(pairs < 0)
    return ratio(same, same + opposite)


@factor("risk", days=DAYS, feature_set="anomalies")
def market_correlation(window: Window) -> np.ndarray:
    """The correlation of daily returns with the market's, over 252 days."""
    line = window.shared(market_model)
    explained = line.beta * line.market.std(ddof=2)  # The degrees of freedom of `residual_sd`.
    return ratio(explained, np.hypot(explained, line.residual_sd))
