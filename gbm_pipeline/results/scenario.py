"""Results over other dates, or under other portfolio and cost settings. Nothing is refitted or stored."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.config.loading import changed
from gbm_pipeline.config.portfolio import Costs, Portfolio
from gbm_pipeline.engine.preflight import check_needs
from gbm_pipeline.errors import GbmError, NotFoundError
from gbm_pipeline.models.baselines import baseline_scores
from gbm_pipeline.models.catalogue import MODELS
from gbm_pipeline.portfolio.backtest import accounts
from gbm_pipeline.portfolio.books import Books as Replayed
from gbm_pipeline.portfolio.books import replay
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline.portfolio.quantiles import PLAIN_DECILES
from gbm_pipeline.portfolio.survivorship import UniverseRecord
from gbm_pipeline.results.results import Results

BOOKS_KEPT = 32


class Books:
    """Keeps the scores and weights that one scenario after another would otherwise work out again."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.scores = cache(self._scores)
        self.weights = lru_cache(BOOKS_KEPT)(self._weights)

    def prepare(self) -> None:
        """Work out now what the first scenario would need."""
        results = self.results
        for model in (*results.baselines(), *results.settings.models):
            self.scores(model)
        self.weights(results.model(), results.settings.portfolio, results.settings.costs)

    def _scores(self, model: str) -> np.ndarray:
        results, market = self.results, self.results.market
        if model in results.settings.models:
            return results.score_matrix(model)
        reads = [name for name in results.snapshot.factors if name in MODELS[model].reads]
        span = market.months[0], market.months[-1]
        panel = results.table("normalised_panel", None, *span, ["month", "ticker", *reads], ["ticker"])
        known = [name for name in reads if panel[name].notna().any()]
        scores = panel[["month", "ticker"]].assign(score=baseline_scores(panel, model, known, results.settings.model))
        return np.where(np.isnan(results.score_matrix()), np.nan, market.matrix(scores, "score"))

    def _weights(self, model: str, book: Portfolio, costs: Costs) -> Replayed:
        return replay(self.scores(model), self.results.market, book, costs)


class Scenario(Results):
    """`first` and `last` are months in which returns are earned. Books still replay from their inception."""

    def __init__(
        self,
        books: Books,
        first: Month | None = None,
        last: Month | None = None,
        portfolio: Mapping[str, Any] | None = None,
        costs: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(books.results.snapshot)
        self._books, self._stored = books, books.results
        self.settings = changed(self._stored.settings, {"portfolio": portfolio or {}, "costs": costs or {}})
        self.first, self.last = first or self._stored.scored_months[0], last or self._stored.scored_months[-1]
        if self.first > self.last:
            raise GbmError(f"the first month, {self.first}, is after the last, {self.last}; swap them")
        if self.settings.inception != self._stored.settings.inception:
            raise GbmError("portfolio.inception takes a run to change; give `first` to look at later months")
        book = self.settings.portfolio
        for name in ("restricted", "no_short", *["benchmark"] * (book.side == "long_only")):
            if getattr(book, name) != getattr(self._stored.settings.portfolio, name):
                raise GbmError(f"portfolio.{name} takes a run to change")
        check_needs(self.settings, self.snapshot.source.provides)
        self._rebooked = cache(self._rebook)
        self.table = self._stored.table  # type: ignore[method-assign]

    @property
    def as_run(self) -> Results:
        return self._stored

    @property
    def is_what_if(self) -> bool:
        return self.settings != self._stored.settings

    @cached_property
    def scored_months(self) -> list[Month]:
        found = [m for m in self._stored.scored_months if months.shift(self.first, -1) <= m <= self.last]
        if not found:
            raise NotFoundError(f"no scores in those months; there are {months.describe(self._stored.scored_months)}")
        return found

    @cached_property
    def market(self) -> Market:
        return self._stored.market

    @cached_property
    def universe(self) -> UniverseRecord:
        """Of the whole run: fewer months do not make survivors of its names, nor the reverse."""
        return self._stored.universe

    @cached_property
    def feature_ics(self) -> pd.DataFrame:
        return self._stored.feature_ics

    def score_matrix(self, model: str | None = None) -> np.ndarray:
        judged = [self.first <= months.shift(month, 1) <= self.last for month in self.market.months]
        return np.where(np.array(judged)[:, None], self._stored.score_matrix(model), np.nan)

    def monthly(self, model: str | None = None) -> pd.DataFrame:
        rows = self._restated(self._stored.monthly(model), self.model(model))
        if rows.empty:
            raise NotFoundError(f"no portfolio return can be shown for {self.first} to {self.last}")
        return rows

    def baselines(self) -> dict[str, pd.DataFrame]:
        return {name: self._restated(rows, name) for name, rows in self._stored.baselines().items()}

    def limits(self) -> list[str]:
        caution = "These settings were not run, so they do not count as a trial and the deflated Sharpe ratio flatters."
        return self._stored.limits() + [caution] * self.is_what_if

    def _restated(self, rows: pd.DataFrame, model: str) -> pd.DataFrame:
        rows = rows[rows["month"].between(self.first, self.last)].reset_index(drop=True)
        if not self.is_what_if:
            return rows
        book = self._rebooked(model, self.settings.portfolio)
        if "plain_net_return" in rows:
            book = book.join(self._rebooked(model, PLAIN_DECILES).add_prefix("plain_"))
        return rows.assign(**book.loc[rows["month"], book.columns.intersection(rows.columns)].reset_index(drop=True))

    def _rebook(self, model: str, book: Portfolio) -> pd.DataFrame:
        costs = self.settings.costs
        weights = self._books.weights(model, book, costs if book.method == "optimised" else Costs())
        entries = accounts(weights, self.market, book, costs)
        return pd.DataFrame(entries, pd.to_datetime(self.market.months))
