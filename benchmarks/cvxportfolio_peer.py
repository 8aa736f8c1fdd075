"""cvxportfolio's side of `benchmarks.optimisers`. Runs in its own environment, and answers pickled months."""

import os
import pickle
import sys
import time
import warnings

import cvxportfolio as cvx
import cvxpy
import numpy as np
import pandas as pd
from cvxportfolio.estimator import Estimator

# Every figure is given, so the date only has to exist.
DATES = pd.DatetimeIndex(["2000-01-01"], tz="UTC")
FALLBACK = {"solver": "CLARABEL", "ignore_dpp": True}
month = {}


class Given(Estimator):
    def __init__(self, name):
        self.name = name

    def values_in_time(self, **_):
        return month[self.name]


def new_policy(universe, options, has_ceiling):
    def risk(scaled):
        return cvx.FactorModelCovariance(F=Given(f"{scaled}loadings"), d=Given(f"{scaled}specific"))

    # With these, its impact b * sigma * |trade| ** 1.5 / sqrt(volume / value) is ours.
    trading = cvx.TransactionCost(a=month["spread"], b=Given("impact"), sigma=1.0, volume_hat=1.0)
    holding = cvx.HoldingCost(short_fees=100 * month["borrow"], periods_per_year=1)
    constraints = [
        cvx.MinWeights(Given("lowest")),
        cvx.MaxWeights(Given("highest")),
        cvx.FixedFactorLoading(Given("neutral"), Given("zeros")),
        cvx.LeverageLimit(Given("max_gross")),
    ]
    if len(month["low"]):
        banded = Given("banded")
        constraints += [cvx.FactorMinLimit(banded, Given("low")), cvx.FactorMaxLimit(banded, Given("high"))]
    if has_ceiling:
        constraints.append(risk("over_ceiling_") <= 1)
    objective = cvx.ReturnsForecast(Given("expected")) - risk("penalised_") - trading - holding
    policy = cvx.SinglePeriodOptimization(objective, constraints, False, fallback_solver=None, **options)
    policy.initialize_estimator_recursive(universe=universe, trading_calendar=DATES)
    return policy


def ceiling_used(weights):
    return np.square(month["over_ceiling_loadings"] @ weights).sum() + month["over_ceiling_specific"] @ weights**2


def best_weights(policies, options, has_ceiling):
    held = pd.Series(np.append(month["held"], 1 - month["held"].sum()))
    if has_ceiling not in policies:
        policies[has_ceiling] = new_policy(held.index, options, has_ceiling)
    history = dict.fromkeys(("past_returns", "past_volumes", "current_prices"))
    now = {"t": DATES[0], "current_weights": held, "current_portfolio_value": 1.0, **history}
    try:
        weights = policies[has_ceiling].values_in_time_recursive(**now).to_numpy()[:-1]
    except cvxpy.SolverError:
        month["fell_back"] = True
        # Its own `fallback_solver` would throw away a kept policy's compilation.
        weights = new_policy(held.index, FALLBACK, has_ceiling).values_in_time_recursive(**now).to_numpy()[:-1]
    return weights if has_ceiling or ceiling_used(weights) <= 1 else best_weights(policies, options, True)


def main():
    warnings.simplefilter("ignore")
    # Solvers print, so the answers get a stream of their own.
    answers, policies, was_at_ceiling = os.fdopen(os.dup(1), "wb"), {}, False
    os.dup2(2, 1)
    while sys.stdin.buffer.peek():
        given, options, is_new = pickle.load(sys.stdin.buffer)
        month.update(given, fell_back=False)
        policies = {} if is_new else policies
        started = time.perf_counter()
        try:
            weights = best_weights(policies, options, was_at_ceiling)
            was_at_ceiling = ceiling_used(weights) > 0.999
        except Exception as error:
            weights = f"{type(error).__name__}: {error}"
        pickle.dump((weights, time.perf_counter() - started, month["fell_back"]), answers)
        answers.flush()


if __name__ == "__main__":
    main()
