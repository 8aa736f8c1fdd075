"""Target weights, for the models and for the baselines."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any

import numpy as np

from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.config.portfolio import Costs, Portfolio
from gbm_pipeline.engine.asset import MODEL, TICKER, floats, monthly_asset
from gbm_pipeline.engine.checks import Measurement, warning
from gbm_pipeline.engine.market import BaselineScores, MarketSoFar
from gbm_pipeline.engine.needs import Derived, MadeBefore, Setting, SinceInception, Wanted, known_of_source
from gbm_pipeline.engine.stored_months import Months, Partition
from gbm_pipeline.portfolio.book_notes import book_notes
from gbm_pipeline.portfolio.books import Books, replay
from gbm_pipeline.portfolio.conflicts import advice
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline.portfolio.price_floors import floored_book
from gbm_pipeline.portfolio.record import Forecast
from gbm_pipeline.sources.source import Source
from gbm_pipeline.store.manifests import Metadata

HOLDINGS = TICKER | MODEL | floats(weight="A share of capital; negative for a short.")
Scores = Annotated[Months, SinceInception("oos_predictions")]
# Only the optimiser looks at costs, so a quantile book outlasts a change of them.
BookCosts = Annotated[
    Costs, Derived(lambda setup: setup.settings.costs if setup.settings.portfolio.method == "optimised" else Costs())
]


def stored_books(stored: Months, market: Market, rule: str = "") -> Books:
    """From months of `holdings`, or of `baseline_holdings` and one `rule`."""
    row_of, rows = {month: row for row, month in enumerate(market.months)}, stored.by_ticker("model", "weight")
    noted = {row_of[m]: made.metadata.get(rule, made.metadata) for m, made in stored.manifests.items() if m in row_of}
    rows = rows[(rows["month"] >= market.months[0]) & ((rows["model"] == rule) | (not rule))]
    forecasts = {row: Forecast.among(found) for row, found in noted.items() if found}
    return Books(np.nan_to_num(market.matrix(rows, "weight")), forecasts)


def _rows(market: Market, weights: np.ndarray) -> dict[str, Any]:
    return {"ticker": market.tickers[weights != 0], "weight": weights[weights != 0]}


@warning
def within_limits(found: Metadata, settings: Settings) -> Measurement:
    """The book meets all its limits at once."""
    broken = found.get("limits_broken")
    words = f"The limits conflict. {advice(broken)}" if broken else "every limit holds"
    return Measurement(not broken, bool(broken), 0, words)


@monthly_asset(
    group="portfolio", columns=HOLDINGS, checks=[within_limits], per_model=True, from_start=True, keeps_empty=True
)
def holdings(
    wanted: Wanted, scores: Scores, market: MarketSoFar, portfolio: Portfolio, costs: BookCosts, before: MadeBefore
) -> Iterator[Partition]:
    """One row per held ticker and model: the target weight, to be traded at the next trading day's close."""
    scored = market.matrix(scores.by_ticker("score"), "score")
    books = replay(scored, market, portfolio, costs, stored_books(before, market))
    for month in wanted:
        if (row := market.months.index(month)) in books.forecasts:
            yield Partition(month, _rows(market, books.weights[row]), book_notes(books, market, row, portfolio))
        else:
            yield Partition(month)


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
    scores: Scores,
    earlier: Annotated[Months, SinceInception("holdings", lag=1)],
    market: MarketSoFar,
    newest: Annotated[tuple[Month, dict[str, float]] | None, known_of_source(_newest_closes)],
    floor: Annotated[float, Setting("universe.min_price")],
    portfolio: Portfolio,
    costs: BookCosts,
) -> Iterator[Partition]:
    """One row per held ticker and model: the newest book under the price floors, if past traded prices are unknown."""
    if not (newest and newest[0] == wanted[-1]):
        yield Partition(wanted[-1])
        return
    scored = market.matrix(scores.by_ticker("score"), "score")
    weights, found = floored_book(scored, market, newest[1], floor, portfolio, costs, stored_books(earlier, market))
    yield Partition(wanted[-1], _rows(market, weights), found)


@monthly_asset(group="portfolio", columns=HOLDINGS, part_of="portfolio_report", from_start=True)
def baseline_holdings(
    wanted: Wanted,
    scores: BaselineScores,
    market: MarketSoFar,
    portfolio: Portfolio,
    costs: BookCosts,
    before: MadeBefore,
) -> Iterator[Partition]:
    """One row per held ticker and baseline: the same book on the same rows, under a rule with no fit."""
    books = {
        rule: replay(scores[rule], market, portfolio, costs, stored_books(before, market, rule)) for rule in scores
    }
    for month in wanted:
        row = market.months.index(month)
        weights = np.array([each.weights[row] for each in books.values()])
        rule, name = np.nonzero(weights)
        rows = {"ticker": market.tickers[name], "model": np.array(list(books))[rule], "weight": weights[rule, name]}
        yield Partition(
            month, rows, {r: asdict(each.forecasts[row]) for r, each in books.items() if row in each.forecasts}
        )
