"""What the books and the baselines earned."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from gbm_pipeline.assets.books import stored_books
from gbm_pipeline.common import months
from gbm_pipeline.config.portfolio import Costs, Portfolio
from gbm_pipeline.engine.asset import MODEL, floats, monthly_asset
from gbm_pipeline.engine.market import BaselineScores, MarketSoFar
from gbm_pipeline.engine.needs import SameMonth, Setting, SinceInception, Wanted
from gbm_pipeline.engine.stored_months import Months, Partition, partitions_of
from gbm_pipeline.portfolio.backtest import backtest
from gbm_pipeline.portfolio.columns import BOOK_COLUMNS, IC_COLUMNS, PLAIN_COLUMNS, RISK_COLUMNS, SIGNAL_COLUMNS

PLOTTED = ("rank_ic", "gross_return", "net_return", "turnover")
RiskFree = Annotated[str, Setting("evaluation.risk_free")]


@monthly_asset(
    group="portfolio",
    columns=MODEL | floats(**IC_COLUMNS, **BOOK_COLUMNS, **RISK_COLUMNS),
    part_of="portfolio_report",
    from_start=True,
    judges=True,
)
def baseline_report(
    wanted: Wanted,
    books: Annotated[Months, SinceInception("baseline_holdings")],
    scores: BaselineScores,
    market: MarketSoFar,
    portfolio: Portfolio,
    costs: Costs,
    risk_free: RiskFree,
) -> Iterator[Partition]:
    """One row per baseline: what the same book on the same rows earned in the month under a rule with no fit."""
    reports = [
        backtest(
            scored, market, portfolio, costs, risk_free, stored_books(books, market, rule), False, wanted[0]
        ).assign(model=rule)
        for rule, scored in scores.items()
    ]
    return partitions_of(reports, wanted)


@monthly_asset(
    group="portfolio",
    columns=MODEL | floats(**IC_COLUMNS, **BOOK_COLUMNS, **RISK_COLUMNS, **PLAIN_COLUMNS, **SIGNAL_COLUMNS),
    per_model=True,
    from_start=True,
    judges=True,
)
def portfolio_report(
    wanted: Wanted,
    books: Annotated[Months, SinceInception("holdings", lag=1)],
    scores: Annotated[Months, SinceInception("oos_predictions", lag=1)],
    market: MarketSoFar,
    # Not read, but no month is reported before its scores are explained and the baselines are in.
    _explained: Annotated[Months, SameMonth("shap_values")],
    _baselines: Annotated[Months, SameMonth("baseline_report")],
    portfolio: Portfolio,
    costs: Costs,
    risk_free: RiskFree,
) -> Iterator[Partition]:
    """One row per model: the IC of last month's scores, and what the book earned and paid in this month."""
    scored = market.matrix(scores.by_ticker("score"), "score")
    report = backtest(scored, market, portfolio, costs, risk_free, stored_books(books, market), since=wanted[0])
    columns = {name: report[name].to_numpy() for name in report.columns.drop("month")}
    row_of = {months.of(month): row for row, month in enumerate(report["month"])}
    for month in wanted:
        if (row := row_of.get(month)) is None:
            yield Partition(month)
            continue
        plotted = {name: float(columns[name][row]) for name in PLOTTED if np.isfinite(columns[name][row])}
        yield Partition(month, {name: values[row : row + 1] for name, values in columns.items()}, plotted)
