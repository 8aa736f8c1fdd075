"""Books, and what they and the baselines earned."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.config.portfolio import Costs, Portfolio
from gbm_pipeline.config.research import Model
from gbm_pipeline.engine.asset import MODEL, TICKER, floats, monthly_asset
from gbm_pipeline.engine.features import feature_names
from gbm_pipeline.engine.needs import (
    Derived,
    History,
    Memo,
    SameMonth,
    Setting,
    Setup,
    SinceInception,
    Wanted,
    known_of_source,
)
from gbm_pipeline.engine.stored_months import Months, Partition, partitions_of
from gbm_pipeline.models.baselines import baseline_scores, scorable
from gbm_pipeline.models.catalogue import BASELINES
from gbm_pipeline.portfolio.backtest import backtest
from gbm_pipeline.portfolio.columns import BOOK_COLUMNS, IC_COLUMNS, PLAIN_COLUMNS, SIGNAL_COLUMNS
from gbm_pipeline.portfolio.market import PANEL_COLUMNS, RETURN_COLUMNS, Market
from gbm_pipeline.portfolio.weights import blind_gates, target_weights
from gbm_pipeline.sources.source import Source
from gbm_pipeline.store.manifests import Metadata

PLOTTED = ("rank_ic", "gross_return", "net_return", "turnover")
HOLDINGS = TICKER | MODEL | floats(weight="A share of capital; negative for a short.")
RiskFree = Annotated[str, Setting("evaluation.risk_free")]


def _market(wanted: list[Month], panel: Months, returns: Months | None, macro: Months, memo: Memo) -> Market:
    def load() -> Market:
        earned = returns.by_ticker(*RETURN_COLUMNS) if returns else None
        return Market.from_tables(first, wanted[-1], panel.by_ticker("sector", *PANEL_COLUMNS), earned, macro.read())

    first = min([wanted[0], *panel.manifests])
    return memo("market", [panel, returns, macro, first, wanted[-1]], load)


def _book(market: Market, weights: np.ndarray) -> dict[str, np.ndarray]:
    return {"ticker": market.tickers[weights != 0], "weight": weights[weights != 0]}


@monthly_asset(group="portfolio", columns=HOLDINGS, per_model=True, from_start=True, keeps_empty=True)
def holdings(
    wanted: Wanted,
    scores: Annotated[Months, SinceInception("oos_predictions")],
    panel: Annotated[Months, SinceInception("factor_panel")],
    macro: Annotated[Months, History("macro")],
    portfolio: Portfolio,
    memo: Memo,
) -> Iterator[Partition]:
    """One row per held ticker and model: the target weight, to be traded at the next trading day's close."""
    market = _market(wanted, panel, None, macro, memo)
    scored = market.matrix(scores.by_ticker("score"), "score")
    weights = target_weights(scored, market, portfolio)
    for month in wanted:
        if np.isnan(scored[row := market.months.index(month)]).all():
            yield Partition(month)
            continue
        found: Metadata = {"gross_exposure": float(np.abs(weights[row]).sum())}
        if blind := blind_gates(market, row, portfolio):
            found["gates_without_data"] = ", ".join(blind)
        yield Partition(month, _book(market, weights[row]), found)


def _newest_closes(source: Source) -> tuple[Month, dict[str, float]] | None:
    """The source's newest month and closes, if they are the only as-traded prices known."""
    return (
        None
        if source.profile.knows_traded_closes
        else (source.last_month, {name: close for name, (_, close) in source.profile.quotes.items()})
    )


@monthly_asset(group="portfolio", columns=HOLDINGS, per_model=True, from_start=True, newest_only=True, keeps_empty=True)
def floored_holdings(
    wanted: Wanted,
    scores: Annotated[Months, SinceInception("oos_predictions")],
    panel: Annotated[Months, SinceInception("factor_panel")],
    macro: Annotated[Months, History("macro")],
    newest: Annotated[tuple[Month, dict[str, float]] | None, known_of_source(_newest_closes)],
    floor: Annotated[float, Setting("universe.min_price")],
    portfolio: Portfolio,
    memo: Memo,
) -> Iterator[Partition]:
    """One row per held ticker and model: the newest book under the price floor, if past traded prices are unknown."""
    if not (newest and floor and newest[0] == wanted[-1]):
        yield Partition(wanted[-1])
        return
    market = _market(wanted, panel, None, macro, memo)
    scored = market.matrix(scores.by_ticker("score"), "score")
    is_cheap = np.array([newest[1].get(ticker, 0) < floor for ticker in market.tickers], bool) & ~np.isnan(scored[-1])
    scored[-1, is_cheap] = np.nan
    rows = _book(market, target_weights(scored, market, portfolio)[-1])
    yield Partition(wanted[-1], rows, {"below_price_floor": int(is_cheap.sum())})


def _as_baselines_see_it(setup: Setup) -> Model:
    return Model(**setup.settings.model.model_dump(include={"min_months", "horizon", "seed"}))


@monthly_asset(
    group="portfolio",
    columns=MODEL | floats(**IC_COLUMNS, **BOOK_COLUMNS),
    part_of="portfolio_report",
    from_start=True,
    judges=True,
)
def baseline_report(
    wanted: Wanted,
    ranks: Annotated[Months, History("normalised_panel", lag=1)],
    panel: Annotated[Months, SinceInception("factor_panel", lag=1)],
    returns: Annotated[Months, SinceInception("monthly_returns")],
    macro: Annotated[Months, History("macro", lag=1)],
    names: Annotated[
        dict[str, list[str]], Derived(lambda setup: {rule: feature_names(setup, rule) for rule in BASELINES})
    ],
    model: Annotated[Model, Derived(_as_baselines_see_it)],
    portfolio: Portfolio,
    costs: Costs,
    risk_free: RiskFree,
    memo: Memo,
) -> Iterator[Partition]:
    """One row per baseline: what the same book on the same rows earned in the month under a rule with no fit."""
    market, rows, reports = _market(wanted, panel, returns, macro, memo), ranks.by_ticker(*names["composite"]), []
    rows = rows[scorable(rows, model) & (rows["month"] >= market.months[0])]
    for rule in BASELINES:
        scores = market.matrix(
            rows[["month", "ticker"]].assign(score=baseline_scores(rows, rule, names[rule], model)), "score"
        )
        reports.append(
            backtest(scores, market, portfolio, costs, risk_free, full=False, since=wanted[0]).assign(model=rule)
        )
    return partitions_of(reports, wanted)


@monthly_asset(
    group="portfolio",
    columns=MODEL | floats(**IC_COLUMNS, **BOOK_COLUMNS, **PLAIN_COLUMNS, **SIGNAL_COLUMNS),
    per_model=True,
    from_start=True,
    judges=True,
)
def portfolio_report(
    wanted: Wanted,
    books: Annotated[Months, SinceInception("holdings", lag=1)],
    scores: Annotated[Months, SinceInception("oos_predictions", lag=1)],
    panel: Annotated[Months, SinceInception("factor_panel", lag=1)],
    returns: Annotated[Months, SinceInception("monthly_returns")],
    macro: Annotated[Months, History("macro", lag=1)],
    # Not read, but no month is reported before its scores are explained and the baselines are in.
    _explained: Annotated[Months, SameMonth("shap_values")],
    _baselines: Annotated[Months, SameMonth("baseline_report")],
    portfolio: Portfolio,
    costs: Costs,
    risk_free: RiskFree,
    memo: Memo,
) -> Iterator[Partition]:
    """One row per model: the IC of last month's scores, and what the book earned and paid in this month."""
    market = _market(wanted, panel, returns, macro, memo)
    scored, weights = (
        market.matrix(scores.by_ticker("score"), "score"),
        np.nan_to_num(market.matrix(books.by_ticker("weight"), "weight")),
    )
    report = backtest(scored, market, portfolio, costs, risk_free, weights, since=wanted[0])
    columns = {name: report[name].to_numpy() for name in report.columns.drop("month")}
    row_of = {months.of(month): row for row, month in enumerate(report["month"])}
    for month in wanted:
        if (row := row_of.get(month)) is None:
            yield Partition(month)
            continue
        plotted = {name: float(columns[name][row]) for name in PLOTTED if np.isfinite(columns[name][row])}
        yield Partition(month, {name: values[row : row + 1] for name, values in columns.items()}, plotted)
