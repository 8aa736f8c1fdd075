"""Scores and weights to the rows of `portfolio_report`. The pipeline and the what-if controls both come here."""

import numpy as np
import pandas as pd

from gbm_pipeline.common.months import Month
from gbm_pipeline.config.portfolio import Costs, Portfolio
from gbm_pipeline.portfolio.books import Books, replay
from gbm_pipeline.portfolio.ledger import ledger
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline.portfolio.quantiles import PLAIN_DECILES, quantile_weights
from gbm_pipeline.portfolio.signal import information, spreads_and_decay


def backtest(
    scores: np.ndarray,
    market: Market,
    book: Portfolio,
    costs: Costs,
    risk_free: str,
    books: Books | None = None,
    full: bool = True,
    since: Month = "",
) -> pd.DataFrame:
    """One row for each month that follows a score or closes a book. `full` adds deciles, decay and the plain book.

    Books replay from the first score, but no month before `since` is judged.
    """
    books = books or replay(scores, market, book, costs)
    skipped = int(np.searchsorted(market.months, since))
    columns = information(scores, market, risk_free, skipped) | accounts(books, market, book, costs)
    if full:
        plain = ledger(quantile_weights(scores, market, PLAIN_DECILES), market, costs)
        columns |= {f"plain_{name}": plain[name] for name in ("gross_return", "net_return", "turnover")}
        columns |= spreads_and_decay(scores, market, skipped)
    frame = pd.DataFrame({"month": np.array(market.months, "datetime64[ms]"), **columns})
    follows_scores = np.append(False, ~np.isnan(scores[:-1]).all(1))
    return frame[follows_scores | (frame["turnover"] > 0)].loc[skipped:].reset_index(drop=True)


def accounts(books: Books, market: Market, book: Portfolio, costs: Costs) -> dict[str, np.ndarray]:
    """The ledger's columns and `RISK_COLUMNS`, for each month of `market`."""
    predicted, benchmark = np.full((2, len(market.months)), np.nan)
    for row, forecast in books.forecasts.items():
        if row + 1 < len(predicted):
            predicted[row + 1] = forecast.predicted_vol
            if book.follows_benchmark:
                # A first book is in cash until the first close, so its benchmark starts there too.
                part = "total_return" if row - 1 in books.forecasts else "rest_return"
                benchmark[row + 1] = market.earned(market.benchmark(row), row + 1, part)
    return ledger(books.weights, market, costs) | {"predicted_vol": predicted, "benchmark_return": benchmark}
