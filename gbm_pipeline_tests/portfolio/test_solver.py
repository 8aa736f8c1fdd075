"""The solver against CVXPY, on seeded random problems and on limits that conflict."""

from dataclasses import replace
from functools import cache

import cvxpy as cp
import numpy as np
import pytest

from gbm_pipeline.errors import GbmError
from gbm_pipeline.portfolio import solver
from gbm_pipeline.portfolio.solver import Limit, Problem, solve

SIZES = (3, 5, 12, 30, 60, 120)
COSTS = {
    "usual": lambda p: p,
    "free": lambda p: replace(p, spread=0.0, impact=0 * p.impact, borrow=0.0),
    "no impact": lambda p: replace(p, impact=0 * p.impact),
    "from cash": lambda p: replace(p, held=0 * p.held, max_turnover=np.inf),
    "huge spread": lambda p: replace(p, spread=0.1, borrow=0.05),
    "huge impact": lambda p: replace(p, impact=3000 * p.impact),
}
CASES = [(seed, SIZES[seed % len(SIZES)], costs) for seed, costs in enumerate(np.repeat(list(COSTS), len(SIZES)))]
CASES += [(36, 400, "usual"), (37, 400, "no impact")]


def random_problem(seed, size, costs="usual"):
    """Every limit is drawn around one book, so that they can all hold."""
    random = np.random.default_rng(seed)
    long_only, unit = random.random() < 0.35, 1 / size
    factors, vol = random.integers(1, 13), random.uniform(0.03, 0.2, size)
    loadings = random.normal(0, 0.012, (size, factors))
    beta = random.normal(1, 0.3, size)
    loadings[:, 0] = 0.045 * beta
    sectors = np.eye(min(size // 2, 8))[random.integers(min(size // 2, 8), size=size)].T
    if long_only:
        benchmark = random.dirichlet(np.ones(size))
        book = 0.8 * benchmark + 0.2 * random.dirichlet(np.ones(size))
    else:
        benchmark, book = np.zeros(size), random.normal(0, unit, size) * (random.random(size) < 0.8)
    held = book + random.normal(0, 0.3 * unit, size) * (random.random(size) < 0.8)
    room = random.uniform(0, 3 * unit, (2, size)) * (random.random(size) < 0.9)
    lowest, highest = book - room[0], book + room[1]
    lowest = np.where((book >= 0) & (long_only | (random.random(size) < 0.2)), np.maximum(lowest, 0), lowest)

    limits = [Limit("net", np.ones(size), book.sum(), book.sum(), 4)]
    if random.random() < 0.6:
        limits.append(Limit("beta", beta, beta @ book, beta @ book, 2))
    # Sectors add up to the net, so without a band one row is redundant.
    band = random.choice([0, 0.01, 0.05])
    limits += [Limit("sector", is_in, is_in @ book - band, is_in @ book + band, 0.5) for is_in in sectors]
    style = random.normal(size=size)
    limits.append(Limit("style", style, -np.inf, style @ book + 0.01))
    problem = Problem(
        expected=random.choice([0.01, 0.05, 0.15]) * vol * random.normal(size=size),
        loadings=loadings,
        specific=vol**2,
        aversion=random.choice([2.0, 10.0, 50.0]),
        held=np.maximum(held, 0) if long_only else held,
        benchmark=benchmark,
        spread=0.001,
        impact=random.lognormal(-5.5, 1, size) * (random.random(size) < 0.9),
        borrow=0.0004,
        lowest=lowest,
        highest=highest,
        limits=tuple(limits),
    )
    used = {
        "max_gross": np.abs(book).sum(),
        "max_turnover": np.abs(book - problem.held).sum(),
        "max_vol": problem.volatility(book),
    }
    budgets = {name: value * random.uniform(1.02, 1.2) for name, value in used.items() if random.random() < 0.6}
    return COSTS[costs](replace(problem, **budgets))


def formulated(p, weights):
    """The objective, and how far inside each kind of limit the weights are."""
    # Clarabel is most precise when the trades in its cones are near 1.
    size, active, trades = len(p.held), weights - p.benchmark, cp.abs(weights - p.held)
    risks = cp.hstack([p.loadings.T @ active, cp.multiply(np.sqrt(p.specific), active)])
    costs = (
        p.spread * cp.sum(trades) + p.impact @ (size * trades) ** 1.5 / size**1.5 + p.borrow * cp.sum(cp.neg(weights))
    )
    slack = [("lowest", weights - p.lowest), ("highest", p.highest - weights)]
    budgets = [("gross", cp.norm1(weights), p.max_gross), ("turnover", cp.sum(trades), p.max_turnover)]
    budgets += [("volatility", cp.norm2(risks), p.max_vol)]
    for name, coefficients, low, high, _ in p.limits:
        if low == high:
            slack.append((f"{name} exactly", coefficients @ weights - high))
        else:
            budgets += [
                (f"{name} above", -coefficients @ weights, -low),
                (f"{name} below", coefficients @ weights, high),
            ]
    slack += [(name, budget - used) for name, used, budget in budgets if np.isfinite(budget)]
    return p.expected @ weights - p.aversion / 2 * cp.sum_squares(risks) - costs, slack


def compared(problem):
    """Our objective, CVXPY's, our worst miss of a limit, and the kinds of limit that have a price in CVXPY's answer."""
    weights = cp.Variable(len(problem.held))
    objective, slack = formulated(problem, weights)
    constraints = [room == 0 if name.endswith("exactly") else room >= 0 for name, room in slack]
    best = cp.Problem(cp.Maximize(100 * objective), constraints)
    best.solve(cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    binding = {name for (name, _), c in zip(slack, constraints, strict=True) if np.max(np.abs(c.dual_value)) > 1e-3}
    theirs, weights.value = objective.value, solve(problem).weights
    return objective.value, theirs, max(np.max(each.violation()) for each in constraints), binding


@cache
def outcome(*case):
    return compared(random_problem(*case))


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
class TestAgainstCvxpy:
    @pytest.mark.parametrize(("seed", "size", "costs"), CASES)
    def test_the_objective_is_the_same_and_every_limit_holds(self, seed, size, costs):
        ours, theirs, missed, _ = outcome(seed, size, costs)
        assert ours == pytest.approx(theirs, rel=1e-6, abs=0)
        assert missed < 1e-8

    def test_every_kind_of_limit_binds_in_some_of_those_problems(self):
        assert set().union(*(outcome(*case)[3] for case in CASES)) == {
            *("lowest", "highest", "gross", "turnover", "volatility", "net exactly", "beta exactly"),
            *("sector exactly", "sector above", "sector below", "style below"),
        }

    @pytest.mark.parametrize("seed", range(4))
    def test_a_start_from_other_bounds_leads_to_the_same_weights(self, seed):
        problem = random_problem(seed, 60)
        start = solve(replace(problem, lowest=problem.lowest - 0.01, highest=problem.highest + 0.01)).multipliers
        assert solve(problem, start).weights == pytest.approx(solve(problem).weights, abs=1e-7)


def plain_problem(size, **changes):
    """Long-only from equal weights, with room in every name and no limit yet."""
    equal = np.full(size, 1 / size)
    unlimited = dict.fromkeys(("max_gross", "max_turnover", "max_vol"), np.inf)
    plain = unlimited | {"held": equal, "benchmark": equal, "lowest": 0 * equal, "highest": 3 * equal}
    return replace(random_problem(size, size), **plain | changes)


def conflicts(size):
    """Problems, by the limit that should give way."""
    every, half = np.ones(size), np.arange(size) < size // 2
    invested = Limit("invested", every, 1, 1, 4)
    halves = tuple(Limit("sector", is_in * 1.0, 0.3, 0.4, 0.5) for is_in in (half, ~half))
    return {
        "sector": plain_problem(size, limits=(invested, *halves)),
        "max_gross": plain_problem(size, limits=(invested,), max_gross=0.9),
        "max_turnover": plain_problem(size, limits=(invested, halves[0]), max_turnover=0.1),
        "risk_target": plain_problem(size, limits=(invested,), highest=3 / size * half, max_vol=1e-3),
        "beta": plain_problem(size, limits=(invested, Limit("beta", 0.9 + 0.2 * half, 0, 0, 2))),
        "invested": plain_problem(size, limits=(invested,), highest=0.5 / size * every),
    }


@pytest.mark.parametrize("size", [4, 40, 400])
@pytest.mark.parametrize("cheapest", conflicts(4))
def test_of_limits_that_conflict_only_the_cheapest_gives_way_and_soon(cheapest, size, monkeypatch):
    monkeypatch.setattr(solver, "MOST_STEPS", 60)
    problem = conflicts(size)[cheapest]
    weights = solve(problem).weights
    assert problem.broken(weights) == [cheapest]
    assert ((problem.lowest <= weights) & (weights <= problem.highest)).all()


def test_a_limit_gives_way_no_further_than_it_must():
    problem = conflicts(40)["max_turnover"]
    # A tenth of the capital has to leave one half of the names and go to the other.
    assert np.abs(solve(problem).weights - problem.held).sum() == pytest.approx(0.2)


def test_a_search_that_is_cut_short_gives_no_weights(monkeypatch):
    monkeypatch.setattr(solver, "MOST_STEPS", 2)
    with pytest.raises(GbmError, match="found no book"):
        solve(random_problem(0, 60))


@pytest.mark.parametrize("field", ["expected", "specific", "held", "impact", "highest"])
def test_a_missing_number_gives_no_weights(field):
    problem = random_problem(0, 12)
    getattr(problem, field)[0] = np.nan
    with pytest.raises(GbmError, match="found no book"):
        solve(problem)


def test_random_conflicts_end_soon_and_are_named(monkeypatch):
    monkeypatch.setattr(solver, "MOST_STEPS", 150)
    for seed in range(40):
        problem = random_problem(seed, 120, list(COSTS)[seed % len(COSTS)])
        # Two positions' worth of trading cannot move every sector by a tenth of the capital.
        moved = tuple(limit._replace(low=limit.low + 0.1, high=limit.high + 0.1) for limit in problem.limits)
        problem = replace(problem, limits=moved, max_turnover=2 / 120)
        assert "max_turnover" in problem.broken(solve(problem).weights)
