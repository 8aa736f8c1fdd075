"""A smallest position and a smallest trade. They are not convex, so the problem is solved, rounded and solved again."""

from dataclasses import replace

import numpy as np

from gbm_pipeline.portfolio.solver import Problem, solve

DUST = 1e-9
KEPT_TRADES = 4
"""So many of the largest purchases, and of the largest sales, go ahead however small: they can restore a limit."""


def solve_in_lots(problem: Problem, smallest: np.ndarray, smallest_trade: float) -> tuple[np.ndarray, list[str]]:
    """The weights, and the limits that gave way. The two minimums are the first to do so."""
    exact, start = solve(problem)
    exact, broken = np.where(np.abs(exact) < DUST, 0, exact), problem.broken(exact)
    if not _too_small(problem, exact, smallest, smallest_trade):
        return exact, broken
    for least_trade, rounds_up_from in ((smallest_trade, 0.5), (smallest_trade, 1), (smallest_trade, 0.1), (0, 0.5)):
        lowest, highest = _rounded_bounds(problem, exact, smallest, least_trade, rounds_up_from)
        weights = solve(replace(problem, lowest=lowest, highest=highest), start).weights
        if set(problem.broken(weights)) <= set(broken):
            return weights, broken + _too_small(problem, weights, smallest, smallest_trade)
    return exact, broken + _too_small(problem, exact, smallest, smallest_trade)


def _too_small(problem: Problem, weights: np.ndarray, smallest: np.ndarray, smallest_trade: float) -> list[str]:
    trades = np.abs(weights - problem.held)[weights != 0]
    return ["min_position"] * bool(((weights != 0) & (np.abs(weights) < smallest - DUST)).any()) + ["min_trade"] * bool(
        ((trades > DUST) & (trades < smallest_trade - DUST)).any()
    )


def _rounded_bounds(
    problem: Problem, exact: np.ndarray, smallest: np.ndarray, smallest_trade: float, rounds_up_from: float
) -> tuple[np.ndarray, np.ndarray]:
    """Bounds that fix whether each name is held and whether it is traded, and leave the amounts free."""
    # Signed by the name's side, so that shorts and longs are one case.
    side = np.where(exact < 0, -1.0, 1.0)
    size, held = exact * side, problem.held * side
    floor, ceiling = np.sort([problem.lowest * side, problem.highest * side], axis=0)
    lots = size / np.maximum(smallest, DUST)
    # In a small account most positions are too small. The largest stay, or the book would be empty.
    order = np.argsort(-lots, kind="stable")
    is_kept = lots >= rounds_up_from
    is_kept[order[np.cumsum(smallest[order]) <= size.sum() / 2]] = True
    is_kept = is_kept & (size > 0) & (ceiling >= smallest) | (floor > 0)
    floor = np.minimum(np.maximum(floor, smallest), ceiling)

    trade = exact - problem.held
    is_traded = np.abs(trade) >= rounds_up_from * smallest_trade
    for direction in (1, -1):
        is_traded[np.argsort(-direction * trade * is_kept, kind="stable")[:KEPT_TRADES]] = True
    can_stay, can_add, can_cut = (
        (floor <= held) & (held <= ceiling),
        held + smallest_trade <= ceiling,
        held - smallest_trade >= floor,
    )
    wants_more = np.where(can_stay, size > held, held < floor)
    moves = (is_traded & (size != held)) | ~can_stay
    adds, cuts = moves & wants_more & can_add, moves & ~wants_more & can_cut
    stays = can_stay & ~adds & ~cuts
    # A name that can neither stay nor make a whole trade is closed, if its bounds allow.
    is_kept &= adds | cuts | stays
    low = np.where(stays, held, np.where(adds, np.maximum(floor, held + smallest_trade), floor))
    high = np.where(stays, held, np.where(cuts, np.minimum(ceiling, held - smallest_trade), ceiling))
    is_closed = ~is_kept & (problem.lowest <= 0) & (problem.highest >= 0)
    lowest, highest = np.sort([low * side, high * side], axis=0) * ~is_closed
    return lowest + 0.0, highest + 0.0
