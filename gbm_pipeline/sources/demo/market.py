"""Daily total returns with a planted signal.

A month's return is drawn symmetrically around its expected value, so with no signal planted neither its mean nor
its rank can be forecast. The daily path is then bridged to it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import centred_rank, month_numbers, month_slices
from gbm_pipeline.common.sessions import require_calendar, sessions
from gbm_pipeline.config.data import Demo

SECTORS = ("Energy", "Materials", "Industrials", "Consumer", "Health Care", "Financials", "Technology", "Utilities")
DRIFT = 0.008
CALM_SHARE = 0.4
# Monthly return between the lowest and the highest rank.
CALM_MOMENTUM = 0.034
PROFITABILITY = 0.007
REVERSAL = 0.005


@dataclass(frozen=True)
class Market:
    tickers: np.ndarray
    sector: np.ndarray
    profitability: np.ndarray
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
    own_vol = np.exp(rng.normal(np.log(0.07), 0.3, count))
    profitability = rng.uniform(0.1, 0.6, count)
    listed = np.where(rng.random(count) < 0.15, rng.integers(len(days) * 3 // 4, size=count), 0)
    delisted = np.where(rng.random(count) < 0.15, rng.integers(listed + len(days) // 8, len(days)), len(days))

    log_returns = np.zeros((len(days), count), np.float32)
    monthly = np.zeros((demo.months, count))
    expected = np.full((demo.months, count), DRIFT)
    market_vol = np.zeros(len(days))
    stress = 0.0
    for index, rows in enumerate(month_slices(month_numbers(days)).values()):
        stress = 0.85 * stress + rng.normal(0, 0.18)
        vol, length = 0.04 * np.exp(stress), rows.stop - rows.start
        market_vol[rows] = vol * np.sqrt(12)
        shocks = rng.standard_t(6, count) * own_vol * np.sqrt(4 / 6)
        surprise = beta * rng.normal(0, vol) + rng.normal(0, 0.02, len(SECTORS))[sector] + shocks
        monthly[index] = np.log1p(expected[max(index - 1, 0)] + surprise.clip(-0.6, 0.6))
        path = rng.normal(0, vol, (length, 1)) * beta + rng.standard_normal((length, count)) * own_vol
        log_returns[rows] = (path - path.mean(0)) / np.sqrt(length) + monthly[index] / length
        if index >= 12:
            calm = centred_rank(log_returns[rows.stop - 63 : rows.stop].std(0)) + 0.5 < CALM_SHARE
            momentum = centred_rank(monthly[index - 11 : index].sum(0))
            planted = CALM_MOMENTUM * momentum * calm + PROFITABILITY * centred_rank(profitability)
            expected[index] += demo.signal * (planted - REVERSAL * centred_rank(monthly[index]))
    tickers = np.array([f"SYN{number:05d}" for number in range(1, count + 1)])
    return Market(tickers, sector, profitability, days, listed, delisted, log_returns, market_vol, expected)


def true_expected_returns(demo: Demo) -> pd.DataFrame:
    """Columns: month, ticker, expected_return (of the next month). The best that any score could be."""
    market = simulate(demo)
    index = pd.DatetimeIndex(np.unique(market.days.astype("datetime64[M]")), name="month")
    wide = pd.DataFrame(market.expected, index, pd.Index(market.tickers, name="ticker"))
    return wide.stack().rename("expected_return").reset_index()
