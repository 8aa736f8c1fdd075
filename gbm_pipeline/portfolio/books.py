"""Target weights at each month's close. A book depends on those before it, so books replay from the first score."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from gbm_pipeline.config.portfolio import Costs, Portfolio
from gbm_pipeline.errors import GbmError, NotFoundError
from gbm_pipeline.portfolio.gates import exposure
from gbm_pipeline.portfolio.ledger import Positions, book_month
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline.portfolio.optimised import after_gates, optimise
from gbm_pipeline.portfolio.quantiles import quantile_weights
from gbm_pipeline.portfolio.record import Forecast, Record, realised_ic
from gbm_pipeline.portfolio.statistics import MONTHS_A_YEAR


class Books(NamedTuple):
    weights: np.ndarray
    """Months by tickers, as shares of capital."""
    forecasts: Mapping[int, Forecast]
    """By row, for the months with scores."""


def replay(scores: np.ndarray, market: Market, book: Portfolio, costs: Costs, known: Books | None = None) -> Books:
    """`scores` has NaN for names that are not scored. The months that `known` has forecasts for are taken from it."""
    is_optimised = book.method == "optimised"
    weights = np.zeros(scores.shape) if is_optimised else quantile_weights(scores, market, book)
    forecasts, record, positions = dict[int, Forecast](), Record(), Positions(market)
    held = positions.held
    # One BLAS thread keeps sums in one order, whatever the number of cores.
    with threadpool_limits(1, "blas"):
        for row, month_scores in enumerate(scores):
            if row:
                book_month(positions, weights[row - 1], market, row, costs)
            if before := forecasts.get(row - 1):
                record.ics.append(realised_ic(scores[row - 1], market, row))
                if before.predicted_vol > 0:
                    earned = market.earned(active_weights(weights[row - 1], market, row - 1, book), row)
                    record.surprises.append(earned * np.sqrt(MONTHS_A_YEAR) * before.risk_scale / before.predicted_vol)
            if known and row in known.forecasts:
                weights[row], forecasts[row] = known.weights[row], known.forecasts[row]
            elif not np.isnan(month_scores).all():
                if book.benchmark and not (market.fields["benchmark_weight"][row] * ~np.isnan(month_scores) > 0).any():
                    raise GbmError(
                        f"{book.benchmark} has no weight for any name scored in {market.months[row]}; check its "
                        "tickers, or set `start` no earlier than its first date"
                    )
                forecast, broken = record.forecast(), list[str]()
                if is_optimised:
                    limits = after_gates(book, market, row, lambda cut: cut * np.abs(held[held != 0]).sum())
                    weights[row], broken = optimise(month_scores, held, market, row, limits, costs, forecast)
                forecasts[row] = completed(forecast, weights[row], broken, market, row, book)
    return Books(weights, forecasts)


def completed(
    forecast: Forecast, weights: np.ndarray, broken: list[str], market: Market, row: int, book: Portfolio
) -> Forecast:
    try:
        risk, covered = market.risk(row)
    except NotFoundError:  # A quantile book needs no risk model, and store format 1 has none.
        return replace(forecast, predicted_vol=np.nan)
    modelled = risk.volatility(active_weights(weights, market, row, book)[covered])
    return replace(forecast, predicted_vol=modelled * forecast.risk_scale, limits_broken=", ".join(broken))


def active_weights(weights: np.ndarray, market: Market, row: int, book: Portfolio) -> np.ndarray:
    """What a book's risk is measured on: long-only, its distance from as much benchmark as its gates allow."""
    return weights - market.benchmark(row) * exposure(market, row, book) if book.side == "long_only" else weights
