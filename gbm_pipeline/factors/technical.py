"""Technical indicators, on total-return levels so that splits and dividends leave no trace."""

from functools import partial

import numpy as np

from gbm_pipeline.common.arrays import group_mean, ratio
from gbm_pipeline.factors.daily import mean, sd
from gbm_pipeline.factors.factor import Factor, factor
from gbm_pipeline.factors.momentum import past_return
from gbm_pipeline.factors.risk import yearly_vol
from gbm_pipeline.factors.window import Window

DAYS = 252
VOLUME = ("volume",)
SECTORS = ("sectors",)


def _over_average(days: int, window: Window) -> np.ndarray:
    return window.prices[-1] / window.prices[-days:].mean(0)


def _rsi(days: int, window: Window) -> np.ndarray:
    moves = np.nan_to_num(np.diff(window.prices, axis=0))
    weights = (1 - 1 / days) ** np.arange(len(moves))[::-1]
    return 100 * ratio(np.einsum("d,dn->n", weights, moves.clip(0)), np.einsum("d,dn->n", weights, np.abs(moves)))


def share_volume(window: Window) -> np.ndarray:
    """Shares traded, on the scale of `prices`."""
    return window.dollar_volume / window.prices


def _volume_ratio(days: int, window: Window) -> np.ndarray:
    volume = window.shared(share_volume)
    return ratio(volume[-1], mean(volume[-days:]))


_technical = partial(Factor, feature_set="technical")
AVERAGES = [
    _technical(f"price_to_ma_{d}d", "technical", f"Price over its {d}-day average.", partial(_over_average, d), DAYS)
    for d in (7, 14, 50, 200)
]
STRENGTHS = [
    _technical(f"rsi_{d}d", "technical", f"Wilder's {d}-day relative strength.", partial(_rsi, d), DAYS)
    for d in (7, 14)
]
VOLUMES = [
    _technical(
        f"volume_ratio_{d}d",
        "technical",
        f"The last day's volume over its {d}-day average.",
        partial(_volume_ratio, d),
        DAYS,
        needs=VOLUME,
    )
    for d in (5, 20)
]


@factor("technical", days=DAYS, needs=VOLUME, feature_set="technical")
def obv_trend_10d(window: Window) -> np.ndarray:
    """Change in on-balance volume over 10 days, as a share of all the volume in them."""
    volume = window.shared(share_volume)[-10:]
    return ratio(np.nansum(np.sign(window.returns[-10:]) * volume, 0), np.nansum(volume, 0))


VOLATILITIES = [
    _technical(f"vol_{d}d", "risk", f"Yearly volatility over {d} days.", yearly_vol, d) for d in (5, 20, 60)
]


@factor("risk", days=60, feature_set="technical")
def vol_ratio_5_60(window: Window) -> np.ndarray:
    """5-day volatility over 60-day volatility."""
    return ratio(sd(window.returns[-5:]), sd(window.returns))


@factor("technical", days=20, needs=("high and low",), feature_set="technical")
def range_ratio_20d(window: Window) -> np.ndarray:
    """The last day's high-low range over its 20-day average."""
    return ratio(window.day_range[-1], mean(window.day_range))


@factor("sector", months=1, needs=SECTORS, feature_set="technical")
def sector_return(window: Window) -> np.ndarray:
    """The mean return of the name's sector in the month."""
    return group_mean(past_return(window), window.sector_codes)


@factor("sector", days=20, needs=SECTORS, feature_set="technical")
def sector_vol(window: Window) -> np.ndarray:
    """The mean 20-day volatility in the name's sector."""
    return group_mean(yearly_vol(window), window.sector_codes)


@factor("reversal", months=1, needs=SECTORS, feature_set="technical")
def return_over_sector(window: Window) -> np.ndarray:
    """The month's return less its sector's mean."""
    return past_return(window) - sector_return.compute(window)


def _angle(window: Window) -> float:
    return 2 * np.pi * int(window.month[5:]) / 12


@factor("calendar", ranked=False, feature_set="technical")
def month_sin(window: Window) -> np.ndarray:
    """Sine of the calendar month, scaled to [0, 1]."""
    return np.array((1 + np.sin(_angle(window))) / 2)


@factor("calendar", ranked=False, feature_set="technical")
def month_cos(window: Window) -> np.ndarray:
    """Cosine of the calendar month, scaled to [0, 1]."""
    return np.array((1 + np.cos(_angle(window))) / 2)


@factor("calendar", ranked=False, feature_set="technical")
def earnings_season(window: Window) -> np.ndarray:
    """1 when the coming month is January, April, July or October, when most companies begin to report."""
    return np.array(int(window.month[5:]) % 3 == 0)
