"""Trend features after Baz et al. (2015) and Poh et al. (2020). Nothing is back-filled: a warm-up is missing."""

from functools import partial

import numpy as np

from gbm_pipeline.common.arrays import month_numbers, ratio
from gbm_pipeline.factors.factor import Factor, factor
from gbm_pipeline.factors.momentum import compounded, past_return
from gbm_pipeline.factors.risk import ewm_vol
from gbm_pipeline.factors.window import Window

PAIRS = ((8, 24), (16, 48), (32, 96))
LAG_MONTHS = (0, 1, 3, 6, 12)
PRICE_SD_DAYS = 63
SIGNAL_SD_DAYS = 252
DAYS = 4 * 252
"""A year of lag, a year of the signal's own deviation, and two for the averages to forget where they began."""


def _scaled_return(months: int, window: Window) -> np.ndarray:
    return ratio(compounded(window.monthly_returns), ewm_vol.compute(window) * np.sqrt(months / 12))


def _rolling_sd(values: np.ndarray, days: int, ends: slice | np.ndarray) -> np.ndarray:
    """The sample deviation of the `days` rows up to each of `ends`; missing unless all are known."""
    sums = np.zeros((3, len(values) + 1, values.shape[1]))
    known = ~np.isnan(values)
    filled = np.where(known, values, 0)
    for row in range(len(values)):
        sums[:, row + 1] = sums[:, row] + (known[row], filled[row], filled[row] ** 2)
    stop = np.arange(1, len(values) + 1)[ends]
    count, total, squares = sums[:, stop] - sums[:, np.maximum(stop - days, 0)]
    variance = (squares - total**2 / days) / (days - 1)
    return np.sqrt(np.where((count == days) & (variance > 1e-12 * squares), variance, np.nan))


def _averages(prices: np.ndarray, spans: list[int]) -> np.ndarray:
    """Spans by days by tickers: exponential averages with alpha = 1 / span, each starting at its first price."""
    alpha = 1 / np.array(spans)[:, None]
    averages = np.empty((len(prices), len(spans), prices.shape[1]))
    averages[0] = prices[0]
    for row in range(1, len(prices)):
        moved = averages[row - 1] + alpha * (prices[row] - averages[row - 1])
        averages[row] = np.where(np.isnan(moved), prices[row], moved)
    return averages.swapaxes(0, 1)


def macd_scores(window: Window) -> np.ndarray:
    """Pairs by lags by tickers: z at this month's close and at earlier months' closes.

    y = (short average - long average) / sd(63 prices), and z = y / sd(252 values of y). NaN unless all are known.
    """
    month = month_numbers(window.days)
    closes = len(window.prices) - len(month) + np.searchsorted(month, month[-1] - np.array(LAG_MONTHS), "right") - 1
    averages = _averages(window.prices, [span for pair in PAIRS for span in pair])
    recent = slice(max(closes.min() - SIGNAL_SD_DAYS - PRICE_SD_DAYS, 0), None)
    closes = np.maximum(closes - recent.start, 0)
    price_sd = _rolling_sd(window.prices[recent], PRICE_SD_DAYS, slice(None))
    scaled = (averages[0::2, recent] - averages[1::2, recent]) / price_sd
    return np.array([y[closes] / _rolling_sd(y, SIGNAL_SD_DAYS, closes) for y in scaled])


def _macd(pair: int, lag: int, window: Window) -> np.ndarray:
    return window.shared(macd_scores)[pair, lag]


_trend = partial(Factor, family="trend", feature_set="cta")
RETURNS = [
    _trend(f"cta_return_{m}m", description=f"Total return over {m} months.", compute=past_return, months=m)
    for m in (3, 6, 12)
]
SCALED_RETURNS = [
    _trend(
        f"cta_scaled_return_{m}m",
        description=f"Return over {m} months, divided by volatility at that horizon.",
        compute=partial(_scaled_return, m),
        days=252,
        months=m,
    )
    for m in (3, 6, 12)
]
GAPS = [
    _trend(
        f"macd_{short}_{long}" + (f"_lag_{lag}m" if lag else ""),
        description=f"Normalised gap of the {short}- and {long}-day averages"
        + (f", {lag} months ago." if lag else "."),
        compute=partial(_macd, pair, position),
        days=DAYS,
    )
    for pair, (short, long) in enumerate(PAIRS)
    for position, lag in enumerate(LAG_MONTHS)
]


@factor("trend", days=DAYS, feature_set="cta")
def baz_signal(window: Window) -> np.ndarray:
    """The mean response z exp(-z^2/4) / 0.89 of the three gaps."""
    z = window.shared(macd_scores)[:, 0]
    return (z * np.exp(-(z**2) / 4) / 0.89).mean(0)
