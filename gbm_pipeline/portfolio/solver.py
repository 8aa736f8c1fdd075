"""Solves one month's problem exactly, by Newton's method on the multipliers of its risk factors and limits.

Given the multipliers, the problem separates by name and each name has a closed form. So the work is a few Newton
steps in some fifty unknowns, whatever the number of names.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gbm_pipeline.errors import GbmError

MOST_STEPS, MOST_CUTS = 1000, 30
TOLERANCE = 1e-9
"""How far a limit may be missed, as a share of capital."""
BROKEN_BY = 1e-6
GROSS_PENALTY, TURNOVER_PENALTY, VOLATILITY_PENALTY = 1.0, 0.1, 30.0
"""As `Limit.penalty`. Moving all of the capital changes monthly volatility by some 5%, so that one is like 1.5."""
PENALTY_UNIT = 1e3
"""A penalty of 1 is this many times the most that a dollar can earn or cost, so no limit gives way for a profit."""


class Limit(NamedTuple):
    """`low <= coefficients @ weights <= high`."""

    name: str
    coefficients: np.ndarray
    low: float
    high: float
    penalty: float = 1.0
    """The relative cost of missing it by a dollar. Of limits that conflict, the cheapest gives way."""


@dataclass(frozen=True)
class Problem:
    """Maximise `expected @ w - aversion / 2 * variance(w - benchmark) - costs(w)`. All figures are monthly.

    The covariance is `loadings @ loadings.T + diag(specific)`, and the costs are
    `sum(spread * |w - held| + impact * |w - held| ** 1.5 + borrow * max(-w, 0))`.
    """

    expected: np.ndarray
    loadings: np.ndarray
    specific: np.ndarray
    aversion: float
    held: np.ndarray
    benchmark: np.ndarray
    spread: float
    impact: np.ndarray
    borrow: float
    lowest: np.ndarray
    highest: np.ndarray
    limits: tuple[Limit, ...] = ()
    max_gross: float = np.inf
    max_turnover: float = np.inf
    max_vol: float = np.inf

    def volatility(self, weights: np.ndarray) -> float:
        active = weights - self.benchmark
        return float(np.sqrt(np.square(active @ self.loadings).sum() + active**2 @ self.specific))

    def value(self, weights: np.ndarray) -> float:
        trades = np.abs(weights - self.held)
        costs = self.spread * trades.sum() + trades**1.5 @ self.impact + self.borrow * np.maximum(-weights, 0).sum()
        return float(self.expected @ weights - self.aversion / 2 * self.volatility(weights) ** 2 - costs)

    def broken(self, weights: np.ndarray) -> list[str]:
        """The names of the limits that `weights` miss."""
        excess = {
            "max_gross": np.abs(weights).sum() - self.max_gross,
            "max_turnover": np.abs(weights - self.held).sum() - self.max_turnover,
            "risk_target": self.volatility(weights) - self.max_vol,
        }
        missed = [name for name, by in excess.items() if by > BROKEN_BY]
        for name, coefficients, low, high, _ in self.limits:
            missed += [name] * (not low - BROKEN_BY <= coefficients @ weights <= high + BROKEN_BY)
        return list(dict.fromkeys(missed))


class Solution(NamedTuple):
    weights: np.ndarray
    multipliers: np.ndarray
    """A good start for the same problem under other bounds."""


class _Point(NamedTuple):
    multipliers: np.ndarray
    weights: np.ndarray
    value: float
    slope: np.ndarray
    root_trade: np.ndarray
    is_free: np.ndarray


class _Dual:
    """The multipliers are, in order: factors, linear limits, gross, turnover, and the risk aversion.

    A limit's multiplier is positive at its high side, negative at its low side, and never larger than its penalty.
    """

    def __init__(self, problem: Problem) -> None:
        p, self.problem, self.factors = problem, problem, problem.loadings.shape[1]
        # The last three columns depend on the weights, so `curvature` fills them in.
        self.columns = np.zeros((len(p.held), self.factors + len(p.limits) + 3))
        self.columns[:, : self.factors] = p.loadings
        for place, limit in enumerate(p.limits, self.factors):
            self.columns[:, place] = limit.coefficients
        budgets = (p.max_gross, GROSS_PENALTY), (p.max_turnover, TURNOVER_PENALTY), (p.max_vol**2 / 2, 0)
        rows = [limit[2:] for limit in p.limits] + [(-np.inf, *budget) for budget in budgets]
        neutral = p.benchmark @ p.loadings
        low, high, penalties = np.hstack([[neutral, neutral, np.full(self.factors, np.inf)], np.transpose(rows)])
        self.is_equality, self.low, self.high = low == high, low, high

        self.half_impact, self.side_held = 0.75 * p.impact, np.sign(p.held)
        self.exit_impact = 1.5 * p.impact * np.sqrt(np.abs(p.held)) * self.side_held
        steepest = np.abs(p.expected) + p.impact + p.aversion * p.specific
        unit = PENALTY_UNIT * (steepest.sum() / max(len(steepest), 1) + p.spread + p.borrow)
        self.least, self.most = unit * -penalties * (low > -np.inf), unit * penalties * (high < np.inf)
        # The price of volatility is the aversion times the volatility, which may end far above its ceiling.
        likely_vol = max(p.max_vol, p.volatility(np.minimum(np.maximum(p.held, p.lowest), p.highest)))
        self.least[-1], self.most[-1] = p.aversion, p.aversion + unit * VOLATILITY_PENALTY / likely_vol
        # Without a ceiling the aversion is fixed, and any finite budget will do.
        self.high[-1] = p.max_vol**2 / 2 if p.max_vol < np.inf else 1
        # The curvature that each multiplier would have if no name were at a bound or a kink, times the aversion.
        self.scale = (1 / p.specific) @ np.square(self.columns) + 1e-12
        self.scale[-3:] += (1 / p.specific).sum()
        self.tolerance = np.full(len(low), TOLERANCE)
        self.tolerance[-1] *= min(p.max_vol, 1)

    def at(self, multipliers: np.ndarray) -> _Point:
        p, (on_gross, on_turnover, aversion) = self.problem, multipliers[-3:].tolist()
        curvature, spread = aversion * p.specific, p.spread + on_turnover
        pull = p.expected - self.columns @ multipliers + curvature * p.benchmark
        # The slope at zero decides the side, and so whether borrow is paid.
        is_long = pull + spread * self.side_held + self.exit_impact > 0
        push = pull - curvature * p.held + (on_gross + p.borrow) - is_long * (2 * on_gross + p.borrow)
        excess = np.maximum(np.abs(push) - spread, 0)
        root = excess / (self.half_impact + np.sqrt(self.half_impact**2 + curvature * excess) + 1e-300)
        wanted = p.held + np.copysign(root * root, push)
        weights = np.minimum(np.maximum(wanted * ((wanted > 0) == is_long), p.lowest), p.highest)

        trades, active, on_factors = np.abs(weights - p.held), weights - p.benchmark, multipliers[: self.factors]
        gross, turnover, used = np.abs(weights).sum(), trades.sum(), weights @ self.columns
        used[-3:] = gross, turnover, (active * active) @ p.specific / 2
        floor, ceiling = np.where(multipliers > 0, self.high, self.low), np.where(multipliers < 0, self.low, self.high)
        slope = used - np.minimum(np.maximum(used, floor), ceiling)
        factor_risk = on_factors @ on_factors / (2 * aversion**2)
        costs = p.spread * turnover + (trades * np.sqrt(trades)) @ p.impact + p.borrow * (gross - weights.sum()) / 2
        value = costs - p.expected @ weights + multipliers @ slope - aversion * factor_risk
        slope[: self.factors] -= on_factors / aversion
        slope[-1] += factor_risk
        return _Point(multipliers, weights, value, slope, root, (weights == wanted) & (excess > 0))

    def reach(self, point: _Point) -> tuple[np.ndarray, np.ndarray]:
        """How far down and up each multiplier may go in one step. At zero the limit changes sides, so it stops."""
        side = np.where(point.multipliers == 0, point.slope, point.multipliers)
        least = np.where(self.is_equality | (side < 0), self.least, np.maximum(self.least, 0))
        return least, np.where(self.is_equality | (side > 0), self.most, 0)

    def curvature(self, point: _Point) -> np.ndarray:
        p, free, aversion = self.problem, point.is_free.nonzero()[0], point.multipliers[-1]
        weights, root, specific = point.weights[free], point.root_trade[free], p.specific[free]
        columns = self.columns.take(free, 0)
        columns[:, -3], columns[:, -2] = np.sign(weights), np.sign(weights - p.held[free])
        columns[:, -1] = specific * (weights - p.benchmark[free])
        columns *= np.sqrt(root / (aversion * specific * root + self.half_impact[free]))[:, None]
        hessian, exposures = columns.T @ columns, point.multipliers[: self.factors] / aversion
        hessian[: self.factors, : self.factors] += np.eye(self.factors) / aversion
        hessian[-1, : self.factors] -= exposures / aversion
        hessian[: self.factors, -1] -= exposures / aversion
        hessian[-1, -1] += exposures @ exposures / aversion
        return hessian

    def ridge(self, point: _Point, hessian: np.ndarray) -> np.ndarray:
        """What damping adds to the curvature, which is singular where limits repeat or few names are free."""
        ridge = self.scale / point.multipliers[-1]
        ridge[-1] = hessian[-1, -1] + self.high[-1] / point.multipliers[-1]
        return ridge


def _step(hessian: np.ndarray, slope: np.ndarray, is_open: np.ndarray, down: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The Newton step. A multiplier that it would carry past a bound stops there, and the rest adapt."""
    step = np.zeros(len(slope))
    while len(moving := is_open.nonzero()[0]):
        step[moving] = 0
        step[moving] = np.linalg.solve(hessian.take(moving, 0).take(moving, 1), (slope - hessian @ step)[moving])
        kept = np.minimum(np.maximum(step, down), up)
        if not (is_past := kept != step).any():
            break
        step, is_open = kept, is_open & ~is_past
    return step


def _summit(dual: _Dual, near: _Point, far: _Point) -> tuple[_Point, _Point]:
    """Narrows a step that went too far to a point below the highest one on its way, and a point beyond it."""
    step = far.multipliers - near.multipliers
    level = 0.7 * step @ near.slope
    for _ in range(MOST_CUTS):
        span = far.multipliers - near.multipliers
        rise, fall = span @ near.slope, -span @ far.slope
        if fall <= 0:
            return far, far
        # Where the tangents cross, kept off the ends in case rounding has spoilt the values.
        share = min(max((far.value - near.value + fall) / (rise + fall), 0.01), 0.99)
        middle = dual.at(near.multipliers + share * span)
        near, far = (middle, far) if (tilt := step @ middle.slope) >= 0 else (near, middle)
        if 0 <= tilt <= level:
            break
    return near, far


def solve(problem: Problem, start: np.ndarray | None = None) -> Solution:
    """The best weights within the bounds. Limits that cannot all hold give way; `Problem.broken` names them."""
    dual = _Dual(problem)
    point = dual.at(np.clip(np.zeros(len(dual.low)) if start is None else start, dual.least, dual.most))
    damping = 1e-3 if start is None else 1e-8
    # The curvature of kinks that recent steps ran into. Without it, steps zigzag along them when limits conflict.
    kinks = np.zeros((len(dual.low), len(dual.low)))
    for _ in range(MOST_STEPS):
        now, slope, (least, most) = point.multipliers, point.slope, dual.reach(point)
        if not np.isfinite(point.value):
            break
        is_open = np.where(slope > 0, now < most, now > least)
        if not (is_open & (np.abs(slope) > dual.tolerance)).any():
            return Solution(point.weights, now)
        hessian = dual.curvature(point) + kinks
        step = _step(hessian + np.diag(damping * dual.ridge(point, hessian)), slope, is_open, least - now, most - now)
        if not (promised := step @ (slope - hessian @ step / 2)) > 0:
            damping *= 8
            continue
        tried = dual.at(np.minimum(np.maximum(now + step, least), most))
        # Near the answer the values differ by less than their rounding, but the slopes still tell.
        is_clear = promised > 1e-13 * (1 + np.abs(now).max())
        gained = tried.value - point.value if is_clear else step @ (slope + tried.slope) / 2
        if gained > 0.1 * promised:
            point, damping = tried, max(damping * (0.1 if gained > 0.5 * promised else 1), 1e-13)
            kinks *= 0.3
        else:
            point, beyond = _summit(dual, point, tried)
            turn = slope - beyond.slope
            if (bend := turn @ (beyond.multipliers - now)) > 0:
                kinks += np.outer(turn, turn / bend)
            damping *= 8 if point.multipliers is now else 1
    raise GbmError('the optimiser found no book under these limits and costs; loosen one, or use method = "quantiles"')
