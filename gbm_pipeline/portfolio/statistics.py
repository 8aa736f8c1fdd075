"""Statistics of monthly series. Each is tested against statsmodels, arch or empyrical, whose imports are slow.

Of n months, Newey-West errors use floor(4 (n / 100) ** (2 / 9)) lags, and the bootstrap's blocks last n ** (1 / 3).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

MONTHS_A_YEAR = 12
RESAMPLES, SEED = 2000, 0
NORMAL = NormalDist()


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% block-bootstrap interval, and the Newey-West t-statistic of the series' mean."""

    value: float
    low: float
    high: float
    t: float


def _divide(top: np.ndarray | float, bottom: np.ndarray | float) -> np.ndarray:
    return np.divide(top, np.where(np.asarray(bottom) > 1e-15, bottom, np.nan))


def mean(series: np.ndarray) -> np.ndarray:
    return series.mean(-1)


def yearly_mean(series: np.ndarray) -> np.ndarray:
    return series.mean(-1) * MONTHS_A_YEAR


def volatility(returns: np.ndarray) -> np.ndarray:
    return returns.std(-1, ddof=1) * np.sqrt(MONTHS_A_YEAR) if returns.shape[-1] > 1 else np.array(np.nan)


def sharpe(excess: np.ndarray) -> np.ndarray:
    return _divide(yearly_mean(excess), volatility(excess))


def sortino(excess: np.ndarray) -> float:
    return float(_divide(yearly_mean(excess), np.sqrt(MONTHS_A_YEAR * np.mean(np.minimum(excess, 0) ** 2))))


def wealth(returns: np.ndarray) -> np.ndarray:
    """What one dollar grows to. A loss of everything is final."""
    return np.maximum(1 + returns, 0).cumprod()


def drawdown(returns: np.ndarray) -> np.ndarray:
    path = wealth(returns)
    return path / np.maximum.accumulate(np.maximum(path, 1)) - 1


def yearly_growth(returns: np.ndarray) -> float:
    return float(wealth(returns)[-1] ** (MONTHS_A_YEAR / len(returns)) - 1)


def calmar(returns: np.ndarray) -> float:
    return float(_divide(yearly_growth(returns), -drawdown(returns).min()))


def newey_west_lags(count: int) -> int:
    return int(4 * (count / 100) ** (2 / 9))


def regress(outcome: np.ndarray, factors: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Least-squares coefficients, the intercept first, and their Newey-West t-statistics."""
    count = len(outcome)
    design = np.column_stack([np.ones(count), *([] if factors is None else [factors])])
    inverse = np.linalg.pinv(design.T @ design)
    coefficients = inverse @ design.T @ outcome
    moments = design * (outcome - design @ coefficients)[:, None]
    spread, lags = moments.T @ moments, newey_west_lags(count)
    for lag in range(1, lags + 1):
        overlap = moments[lag:].T @ moments[:-lag]
        spread += (1 - lag / (lags + 1)) * (overlap + overlap.T)
    covariance = inverse @ spread @ inverse * count / max(count - design.shape[1], 1)
    return coefficients, _divide(coefficients, np.sqrt(np.diag(covariance).clip(0)))


def block_length(count: int) -> int:
    return max(round(count ** (1 / 3)), 1)


def figure_or_undefined(value: float, spec: str) -> str:
    """For sentences. A series that never varies has no correlation, t-statistic or Sharpe ratio."""
    return format(value, spec) if np.isfinite(value) else "undefined"


def estimate(series: np.ndarray, statistic: Callable[[np.ndarray], np.ndarray] = mean) -> Estimate:
    """`statistic` (along the last axis) of the known months, resampled in circular blocks under a fixed seed."""
    return _estimate(series[~np.isnan(series)].astype(float).tobytes(), statistic)


@lru_cache(16)
def _resamples(count: int) -> np.ndarray:
    length = block_length(count)
    starts = np.random.default_rng(SEED).integers(count, size=(RESAMPLES, -(-count // length), 1))
    return (starts + np.arange(length)).reshape(RESAMPLES, -1)[:, :count] % count


@lru_cache(1024)
def _estimate(values: bytes, statistic: Callable[[np.ndarray], np.ndarray]) -> Estimate:
    series = np.frombuffer(values)
    count = len(series)
    if count < 3 or np.ptp(series) == 0:
        return Estimate(float(statistic(series)) if count else np.nan, np.nan, np.nan, np.nan)
    low, high = np.nanquantile(statistic(series.take(_resamples(count))), [0.025, 0.975])
    return Estimate(float(statistic(series)), float(low), float(high), float(regress(series)[1][0]))


def deflated_sharpe(excess: np.ndarray, trials: int) -> float:
    """The probability that the true Sharpe ratio beats the best that luck gives in `trials` tries.

    After Bailey and Lopez de Prado (2014). The tries are taken as independent and without skill, so their monthly
    Sharpe ratios have variance 1 / (months - 1); for similar configurations that errs on the strict side.
    """
    count = len(excess)
    if count < 3 or np.ptp(excess) == 0:
        return np.nan
    monthly, standard = excess.mean() / excess.std(ddof=1), (excess - excess.mean()) / excess.std()
    luck = 0.0
    if trials > 1:
        quantiles = NORMAL.inv_cdf(1 - 1 / trials), NORMAL.inv_cdf(1 - 1 / (trials * np.e))
        luck = ((1 - np.euler_gamma) * quantiles[0] + np.euler_gamma * quantiles[1]) / np.sqrt(count - 1)
    variance = (1 - np.mean(standard**3) * monthly + (np.mean(standard**4) - 1) / 4 * monthly**2) / (count - 1)
    return NORMAL.cdf((monthly - luck) / np.sqrt(variance))
