"""The optimised book: turns scores, risk, costs and the mandate into one month's problem, and solves it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gbm_pipeline.common.arrays import normal_scores
from gbm_pipeline.config.portfolio import Costs, Portfolio
from gbm_pipeline.portfolio.conflicts import BETA, DOLLARS, INVESTED
from gbm_pipeline.portfolio.gates import exposure
from gbm_pipeline.portfolio.ledger import BASIS_POINT, impact_scale
from gbm_pipeline.portfolio.lots import forgiving, is_no_better, solve_in_lots
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline.portfolio.record import Forecast
from gbm_pipeline.portfolio.solver import BROKEN_BY, Limit, Problem
from gbm_pipeline.portfolio.statistics import MONTHS_A_YEAR

FULL_RISK_RATIO = 1.0
"""The yearly information ratio at which a book uses all of its risk budget. It sets the risk aversion."""
USUAL_CAP, EQUAL_SHARES = 0.01, 3
"""The cap on a position, unless one is set, is the largest of 1%, three equal shares, and twice `min_position`."""


class Optimised(NamedTuple):
    weights: np.ndarray
    broken: list[str]
    """The limits that gave way."""


def optimise(
    scores: np.ndarray,
    held: np.ndarray,
    market: Market,
    row: int,
    book: Portfolio,
    costs: Costs,
    forecast: Forecast,
    slack: float = 0,
    pinned: np.ndarray | None = None,
) -> Optimised:
    """From the weights `held` at month `row`'s close to the best ones. Arrays follow `market.tickers`.

    No trade is forced by a limit that `held` misses by less than `slack`. `pinned` names stay as they are held.
    """
    weights = np.zeros(len(scores))
    if np.isnan(scores).all() or (gate := exposure(market, row, book)) == 0:
        return Optimised(weights, [])
    names, problem, largest_trade = month_problem(scores, held, market, row, book, costs, forecast, pinned)
    problem = forgiving(problem, slack) if slack else problem
    one_share = np.nan_to_num(market.fields["close"][row, names])
    smallest = np.maximum(book.min_position, one_share * (book.min_position > 0)) / costs.capital
    weights[names], broken = solve_in_lots(problem, smallest, book.min_trade / costs.capital)
    if slack and is_no_better(problem, weights[names]):
        weights[names], broken = problem.held, []
    is_over = np.abs(weights[names] - problem.held) > largest_trade + BROKEN_BY
    is_far = np.abs(weights[names] - problem.benchmark) > (book.max_active or np.inf) * gate + slack + BROKEN_BY
    return Optimised(weights, broken + ["max_trade_volume"] * bool(is_over.any()) + ["max_active"] * bool(is_far.any()))


def after_gates(book: Portfolio, market: Market, row: int, most_gross: Callable[[float], float]) -> Portfolio:
    """A book that a gate has just cut must shrink, however little risk it was using. `most_gross` takes the cut."""
    now, before = exposure(market, row, book), exposure(market, max(row - 1, 0), book)
    if not 0 < now < before or not (gross := most_gross(now / before)):
        return book
    return book.model_copy(update={"max_gross": min(book.max_gross, gross / now)})


def month_problem(
    scores: np.ndarray,
    held: np.ndarray,
    market: Market,
    row: int,
    book: Portfolio,
    costs: Costs,
    forecast: Forecast,
    pinned: np.ndarray | None = None,
) -> tuple[np.ndarray, Problem, np.ndarray]:
    """The names that can be traded, their problem, and the largest trade that each one's volume allows."""
    (risk, covered), gate, long_only = market.risk(row), exposure(market, row, book), book.side == "long_only"
    benchmark = market.benchmark(row) * gate if long_only else np.zeros(len(scores))
    is_wanted = ~np.isnan(scores) | (benchmark > 0)
    pinned = np.zeros(len(scores), bool) if pinned is None else pinned
    places = np.flatnonzero(
        (((is_wanted | (held != 0)) & (market.fields["priced_at_close"][row] == 1)) | pinned)[covered]
    )
    names = covered[places]
    held, benchmark, specific_vol = held[names], benchmark[names], risk.specific_vol[places]
    volume = np.nan_to_num(risk.dollar_volume[places], nan=np.inf)

    usual_cap = min(max(USUAL_CAP, EQUAL_SHARES / is_wanted.sum(), 2 * book.min_position / costs.capital), 0.5) * gate
    cap = np.minimum((book.max_weight or np.inf) * min(gate, 1), book.max_position_volume * volume / costs.capital)
    largest_trade = book.max_trade_volume * volume / costs.capital
    # A name that has left the universe is sold as fast as its volume allows.
    cap = np.where(is_wanted[names], cap, np.clip(np.abs(held) - largest_trade, 0, cap))
    cap[market.fields["restricted"][row, names] == 1] = 0
    if long_only:
        active = usual_cap if book.max_active is None else book.max_active * gate
        highest = np.minimum(benchmark + active, cap)
        lowest = np.clip(benchmark - active, 0, highest)
    else:
        highest = np.minimum(cap, np.inf if book.max_weight else usual_cap)
        lowest = -highest * ~unshortable(market, row, names, volume, book)
    # Limits on positions come before the one on trades: a name that must go, goes.
    lowest, highest = (np.clip(held + side * largest_trade, lowest, highest) for side in (-1, 1))
    lowest, highest = np.where(pinned[names], held, [lowest, highest])

    if long_only:
        limits = [Limit(INVESTED, np.ones(len(names)), gate, gate, penalty=4)]
    else:
        limits = [Limit(DOLLARS, np.ones(len(names)), 0, 0, 4), Limit(BETA, risk.predicted_beta[places], 0, 0, 2)]
    band = 0 if book.sector_neutral else book.max_sector * gate
    for is_in in risk.sector_exposures[places].T:
        limits.append(Limit("max_sector", is_in, is_in @ benchmark - band, is_in @ benchmark + band, penalty=0.5))

    budget = book.risk_budget * gate
    problem = Problem(
        expected=forecast.ic * specific_vol / np.sqrt(MONTHS_A_YEAR) * normal_scores(scores[names]),
        loadings=risk.loadings[places] * (forecast.risk_scale / np.sqrt(MONTHS_A_YEAR)),
        specific=(specific_vol * forecast.risk_scale) ** 2 / MONTHS_A_YEAR,
        aversion=FULL_RISK_RATIO / budget,
        held=held,
        benchmark=benchmark,
        spread=costs.spread_bps * BASIS_POINT,
        impact=impact_scale(market, row, names, costs),
        borrow=costs.borrow_bps * BASIS_POINT / MONTHS_A_YEAR,
        lowest=lowest,
        highest=highest,
        limits=tuple(limits),
        max_gross=np.inf if long_only else book.max_gross * gate,
        # The first book is bought from cash, which no limit on turnover is meant for.
        max_turnover=book.max_turnover if book.max_turnover and held.any() else np.inf,
        max_vol=budget / np.sqrt(MONTHS_A_YEAR),
    )
    return names, problem, largest_trade


def unshortable(market: Market, row: int, names: np.ndarray, volume: np.ndarray, book: Portfolio) -> np.ndarray:
    is_cheap = market.fields["close"][row, names] < book.min_short_price
    return is_cheap | (volume < book.min_short_volume) | (market.fields["no_short"][row, names] == 1)
