"""Estimates one month's risk model from the daily returns up to its close.

Each day's returns are regressed on today's exposures to the market, sectors and styles. The principal components of
what is left are the statistical factors, and the rest is specific.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import normal_scores, ratio
from gbm_pipeline.common.sessions import SESSIONS_A_YEAR
from gbm_pipeline.factors.daily import zero_filled
from gbm_pipeline.risk.model import MARKET, SECTOR_PREFIX, STATISTICAL, STYLES, RiskModel

DAYS, HALF_LIFE, SPECIFIC_HALF_LIFE = 378, 126, 32
MONTH_DAYS, VOLUME_DAYS = 21, 63
LARGEST_MOVE = 0.5
"""A day's return is cut to this, since larger ones are as often false as true."""
PRIOR_DAYS = 20
"""A name's variance leans on a cautious prior as if that had been seen for this many days."""
SUMMED_DAYS = 5
"""Factor returns are summed over this many days, since thin trading spreads a move over several."""
NAMES_A_FACTOR = 5
POWER_STEPS = 4
LOWEST_DAILY_VARIANCE = 1e-6


class Names(NamedTuple):
    """What is known of each name at the close. Daily fields are days by names, with NaN for no price."""

    tickers: pd.Index
    returns: np.ndarray
    dollar_volume: np.ndarray
    is_eligible: np.ndarray
    """These names define the factors; all others are only measured against them."""
    sector: np.ndarray
    market_cap: np.ndarray
    equity: np.ndarray


def estimate(names: Names) -> RiskModel:
    # Matrices of days by names are in single precision, which halves the time and is far finer than the estimates.
    core, (returns, is_known) = names.is_eligible, _known(names.returns)
    decay = np.float32(0.5) ** (np.arange(len(returns), dtype=np.float32)[::-1] / HALF_LIFE)
    seen = decay @ is_known
    variance = _with_prior(decay @ returns**2, seen, core)
    dollars, days = zero_filled(names.dollar_volume[-VOLUME_DAYS:])
    dollar_volume = ratio(dollars.sum(0), days)

    styles = _styles(names, returns, is_known, decay, variance, dollar_volume)
    sectors = sorted(set(names.sector[core]) - {""})
    named = {MARKET: np.ones(len(core)), **{SECTOR_PREFIX + name: names.sector == name for name in sectors}, **styles}
    exposures = np.array(list(named.values()), float).T
    factor_returns = returns @ regression(exposures, core / variance).T.astype(np.float32)
    residuals = (returns - factor_returns @ exposures.T.astype(np.float32)) * is_known
    squares = residuals**2

    count = min(len(STATISTICAL), max(core.sum() // NAMES_A_FACTOR - len(named), 0), len(returns) // NAMES_A_FACTOR)
    own_variance = _with_prior(decay @ squares, seen, core)
    root_decay = np.sqrt(decay)[:, None]
    components = _components(residuals * root_decay * (core / np.sqrt(own_variance)).astype(np.float32), count)
    loadings = (residuals.T @ (components * root_decay)).astype(float) / np.sqrt(decay.sum())
    hidden_returns = components / root_decay * np.sqrt(decay.sum())
    # A component fits the very names that define it, so specific risk keeps at least half of what it had.
    specific = np.maximum(own_variance - (loadings**2).sum(1), own_variance / 2)
    # Volatility clusters, so a name that has lately been wilder than usual is likely to stay so.
    fast_decay = decay ** (HALF_LIFE / SPECIFIC_HALF_LIFE)
    specific *= np.clip(_with_prior(fast_decay @ squares, fast_decay @ is_known, core) / own_variance, 1 / 4, 4)
    specific = np.maximum(specific, np.median(specific[core]) / 4) * SESSIONS_A_YEAR
    specific *= core.sum() / max(core.sum() - len(named), core.sum() / 3)

    unit = np.maximum(loadings[core].std(0), 1e-12)
    exposures = np.column_stack([exposures, loadings / unit])
    covariance = _covariance(np.column_stack([factor_returns, hidden_returns * unit]), decay.astype(float))
    universe = core / core.sum()
    with_universe = exposures @ (covariance @ (universe @ exposures)) + specific * universe
    return RiskModel(
        names.tickers,
        [*named, *STATISTICAL[:count]],
        exposures,
        covariance,
        np.sqrt(specific),
        with_universe / (universe @ with_universe),
        dollar_volume,
    )


def _known(daily_returns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The returns, cut to the largest move and 0 where missing; and 1 where they are known."""
    returns = np.clip(daily_returns, -LARGEST_MOVE, LARGEST_MOVE, dtype=np.float32)
    returns[is_missing := np.isnan(returns)] = 0
    return returns, (~is_missing).astype(np.float32)


def regression(exposures: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Factors by names: times the names' returns, it gives the factors' by weighted least squares.

    The market comes first and is the sum of the sectors. A slight ridge on the others gives it what they share.
    """
    weighted = exposures.T * (weights / weights.sum())
    ridge = np.full(exposures.shape[1], 1e-4)
    ridge[0] = 0
    return np.linalg.solve(weighted @ exposures + np.diag(ridge), weighted)


def _with_prior(squares: np.ndarray, seen: np.ndarray, core: np.ndarray) -> np.ndarray:
    """Daily variances. The fewer days a name has traded, the closer it is to the universe's upper quartile."""
    squares, seen = squares.astype(float), seen.astype(float)
    own = squares / np.maximum(seen, 1e-9)
    prior_days = PRIOR_DAYS * (1 - seen / max(seen.max(), 1e-9)) + 1e-9
    shrunk = (squares + prior_days * np.quantile(own[core], 0.75)) / (seen + prior_days)
    return np.maximum(shrunk, max(np.median(own[core]) / 16, LOWEST_DAILY_VARIANCE))


def _styles(
    names: Names,
    returns: np.ndarray,
    is_known: np.ndarray,
    decay: np.ndarray,
    variance: np.ndarray,
    dollar_volume: np.ndarray,
) -> dict[str, np.ndarray]:
    core = names.is_eligible
    market = returns @ core.astype(np.float32) / np.maximum(is_known @ core.astype(np.float32), 1)
    prior = PRIOR_DAYS * np.mean(market**2) + 1e-18
    year = np.log1p(returns[-SESSIONS_A_YEAR:])
    raw = {
        "beta": ((decay * market) @ returns + prior) / ((decay * market**2) @ is_known + prior),
        "momentum": year[:-MONTH_DAYS].sum(0),
        "reversal": year[-MONTH_DAYS:].sum(0),
        "volatility": variance,
        "liquidity": dollar_volume,
        "size": names.market_cap,
        "value": ratio(names.equity, names.market_cap),
    }
    usable = [name for name in STYLES if 2 * np.isfinite(raw[name][core]).sum() > core.sum()]
    return {name: _standardised(raw[name], core) for name in usable[: core.sum() // NAMES_A_FACTOR]}


def _standardised(values: np.ndarray, core: np.ndarray) -> np.ndarray:
    """The normal score of each value's rank among the eligible names'; 0 where it is missing."""
    known, order = np.sort(values[core & np.isfinite(values)]), np.argsort(values)
    scores = np.empty(len(values))
    scores[order] = np.interp(values[order], known, normal_scores(known))  # Sorted values need no search.
    return np.where(np.isnan(values), 0, scores)


def _components(scaled: np.ndarray, count: int) -> np.ndarray:
    """Days by `count`: the leading principal components, by subspace iteration from a fixed start."""
    basis = np.random.default_rng(0).standard_normal((len(scaled), 2 * count)).astype(np.float32)
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(scaled @ (scaled.T @ basis))[0]
    projected = scaled.T @ basis
    return basis @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :count]


def _covariance(factor_returns: np.ndarray, decay: np.ndarray) -> np.ndarray:
    # The mean goes, since today's exposure to momentum or reversal is made of these very returns.
    running = np.cumsum(factor_returns - factor_returns.mean(0), axis=0)
    days = min(SUMMED_DAYS, len(running) - 1)
    sums, weights = running[days:] - running[:-days], decay[days:] / decay[days:].sum()
    return (sums.T * weights) @ sums * SESSIONS_A_YEAR / days
