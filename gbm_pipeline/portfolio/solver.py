"""Solves one month's problem exactly, by Newton's method on the multipliers of its risk factors and limits.

Given the multipliers, the problem separates by name and each name has a closed form. So the work is a few Newton
steps in some fifty unknowns, whatever the number of names.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

MOST_STEPS = 400
TOLERANCE = 1e-9
"""How far a limit may be missed, as a share of capital."""
BROKEN_BY = 1e-6
MOST_AVERSION = 1e4
"""The multiple of its risk aversion up to which a book tries to meet the volatility ceiling."""


class Limit(NamedTuple):
    """`low <= coefficients @ weights <= high`."""

    name: str
    coefficients: np.ndarray
    low: float
    high: float
    penalty: float = 1.0
    """What missing it by all of the capital costs. Of limits that conflict, the cheapest gives way."""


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
    """The multipliers are, in order: factors, rows of the linear limits, gross, turnover, and the risk aversion."""

    GROSS_PENALTY, TURNOVER_PENALTY = 1.0, 0.1

    def __init__(self, problem: Problem) -> None:
        self.problem, self.factors = problem, problem.loadings.shape[1]
        rows = []
        for _, coefficients, low, high, penalty in problem.limits:
            if low == high:
                rows.append((coefficients, high, -penalty, penalty))
            else:
                sides = (coefficients, high), (-coefficients, -low)
                rows += [(signed, bound, 0.0, penalty) for signed, bound in sides if np.isfinite(bound)]
        self.columns = np.column_stack([problem.loadings, *(row[0] for row in rows)])
        self.bounds = np.concatenate([problem.benchmark @ problem.loadings, [row[1] for row in rows]])
        budgets = np.array([problem.max_gross, problem.max_turnover, problem.max_vol**2 / 2])
        is_set = np.isfinite(budgets)
        self.budgets = np.where(is_set, budgets, 0)
        floors, free = np.array([0, 0, problem.aversion]), np.full(self.factors, np.inf)
        ceilings = [self.GROSS_PENALTY, self.TURNOVER_PENALTY, problem.aversion * MOST_AVERSION]
        self.low = np.concatenate([-free, [row[2] for row in rows], floors])
        self.high = np.concatenate([free, [row[3] for row in rows], np.where(is_set, ceilings, floors)])
        self.half_impact = 0.75 * problem.impact
        self.side_held = np.sign(problem.held)
        self.exit_impact = 1.5 * problem.impact * np.sqrt(np.abs(problem.held)) * self.side_held
        # The curvature that each multiplier would have if no name were at a bound or a kink, times the aversion.
        reach = (1 / problem.specific).sum()
        self.scale = np.concatenate([(1 / problem.specific) @ self.columns**2, [reach, reach, 0]]) + 1e-12
        self.tolerance = np.full(len(self.low), TOLERANCE)
        self.tolerance[-1] *= min(problem.max_vol, 1)

    def at(self, multipliers: np.ndarray) -> _Point:
        p, (on_gross, on_turnover, aversion) = self.problem, multipliers[-3:]
        curvature, spread = aversion * p.specific, p.spread + on_turnover
        pull = p.expected - self.columns @ multipliers[:-3] + curvature * p.benchmark
        # The slope at zero decides the side, and so whether borrow is paid.
        is_long = pull + spread * self.side_held + self.exit_impact > 0
        push = pull - np.where(is_long, on_gross, -on_gross - p.borrow) - curvature * p.held
        excess = np.maximum(np.abs(push) - spread, 0)
        root = excess / (self.half_impact + np.sqrt(self.half_impact**2 + curvature * excess) + 1e-300)
        wanted = p.held + np.copysign(root * root, push)
        weights = np.minimum(np.maximum(wanted * ((wanted > 0) == is_long), p.lowest), p.highest)

        trades, active, on_factors = np.abs(weights - p.held), weights - p.benchmark, multipliers[: self.factors]
        gross, turnover, own_risk = np.abs(weights).sum(), trades.sum(), (active * active) @ p.specific / 2
        factor_risk = on_factors @ on_factors / (2 * aversion**2)
        slope = np.concatenate([weights @ self.columns - self.bounds, [gross, turnover, own_risk] - self.budgets])
        costs = p.spread * turnover + (trades * np.sqrt(trades)) @ p.impact + p.borrow * (gross - weights.sum()) / 2
        value = costs - p.expected @ weights + multipliers @ slope - aversion * factor_risk
        slope[: self.factors] -= on_factors / aversion
        slope[-1] += factor_risk
        return _Point(multipliers, weights, value, slope, root, (weights == wanted) & (excess > 0))

    def curvature(self, point: _Point) -> np.ndarray:
        p, free, aversion = self.problem, np.flatnonzero(point.is_free), point.multipliers[-1]
        weights, root, specific = point.weights[free], point.root_trade[free], p.specific[free]
        columns = np.empty((len(free), len(self.low)))
        columns[:, :-3] = self.columns[free]
        columns[:, -3], columns[:, -2] = np.sign(weights), np.sign(weights - p.held[free])
        columns[:, -1] = specific * (weights - p.benchmark[free])
        columns *= np.sqrt(root / (aversion * specific * root + self.half_impact[free]))[:, None]
        hessian, factors = columns.T @ columns, np.arange(self.factors)
        exposures = point.multipliers[: self.factors] / aversion
        hessian[factors, factors] += 1 / aversion
        hessian[-1, : self.factors] -= exposures / aversion
        hessian[: self.factors, -1] -= exposures / aversion
        hessian[-1, -1] += exposures @ exposures / aversion
        return hessian

    def step(self, point: _Point, hessian: np.ndarray, is_open: np.ndarray, damping: float) -> np.ndarray:
        """The damped Newton step. A multiplier that it would carry past a bound stops there, and the rest adapt."""
        now, ridge = point.multipliers, self.scale / point.multipliers[-1]
        ridge[-1] = (hessian[-1, -1] + self.budgets[-1] / now[-1]) + 1e-300
        hessian, step, is_open = hessian + np.diag(damping * ridge), np.zeros(len(now)), is_open.copy()
        while len(moving := np.flatnonzero(is_open)):
            step[moving] = 0
            step[moving] = dposv(hessian[moving][:, moving], (point.slope - hessian @ step)[moving])[1]
            kept = np.minimum(np.maximum(step, self.low - now), self.high - now)
            if not (is_past := kept != step).any():
                break
            step, is_open = kept, is_open & ~is_past
        return step


def solve(problem: Problem, start: np.ndarray | None = None) -> Solution:
    """The best weights within the bounds. Limits that cannot all hold give way; `Problem.broken` names them."""
    dual = _Dual(problem)
    point = dual.at(np.clip(np.zeros(len(dual.low)) if start is None else start, dual.low, dual.high))
    damping = 1e-3 if start is None else 1e-5
    for _ in range(MOST_STEPS):
        now, slope = point.multipliers, point.slope
        is_open = np.where(slope > 0, now < dual.high, now > dual.low)
        if not (is_open & (np.abs(slope) > dual.tolerance)).any():
            break
        hessian = dual.curvature(point)
        while damping < 1e12:
            step = dual.step(point, hessian, is_open, damping)
            promised = step @ slope - step @ hessian @ step / 2
            tried = dual.at(np.minimum(np.maximum(now + step, dual.low), dual.high))
            # Near the answer the values differ by less than their rounding, but the slopes still tell.
            gained = tried.value - point.value if promised > 1e-13 else step @ (slope + tried.slope) / 2
            if promised > 0 and gained > 0.01 * promised:
                point, damping = tried, max(damping * (0.1 if gained > 0.5 * promised else 1), 1e-13)
                break
            damping *= 8
        else:
            break
    return Solution(point.weights, point.multipliers)
