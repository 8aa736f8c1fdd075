"""Daily total returns with a planted signal, and risk from the market, sectors, styles and each stock's own news.

But for one crash, a month's return is drawn symmetrically around its expected value, so with no signal planted
neither its mean nor its rank can be forecast. The daily path is then bridged to it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import centred_rank, month_numbers, month_slices
from gbm_pipeline.common.sessions import require_calendar, sessions
from gbm_pipeline.config.data import Demo

SECTORS = ("Energy", "Materials", "Industrials", "Consumer", "Health Care", "Financials", "Technology", "Utilities")
DRIFT = 0.008
CALM_SHARE = 0.4


class Factor(NamedTuple):
    """Monthly returns to an exposure of 1. For a style, that is the gap between the lowest and the highest rank."""

    premium: float
    vol: float
    """In a month of ordinary stress."""
    crash: float = 0.0
    rebound: float = 0.0


FACTORS = {
    "market": Factor(0, 0.036, crash=-0.26, rebound=0.13),
    "size": Factor(0, 0.02, crash=0.04),
    "volatility": Factor(0, 0.02, crash=-0.08, rebound=0.08),
    # As in 2009, the losers lead the rebound.
    "momentum": Factor(0, 0.012, rebound=-0.25),
    "calm_momentum": Factor(0.034, 0.02, rebound=-0.15),
    "profitability": Factor(0.007, 0.01, rebound=-0.06),
    "reversal": Factor(0.005, 0.008),
    **dict.fromkeys(SECTORS, Factor(0, 0.02)),
}
STRESS_KEPT, STRESS_NOISE, CRASH_STRESS = 0.85, 0.13, 0.8
"""Stress is the log of a multiplier on every factor's volatility. Stocks' own volatility takes half of it."""
MONTHS_TO_REBOUND = 2
LARGEST_SURPRISE, LARGEST_DAILY_SURPRISE = 0.6, 0.2


@dataclass(frozen=True)
class Market:
    tickers: np.ndarray
    sector: np.ndarray
    profitability: np.ndarray
    market_cap: np.ndarray
    """At listing."""
    days: np.ndarray
    listed: np.ndarray
    """Each stock's first day, as an index into `days`."""
    delisted: np.ndarray
    """One past each stock's last day."""
    log_returns: np.ndarray
    """Days by stocks."""
    market_vol: np.ndarray
    """The market's yearly volatility on each day."""
    expected: np.ndarray
    """Months by stocks: next month's expected return, as of each month's close."""


def simulate(demo: Demo, exchange: str = "XNYS") -> Market:
    rng = np.random.default_rng([demo.seed, 0])
    first = months.shift(demo.end, 1 - demo.months)
    require_calendar(first, demo.end, exchange)
    days = sessions(first, demo.end, exchange)
    count = demo.stocks
    sector = rng.integers(len(SECTORS), size=count)
    beta = rng.normal(1, 0.2, count)
    own_vol = np.exp(rng.normal(np.log(0.065), 0.3, count))
    profitability = rng.uniform(0.1, 0.6, count)
    listed = np.where(rng.random(count) < 0.15, rng.integers(len(days) * 3 // 4, size=count), 0)
    delisted = np.where(rng.random(count) < 0.15, rng.integers(listed + len(days) // 8, len(days)), len(days))
    market_cap = np.exp(rng.normal(np.log(4e9), 1, count))
    crash = int(rng.integers(demo.months // 2, demo.months * 5 // 6 + 1))

    premiums, usual_vols, crashes, rebounds = np.array(list(FACTORS.values())).T
    events = {crash: crashes, crash + MONTHS_TO_REBOUND: rebounds}
    exposures = {name: np.zeros(count) for name in FACTORS} | {
        "market": beta,
        "size": centred_rank(market_cap),
        "volatility": centred_rank(own_vol),
        "profitability": centred_rank(profitability),
        **{name: sector == number for number, name in enumerate(SECTORS)},
    }
    log_returns = np.zeros((len(days), count), np.float32)
    monthly = np.zeros((demo.months, count))
    expected = np.full((demo.months, count), DRIFT)
    market_vol = np.zeros(len(days))
    stress = 0.0
    for index, rows in enumerate(month_slices(month_numbers(days)).values()):
        stress = CRASH_STRESS if index == crash else STRESS_KEPT * stress + rng.normal(0, STRESS_NOISE)
        market_vol[rows] = FACTORS["market"].vol * np.exp(stress) * np.sqrt(12)
        loadings, length = np.array(list(exposures.values())), rows.stop - rows.start
        # The first row is the month's own draw, and the others shape its days.
        factor_returns = _fat_tailed(rng, (1 + length, len(FACTORS))) * usual_vols * np.exp(stress)
        if index in events:
            factor_returns[0] = np.where(events[index], events[index], factor_returns[0])
        surprises = factor_returns @ loadings + _fat_tailed(rng, (1 + length, count)) * own_vol * np.exp(stress / 2)
        monthly[index] = np.log1p(expected[max(index - 1, 0)] + surprises[0].clip(-LARGEST_SURPRISE, LARGEST_SURPRISE))
        path = (surprises[1:] / np.sqrt(length)).clip(-LARGEST_DAILY_SURPRISE, LARGEST_DAILY_SURPRISE)
        log_returns[rows] = path - path.mean(0) + monthly[index] / length
        if index >= 12:
            exposures |= _price_styles(monthly[index - 11 : index + 1], log_returns[rows.stop - 63 : rows.stop])
            if not demo.signal_until or months.shift(first, index + 1) < demo.signal_until:
                expected[index] += demo.signal * premiums @ np.array(list(exposures.values()))
    tickers = np.array([f"SYN{number:05d}" for number in range(1, count + 1)])
    return Market(tickers, sector, profitability, market_cap, days, listed, delisted, log_returns, market_vol, expected)


def _fat_tailed(rng: np.random.Generator, shape: tuple[int, int], freedom: int = 5) -> np.ndarray:
    """Student's t, with a variance of 1."""
    return rng.standard_t(freedom, shape) * np.sqrt((freedom - 2) / freedom)


def _price_styles(last_year: np.ndarray, last_quarter: np.ndarray) -> dict[str, np.ndarray]:
    """From the log returns of 12 months and of 63 days."""
    momentum = centred_rank(last_year[:-1].sum(0))
    calm = centred_rank(last_quarter.std(0)) + 0.5 < CALM_SHARE
    return {"momentum": momentum, "calm_momentum": momentum * calm, "reversal": -centred_rank(last_year[-1])}


def true_expected_returns(demo: Demo) -> pd.DataFrame:
    """Columns: month, ticker, expected_return (of the next month). The best that any score could be."""
    market = simulate(demo)
    index = pd.DatetimeIndex(np.unique(market.days.astype("datetime64[M]")), name="month")
    wide = pd.DataFrame(market.expected, index, pd.Index(market.tickers, name="ticker"))
    return wide.stack().rename("expected_return").reset_index()
