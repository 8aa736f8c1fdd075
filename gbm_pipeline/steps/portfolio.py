"""Holdings, and what they and the baselines earned."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gbm_pipeline import months
from gbm_pipeline.graph.features import feature_names
from gbm_pipeline.models.baselines import baseline_scores, scorable
from gbm_pipeline.models.catalogue import BASELINES
from gbm_pipeline.months import Month
from gbm_pipeline.portfolio.backtest import backtest
from gbm_pipeline.portfolio.market import PANEL_COLUMNS, RETURN_COLUMNS, Market
from gbm_pipeline.portfolio.weights import blind_gates, target_weights
from gbm_pipeline.sources.source import knows_traded_closes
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

    return context.shared("market", (with_returns, first, wanted[-1]), load)


def _matrix(context: StepContext, wanted: Sequence[Month], market: Market, table: str, column: str) -> np.ndarray:
    return market.matrix(context.read(table, wanted, ["month", "ticker", column], categories=["ticker"]), column)


def holdings(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    market = _market(context, wanted, with_returns=False)
    scores = _matrix(context, wanted, market, "oos_predictions", "score")
    weights = dict(zip(market.months, target_weights(scores, market, context.settings.portfolio), strict=True))
    for month in wanted:
        held = np.flatnonzero(weights[month])
        rows = {"ticker": market.tickers[held], "weight": weights[month][held]}
        metadata: dict[str, Any] = {"gross_exposure": float(np.abs(rows["weight"]).sum())}
        if len(held) and (blind := blind_gates(market, market.months.index(month), context.settings.portfolio)):
            metadata["gates_without_data"] = ", ".join(blind)
        yield Partition(month, rows, metadata)


def floored_holdings(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    profile, floor, month = context.source.profile, context.settings.universe.min_price, wanted[-1]
    if knows_traded_closes(profile.provides) or not floor:
        yield Partition(month)
        return
    market = _market(context, wanted, with_returns=False)
    scores = _matrix(context, wanted, market, "oos_predictions", "score")
    is_cheap = np.array([profile.quotes[ticker][1] < floor for ticker in market.tickers], bool) & ~np.isnan(scores[-1])
    scores[-1, is_cheap] = np.nan
    weights = target_weights(scores, market, context.settings.portfolio)[-1]
    rows = {"ticker": market.tickers[weights != 0], "weight": weights[weights != 0]}
    yield Partition(month, rows, {"below_price_floor": int(is_cheap.sum())})


def baseline_report(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    market = _market(context, wanted)
    names = {model: feature_names(context.scope, model) for model in BASELINES}
    panel = context.read("normalised_panel", wanted, ["month", "ticker", *names["composite"]], categories=["ticker"])
    panel = panel[scorable(panel, context.settings.model) & (panel["month"] >= market.months[0])]
    reports = []
    for model in BASELINES:
        scores = baseline_scores(panel, model, names[model], context.settings.model)
        matrix = market.matrix(panel[["month", "ticker"]].assign(score=scores), "score")
        reports.append(backtest(matrix, market, context.settings, full=False, since=wanted[0]).assign(model=model))
    for month, rows in by_month(pd.concat(reports), wanted):
        yield Partition(month, rows)


def portfolio_report(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    market = _market(context, wanted)
    scores = _matrix(context, wanted, market, "oos_predictions", "score")
    weights = np.nan_to_num(_matrix(context, wanted, market, "holdings", "weight"))
    report = backtest(scores, market, context.settings, weights, since=wanted[0])
    columns = {name: report[name].to_numpy() for name in report.columns.drop("month")}
    row_of = {months.of(month): row for row, month in enumerate(report["month"])}
    for month in wanted:
        if (row := row_of.get(month)) is None:
            yield Partition(month)
            continue
        plotted = {name: float(columns[name][row]) for name in PLOTTED if np.isfinite(columns[name][row])}
        yield Partition(month, {name: values[row : row + 1] for name, values in columns.items()}, plotted)
