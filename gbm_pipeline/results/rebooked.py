"""Results as `gbm run` would make them under other portfolio and cost settings. Nothing is refitted or stored."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, lru_cache

import numpy as np
import pandas as pd

from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.config.portfolio import Costs, Portfolio
from gbm_pipeline.errors import NotFoundError
from gbm_pipeline.models.baselines import baseline_scores
from gbm_pipeline.models.catalogue import MODELS
from gbm_pipeline.monitoring.book import broken_limits, excess_risk, outsized_loss
from gbm_pipeline.monitoring.readings import as_metadata, from_metadata
from gbm_pipeline.portfolio.backtest import accounts
from gbm_pipeline.portfolio.book_notes import book_notes
from gbm_pipeline.portfolio.books import Books as Replayed
from gbm_pipeline.portfolio.books import replay
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline.portfolio.price_floors import floored_book
from gbm_pipeline.portfolio.quantiles import PLAIN_DECILES
from gbm_pipeline.results.calibration import calibration
from gbm_pipeline.results.results import Results
from gbm_pipeline.store.manifests import Metadata

BOOKS_KEPT, SETTINGS_KEPT = 32, 8
HOLDINGS, REPORTS = ("holdings", "floored_holdings", "baseline_holdings"), ("portfolio_report", "baseline_report")


class Books:
    """Keeps the scores and weights that one scenario after another would otherwise work out again."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.scores = cache(self._scores)
        self.weights = lru_cache(BOOKS_KEPT)(self._weights)
        self.under = lru_cache(SETTINGS_KEPT)(self._under)

    @cached_property
    def market(self) -> Market:
        """From any model's first book, and through a hidden hold-out, whose books are shown but not its returns."""
        results, scored = self.results, self.results.scored_months
        first = min([scored[0], *results.snapshot.months("holdings"), *results.snapshot.months("baseline_holdings")])
        is_same = (first, scored[-1]) == (scored[0], results.last_judged)
        return results.market if is_same else results.market_of(first, scored[-1])

    def prepare(self) -> None:
        """Work out now what the first scenario would need."""
        results = self.results
        for model in (*results.baselines(), *results.settings.models):
            self.scores(model)
        self.weights(results.model(), results.settings.portfolio, results.settings.costs)

    def _scores(self, model: str) -> np.ndarray:
        results, market = self.results, self.market
        span, keys = (market.months[0], market.months[-1]), ["month", "ticker"]
        if model in results.settings.models:
            return market.matrix(results.table("oos_predictions", model, *span, [*keys, "score"], ["ticker"]), "score")
        reads = [name for name in results.snapshot.factors if name in MODELS[model].reads]
        panel = results.table("normalised_panel", None, *span, [*keys, *reads], ["ticker"])
        known = [name for name in reads if panel[name].notna().any()]
        scores = panel[keys].assign(score=baseline_scores(panel, model, known, results.settings.model))
        return market.matrix(scores, "score")

    def _weights(self, model: str, book: Portfolio, costs: Costs) -> Replayed:
        return replay(self.scores(model), self.market, book, costs)

    def _under(self, book: Portfolio, costs: Costs) -> Results:
        settings = self.results.settings.model_copy(update={"portfolio": book, "costs": costs})
        return self.results if settings == self.results.settings else Rebooked(self, settings)


class Rebooked(Results):
    """Every table and note that depends on the book is made again, so whatever reads them follows."""

    def __init__(self, books: Books, settings: Settings) -> None:
        stored = books.results
        super().__init__(replace(stored.snapshot, settings=settings, metadata=dict(stored.snapshot.metadata)))
        self._books, self._stored, self.market = books, stored, stored.market
        self._floored, self._accounts = cache(self._floor), cache(self._account)
        noted = self.snapshot.metadata
        noted |= {table: self.book_notes(None, table) for table in ("holdings", "floored_holdings")}
        noted["monitors"] = self._monitored()

    def table(
        self,
        name: str,
        model: str | None = None,
        first: Month | None = None,
        last: Month | None = None,
        columns: Sequence[str] | None = None,
        categories: Sequence[str] = (),
    ) -> pd.DataFrame:
        if name not in (*HOLDINGS, *REPORTS, "monitors"):
            return self._stored.table(name, model, first, last, columns, categories)
        stored = self._stored.table(name, model, first, last)
        if name in REPORTS:
            parts = [self._restated(rows, str(of)) for of, rows in stored.groupby("model", sort=False)]
            rows = pd.concat(parts).sort_index() if parts else stored
        else:
            rows = self._readings() if name == "monitors" else self._holdings(name, model)
            rows = rows[rows["month"].between(first or "1900", last or "2200")].reset_index(drop=True)
            rows = rows[list(stored)].astype(stored.dtypes)
        return rows.astype(dict.fromkeys(categories, "category"))[list(columns or rows)]

    def book_notes(self, model: str | None = None, table: str = "holdings") -> dict[Month, Metadata]:
        model, market = self.model(model), self._books.market
        if table == "floored_holdings":
            return {market.months[-1]: floored[1]} if (floored := self._floored(model)) else {}
        books, book = self._replayed(model), self.settings.portfolio
        return {market.months[row]: book_notes(books, market, row, book) for row in books.forecasts}

    def _replayed(self, model: str, book: Portfolio | None = None) -> Replayed:
        """Only the optimiser looks at costs, so a quantile book outlasts a change of them."""
        book = book or self.settings.portfolio
        return self._books.weights(model, book, self.settings.costs if book.method == "optimised" else Costs())

    def _floor(self, model: str) -> tuple[np.ndarray, Metadata] | None:
        market, settings = self._books.market, self.settings
        if not self.snapshot.files("floored_holdings", model, market.months[-1], market.months[-1]):
            return None
        weights, forecasts = self._replayed(model)
        earlier = Replayed(weights, {row: made for row, made in forecasts.items() if row < len(weights) - 1})
        closes = {name: close for name, (_, close) in self.snapshot.source.quotes.items()}
        rules = settings.universe.min_price, settings.portfolio, settings.costs
        return floored_book(self._books.scores(model), market, closes, *rules, earlier)

    def _holdings(self, table: str, model: str | None) -> pd.DataFrame:
        market, parts = self._books.market, []
        every = self._stored.baselines() if table == "baseline_holdings" else self.settings.models
        for name in [model.lower()] if model else every:
            weights = self._replayed(name).weights
            if table == "floored_holdings":
                weights = np.zeros(weights.shape)
                weights[-1] = floored[0] if (floored := self._floored(name)) else 0
            row, column = np.nonzero(weights)
            held = {"month": pd.to_datetime(market.months)[row], "ticker": market.tickers[column]}
            parts.append(pd.DataFrame(held | {"model": name, "weight": weights[row, column]}))
        return pd.concat(parts)

    def _restated(self, rows: pd.DataFrame, model: str) -> pd.DataFrame:
        book = self._accounts(model, self.settings.portfolio)
        if "plain_net_return" in rows:
            book = book.join(self._accounts(model, PLAIN_DECILES).add_prefix("plain_"))
        return rows.assign(**book.reindex(rows["month"])[book.columns.intersection(rows.columns)].set_axis(rows.index))

    def _account(self, model: str, book: Portfolio) -> pd.DataFrame:
        market = self._books.market
        entries = accounts(self._replayed(model, book), market, book, self.settings.costs)
        return pd.DataFrame(entries, pd.to_datetime(market.months))

    def _monitored(self) -> dict[Month, Metadata]:
        """The stored readings, with those of the book taken again."""
        stored, notes = self.snapshot.metadata.get("monitors", {}), self.snapshot.metadata["holdings"]
        surprises = np.full(len(stored), np.nan)
        with suppress(NotFoundError):  # A first book has no return yet.
            if stored:
                surprises = calibration(self)["surprise"].reindex(pd.to_datetime(list(stored))).to_numpy()
        monitored = {}
        for count, (month, found) in enumerate(stored.items(), 1):
            readings = from_metadata(found) | {
                "risk": excess_risk(surprises[:count]),
                "loss": outsized_loss(surprises[:count]),
                "limits": broken_limits(notes[month]["limits_broken"]) if month in notes else None,
            }
            monitored[month] = as_metadata({name: reading for name, reading in readings.items() if reading})
        return monitored

    def _readings(self) -> pd.DataFrame:
        rows = [
            (pd.Timestamp(month), name, *reading, bool(reading.alarm))
            for month, found in self.snapshot.metadata["monitors"].items()
            for name, reading in from_metadata(found).items()
        ]
        return pd.DataFrame(rows, columns=["month", "monitor", "value", "threshold", "message", "fired"])
