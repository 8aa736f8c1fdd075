"""A whole backtest by gbm and by cvxportfolio: python -m benchmarks.optimisers DATA_DIR --peer-python PATH

DATA_DIR holds a finished run. PATH is the Python of an environment with `cvxportfolio` and `ecos`.

Both make the default long-short book, each from its own drifted positions. They get the same expected returns, factor
risk model, costs and limits, and our ledger scores both. What differs:

- Our time is the whole backtest from data in memory: forecasts, each month's problem, its solution, and the ledger.
  cvxportfolio's is only that of making and evaluating its policy. Its forecasters and simulator are not run, and its
  inputs are prepared off the clock.
- cvxportfolio has no smallest position or trade, so both go without. Our default book has them, and a row of its own.
- It leaves out the volatility ceiling, which is slow for it, unless that bound last month or the answer breaks it.
- We use one thread, and its solvers as many as they like. Our time is the median of three; its time is of one run.
- We meet limits to 1e-9. It may miss them by 1e-4, and the best objective by 0.1%, if that makes it faster.

Its set-up is the fastest that solves a few trial months that well. A policy is either made anew for each month's names
without parameters (`ignore_dpp`), or kept for all the names ever traded and compiled once. OSQP and HiGHS are not
tried, because the impact and the volatility ceiling need cones. A month in which a solver fails is solved again by
Clarabel at its defaults, on the clock.
"""

import argparse
import pickle
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measure import print_header, print_row
from gbm_pipeline.config.portfolio import Portfolio
from gbm_pipeline.portfolio.books import replay
from gbm_pipeline.portfolio.ledger import Positions, book_month, ledger
from gbm_pipeline.portfolio.optimised import month_problem
from gbm_pipeline.portfolio.solver import solve
from gbm_pipeline.portfolio.statistics import sharpe
from gbm_pipeline.results import Results

BOOK = Portfolio(min_position=0, min_trade=0)
TRIAL_MONTHS, MOST_SHORTFALL, MOST_MISS, DUST = 4, 1e-3, 1e-4, 1e-7
SOLVERS = {
    "Clarabel": {"solver": "CLARABEL", "direct_solve_method": "qdldl"},
    "Clarabel, faer": {"solver": "CLARABEL", "direct_solve_method": "faer"},
    "Clarabel, loose": {
        "solver": "CLARABEL",
        "direct_solve_method": "qdldl",
        "iterative_refinement_enable": False,
        **dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-6),
    },
    "ECOS": {"solver": "ECOS"},
    "ECOS, loose": {"solver": "ECOS", **dict.fromkeys(("abstol", "reltol", "feastol"), 1e-6)},
    "SCS": {"solver": "SCS", "time_limit_secs": 2},
}


class Peer:
    """One set-up of cvxportfolio. `problems` are the months to come, whose names and sizes a kept policy must cover."""

    def __init__(self, process, solver, is_kept, problems):
        self.process, self.is_kept, self.seconds, self.failures = process, is_kept, [], 0
        self.options = SOLVERS[solver] | {"ignore_dpp": not is_kept}
        self.name = f"{solver}, {'compiled once' if is_kept else '`ignore_dpp`'}"
        self.universe = np.unique(np.concatenate([names for names, _ in problems]))
        self.factors = max(problem.loadings.shape[1] for _, problem in problems)
        self.bands = max(sum(limit.low < limit.high for limit in problem.limits) for _, problem in problems)

    def solve(self, names, p):
        places = np.searchsorted(self.universe, names) if self.is_kept else np.arange(len(names))

        def padded(values, columns=None):
            """A kept policy has room for every name, factor and sector. Those not in use are held at zero."""
            if not self.is_kept:
                return values
            if values.ndim == 2:
                values = np.pad(values, [(0, 0), (0, (columns or values.shape[1]) - values.shape[1])])
            result = np.zeros((len(self.universe), *values.shape[1:]))
            result[places] = values
            return result

        neutral, banded = ([each for each in p.limits if (each.low < each.high) == flag] for flag in (False, True))
        spare = [1.0] * (self.bands - len(banded)) * self.is_kept
        month = {name: padded(getattr(p, name)) for name in ("expected", "held", "impact", "lowest", "highest")}
        month |= {"spread": p.spread, "borrow": p.borrow, "max_gross": p.max_gross, "zeros": np.zeros(len(neutral))}
        month |= {
            "neutral": padded(np.column_stack([each.coefficients for each in neutral])),
            "banded": padded(np.reshape([each.coefficients for each in banded], (-1, len(names))).T, self.bands),
            "low": -np.array([-each.low for each in banded] + spare),
            "high": np.array([each.high for each in banded] + spare),
        }
        for use, scale in (("penalised", p.aversion / 2), ("over_ceiling", p.max_vol**-2)):
            month[f"{use}_loadings"] = padded(p.loadings, self.factors).T * np.sqrt(scale)
            month[f"{use}_specific"] = padded(p.specific) * scale
        pickle.dump((month, self.options, not (self.is_kept and self.seconds)), self.process.stdin)
        self.process.stdin.flush()
        weights, seconds, fell_back = pickle.load(self.process.stdout)
        self.seconds.append(seconds)
        self.failures += fell_back
        if isinstance(weights, str):
            raise RuntimeError(weights)
        # Its solvers leave traces in names that should be empty, which would swell its later problems.
        return weights[places] * (np.abs(weights[places]) > DUST)


def objective(p, weights):
    trades = np.abs(weights - p.held)
    costs = p.spread * trades.sum() + p.impact @ trades**1.5 + p.borrow * np.maximum(-weights, 0).sum()
    return p.expected @ weights - p.aversion / 2 * p.volatility(weights) ** 2 - costs


def errors(p, weights):
    """The objective's distance from ours, as a share of it, and the worst miss of a limit."""
    misses = [*(p.lowest - weights), *(weights - p.highest), np.abs(weights).sum() - p.max_gross]
    misses += [max(low - row @ weights, row @ weights - high) for _, row, low, high, _ in p.limits]
    best = objective(p, solve(p).weights)
    return abs(objective(p, weights) / best - 1), max(*misses, p.volatility(weights) - p.max_vol, 0)


def walk(scores, market, costs, forecasts, choose):
    """The weights that `choose` gives month after month, and the problems that it was set."""
    weights, positions, problems = np.zeros(scores.shape), Positions(market), []
    for row in range(len(scores)):
        if row:
            book_month(positions, weights[row - 1], market, row, costs)
        if row in forecasts:
            names, problem, *_ = month_problem(scores[row], positions.held, market, row, BOOK, costs, forecasts[row])
            weights[row, names] = choose(names, problem)
            problems.append((names, problem, weights[row, names]))
    return weights, problems


def fastest_set_up(process, problems):
    expected, trial = {}, problems[len(problems) // 2 :][:TRIAL_MONTHS]
    print_header("cvxportfolio's set-up", "Seconds expected", "Objective off by", "Limits missed by")
    for solver, is_kept in ((solver, is_kept) for is_kept in (False, True) for solver in SOLVERS):
        peer = Peer(process, solver, is_kept, problems)
        try:
            shortfall, miss = np.max([errors(p, peer.solve(names, p)) for names, p in trial], axis=0)
        except RuntimeError as error:
            print_row(peer.name, str(error)[:70], "", "")
            continue
        seconds = peer.seconds[0] + median(peer.seconds[1:]) * (len(problems) - 1)
        print_row(peer.name, f"{seconds:.1f}", f"{shortfall:.0e}", f"{miss:.0e}")
        if shortfall <= MOST_SHORTFALL and miss <= MOST_MISS:
            expected[solver, is_kept] = seconds
    if not expected:
        sys.exit("cvxportfolio solved the trial months under no set-up")
    return Peer(process, *min(expected, key=expected.get), problems)


def ours(scores, market, book, costs):
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        books = replay(scores, market, book, costs)
        ledger(books.weights, market, costs)
        seconds.append(time.perf_counter() - started)
    return books, median(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--peer-python", type=Path, required=True)
    parser.add_argument("--months", type=int, help="only the first so many months")
    arguments = parser.parse_args()
    results = Results.open(arguments.data_dir)
    scores, market, costs = results.score_matrix()[: arguments.months], results.market, results.settings.costs
    books, seconds = ours(scores, market, BOOK, costs)
    default_books, default_seconds = ours(scores, market, Portfolio(), costs)
    _, problems = walk(scores, market, costs, books.forecasts, lambda _, problem: solve(problem).weights)

    command = [arguments.peer_python, "-P", Path(__file__).with_name("cvxportfolio_peer.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        peer = fastest_set_up(process, [each[:2] for each in problems])
        theirs, problems = walk(scores, market, costs, books.forecasts, peer.solve)

    print()
    print_header("", "Seconds", "Against cvxportfolio", "Net Sharpe ratio")
    for name, weights, taken in (
        (f"cvxportfolio: {peer.name}", theirs, sum(peer.seconds)),
        ("gbm", books.weights, seconds),
        ("gbm, with a smallest position and trade", default_books.weights, default_seconds),
    ):
        net = ledger(weights, market, costs)["net_return"][1:]
        print_row(name, f"{taken:.2f}", f"{sum(peer.seconds) / taken:.1f}x", f"{sharpe(net):.3f}")
    shortfall, miss = np.max([errors(problem, weights) for _, problem, weights in problems], axis=0)
    print(f"\n{len(problems)} months of up to {max(len(names) for names, *_ in problems)} names.")
    print(f"cvxportfolio's solver failed in {peer.failures} of them, and Clarabel at its defaults took over.")
    print(f"At worst, cvxportfolio's objective was off by {shortfall:.0e} and it missed a limit by {miss:.0e}.")


if __name__ == "__main__":
    main()
