"""Holdings, and what they and the baselines earned."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from gbm_pipeline import months
from gbm_pipeline.graph.features import feature_names
from gbm_pipeline.models.baselines import baseline_scores, scorable
from gbm_pipeline.models.catalogue import BASELINES
from gbm_pipeline.months import Month
from gbm_pipeline.portfolio.backtest import backtest
from gbm_pipeline.portfolio.market import PANEL_COLUMNS, RETURN_COLUMNS, Market
from gbm_pipeline.portfolio.weights import target_weights
from gbm_pipeline.steps.context import Partition, StepContext, by_month

PLOTTED = ("rank_ic", "gross_return", "net_return", "turnover")


def _market(context: StepContext, wanted: Sequence[Month], with_returns: bool = True) -> Market:
    earliest = "oos_predictions" if context.node.model else "factor_panel"
    first = min([wanted[0], *context.manifests(earliest, wanted)])

    def read(table: str, columns: Sequence[str]) -> pd.DataFrame:
        return context.read(table, wanted, ["month", "ticker", *columns], categories=["ticker"])

    def load() -> Market:
        returns = read("monthly_returns", RETURN_COLUMNS) if with_returns else None
        panel = read("factor_panel", ["sector", *PANEL_COLUMNS])
        return Market.from_tables(first, wanted[-1], panel, returns, context.read("macro", wanted))

    return context.shared("market", (context.node.table, wanted[0], wanted[-1]), load)


def _matrix(context: StepContext, wanted: Sequence[Month], market: Market, table: str, column: str) -> np.ndarray:
    return market.matrix(context.read(table, wanted, ["month", "ticker", column], categories=["ticker"]), column)


def holdings(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    market = _market(context, wanted, with_returns=False)
    scores = _matrix(context, wanted, market, "oos_predictions", "score")
    weights = dict(zip(market.months, target_weights(scores, market, context.settings.portfolio), strict=True))
    for month in wanted:
        held = np.flatnonzero(weights[month])
        rows = {"ticker": market.tickers[held], "weight": weights[month][held]}
        yield Partition(month, rows, {"gross_exposure": float(np.abs(rows["weight"]).sum())})


def baseline_report(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    market = _market(context, wanted)
    names = {model: feature_names(context.scope, model) for model in BASELINES}
    panel = context.read("normalised_panel", wanted, ["month", "ticker", *names["composite"]], categories=["ticker"])
    panel = panel[scorable(panel, context.settings.model) & (panel["month"] >= market.months[0])]
    reports = []
    for model in BASELINES:
        scores = baseline_scores(panel, model, names[model], context.settings.model)
        matrix = market.matrix(panel[["month", "ticker"]].assign(score=scores), "score")
        reports.append(backtest(matrix, market, context.settings, full=False).assign(model=model))
    for month, rows in by_month(pd.concat(reports), wanted):
        yield Partition(month, rows)


def portfolio_report(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    market = _market(context, wanted)
    scores = _matrix(context, wanted, market, "oos_predictions", "score")
    weights = np.nan_to_num(_matrix(context, wanted, market, "holdings", "weight"))
    report = backtest(scores, market, context.settings, weights)
    columns = {name: report[name].to_numpy() for name in report.columns.drop("month")}
    row_of = {months.of(month): row for row, month in enumerate(report["month"])}
    for month in wanted:
        if (row := row_of.get(month)) is None:
            yield Partition(month)
            continue
        plotted = {name: float(columns[name][row]) for name in PLOTTED if np.isfinite(columns[name][row])}
        yield Partition(month, {name: values[row : row + 1] for name, values in columns.items()}, plotted)
