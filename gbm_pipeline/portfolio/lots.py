"""A smallest position and a smallest trade. They are not convex, so the problem is solved, rounded and solved again."""

from dataclasses import replace
from typing import Any

import numpy as np

from gbm_pipeline.portfolio.solver import Problem, Solution, solve

DUST = 1e-9
MOST_ROUNDS = 40
DRIFTED_TO = 0.5
"""A position that is not traded may drift down to this share of the smallest."""


class _Pieces:
    """The six ranges that a weight may lie in: closed, untouched, and long or short after a purchase or a sale."""

    def __init__(self, problem: Problem, smallest: np.ndarray, smallest_trade: float) -> None:
        held, open_end = problem.held, np.full(len(smallest), np.inf)
        sides = (smallest, open_end), (-open_end, -smallest)
        trades = (held + smallest_trade, open_end), (-open_end, held - smallest_trade)
        untouched = np.where(np.abs(held) >= smallest * DRIFTED_TO, held, 0)
        ranges = [(np.maximum(side[0], trade[0]), np.minimum(side[1], trade[1])) for side in sides for trade in trades]
        low, high = np.array([(0 * held, 0 * held), (untouched, untouched), *ranges]).swapaxes(0, 1)
        self.low, self.high = np.maximum(low, problem.lowest), np.minimum(high, problem.highest)

    def distances(self, weights: np.ndarray) -> np.ndarray:
        return np.where(
            self.low <= self.high, np.maximum(np.maximum(self.low - weights, weights - self.high), 0), np.inf
        )

    def confined(self, problem: Problem, distances: np.ndarray, chosen: np.ndarray) -> Problem:
        """`problem` with each chosen name kept to its nearest range, if it has any."""
        nearest, chosen = (distances.argmin(0), np.arange(len(chosen))), chosen & np.isfinite(distances.min(0))
        lowest, highest = np.where(chosen, [self.low[nearest], self.high[nearest]], [problem.lowest, problem.highest])
        return replace(problem, lowest=lowest, highest=highest)


def solve_in_lots(problem: Problem, smallest: np.ndarray, smallest_trade: float) -> tuple[np.ndarray, list[str]]:
    """The weights, and the limits that gave way. The two minimums are the first to do so."""
    exact, pieces = solve(problem), _Pieces(problem, smallest, smallest_trade)
    broken, distances, weights = problem.broken(exact.weights), pieces.distances(exact.weights), exact.weights
    if (distances.min(0) > DUST).any():
        weights = solve(pieces.confined(problem, distances, np.ones(len(weights), bool)), exact.multipliers).weights
        # In a small account most positions are too small, and rounding them all at once would empty the book.
        if set(problem.broken(weights)) - set(broken) or np.abs(weights).sum() < 0.8 * np.abs(exact.weights).sum():
            weights = _round_by_degrees(problem, pieces, exact, broken)
    weights = np.where(np.abs(weights) < DUST, 0, weights)
    trades = np.abs(weights - problem.held)
    # What volume leaves of a position that is being sold may be of any size.
    is_remainder = np.isinf(distances.min(0)) & (np.abs(weights) < np.abs(problem.held))
    too_small = {
        "min_position": np.abs(weights) < smallest * np.where(trades > DUST, 1, DRIFTED_TO) - DUST,
        "min_trade": (trades > DUST) & (trades < smallest_trade - DUST),
    }
    return weights, problem.broken(weights) + [
        name for name, found in too_small.items() if found[(weights != 0) & ~is_remainder].any()
    ]


def _round_by_degrees(problem: Problem, pieces: _Pieces, best: Solution, broken: list[str]) -> np.ndarray:
    """Rounds the clearest cases first, and lets the other names make up for them. It never breaks another limit."""
    share, is_left = 0.5, np.zeros(len(best.weights), bool)
    for _ in range(MOST_ROUNDS):
        distances = pieces.distances(best.weights)
        gap = distances.min(0)
        if not (is_due := (gap > DUST) & np.isfinite(gap) & ~is_left).any():
            break
        due = np.flatnonzero(is_due)[np.argsort(gap[is_due], kind="stable")]
        chosen = np.isin(np.arange(len(gap)), due[: int(np.ceil(share * len(due)))])
        # A single name that cannot go to its nearest range tries the others.
        for _ in range(3 if chosen.sum() == 1 else 1):
            tried = solve(confined := pieces.confined(problem, distances, chosen), best.multipliers)
            if fits := np.isfinite(distances[:, chosen].min()) and set(problem.broken(tried.weights)) <= set(broken):
                problem, best = confined, tried
                break
            distances[distances.argmin(0)[chosen], chosen] = np.inf
        is_left |= chosen & (chosen.sum() == 1)
        share = min(share * 1.3, 1) if fits else share / 2
    return best.weights


def forgiving(problem: Problem, slack: float) -> Problem:
    """Stretches each limit that the held book misses by under `slack`, as a book of whole shares always does."""

    def stretched(bound: Any, value: Any) -> Any:
        return np.where((value > bound) & (value < bound + slack), value, bound)

    held = problem.held
    limits = [
        limit._replace(low=-float(stretched(-limit.low, -value)), high=float(stretched(limit.high, value)))
        for limit in problem.limits
        for value in [limit.coefficients @ held]
    ]
    risk = problem.volatility(held)
    return replace(
        problem,
        # A bound of zero is a ban, which no rounding excuses.
        lowest=-stretched(-problem.lowest, -held) * (problem.lowest != 0),
        highest=stretched(problem.highest, held) * (problem.highest != 0),
        limits=tuple(limits),
        max_gross=float(stretched(problem.max_gross, np.abs(held).sum())),
        max_vol=risk if 1 < risk / problem.max_vol < 1 + slack else problem.max_vol,
    )


def is_no_better(problem: Problem, weights: np.ndarray) -> bool:
    """The held book may stay, and rounding up to whole lots has eaten all that the trades to `weights` would gain."""
    held = problem.held
    may_stay = ((problem.lowest <= held) & (held <= problem.highest)).all() and not problem.broken(held)
    return bool(may_stay) and problem.value(weights) <= problem.value(held)
