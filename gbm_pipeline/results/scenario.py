"""Results over other months, under other portfolio and cost settings, or both. Nothing is refitted or stored."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.config.loading import changed
from gbm_pipeline.engine.preflight import check_needs
from gbm_pipeline.errors import GbmError, NotFoundError
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline.portfolio.survivorship import UniverseRecord
from gbm_pipeline.portfolio.verdict import Fault
from gbm_pipeline.results.rebooked import Books
from gbm_pipeline.results.results import Results
from gbm_pipeline.store.manifests import Metadata

NOT_A_TRIAL = "These settings were not run, so they do not count as a trial and the deflated Sharpe ratio flatters."


class Scenario(Results):
    """`first` and `last` are months in which returns are earned.

    `last` is as `gbm run --end`. `first` is not as `--start`: books still replay from their inception.
    """

    def __init__(
        self,
        books: Books,
        first: Month | None = None,
        last: Month | None = None,
        portfolio: Mapping[str, Any] | None = None,
        costs: Mapping[str, Any] | None = None,
    ) -> None:
        self._books, self._stored, scored = books, books.results, books.results.scored_months
        self.first, self.last = first or scored[0], last or scored[-1]
        if self.first > self.last:
            raise GbmError(f"the first month, {self.first}, is after the last, {self.last}; swap them")
        settings = changed(self._stored.settings, {"portfolio": portfolio or {}, "costs": costs or {}})
        _check_needs_no_run(settings, self._stored)
        self._whole = books.under(settings.portfolio, settings.costs)
        super().__init__(self._whole.snapshot)
        self.table = self._whole.table  # type: ignore[method-assign]
        self.is_what_if = self._whole is not self._stored
        if self.first > scored[0]:
            self.since = self.first
        if self.last < scored[-1]:
            self.settings = self.settings.model_copy(update={"end": self.last})

    @property
    def as_run(self) -> Results:
        return self._stored

    @cached_property
    def scored_months(self) -> list[Month]:
        found = [m for m in self._stored.scored_months if months.shift(self.first, -1) <= m <= self.last]
        if not found:
            raise NotFoundError(f"no scores in those months; there are {months.describe(self._stored.scored_months)}")
        return found

    @property
    def why_no_returns(self) -> str:
        if self._stored.judged_models:
            return f"no portfolio return can be shown for {self.first} to {self.last}"
        return self._stored.why_no_returns

    @cached_property
    def market(self) -> Market:
        return self._stored.market

    @cached_property
    def universe(self) -> UniverseRecord:
        """Of the whole run: fewer months do not make survivors of its names, nor the reverse."""
        return self._stored.universe

    def faults(self, model: str | None = None) -> list[Fault]:
        """Of the whole run: no choice of months clears a leak."""
        return self._stored.faults(model)

    def book_notes(self, model: str | None = None, table: str = "holdings") -> dict[Month, Metadata]:
        return self._whole.book_notes(model, table)

    def score_matrix(self, model: str | None = None) -> np.ndarray:
        judged = [self.first <= months.shift(month, 1) <= self.last for month in self.market.months]
        return np.where(np.array(judged)[:, None], self._stored.score_matrix(model), np.nan)

    def limits(self) -> list[str]:
        return super().limits() + [NOT_A_TRIAL] * self.is_what_if

    def _read_report(self, table: str, model: str | None) -> pd.DataFrame:
        rows = self._whole._report(table, model)
        return rows[rows["month"].between(self.first, self.last)].reset_index(drop=True)


def _check_needs_no_run(settings: Settings, stored: Results) -> None:
    if settings.inception != stored.settings.inception:
        raise GbmError("portfolio.inception takes a run to change; give `first` to look at later months")
    book = settings.portfolio
    for name in ("restricted", "no_short", *["benchmark"] * (book.side == "long_only")):
        if getattr(book, name) != getattr(stored.settings.portfolio, name):
            raise GbmError(f"portfolio.{name} takes a run to change")
    check_needs(settings, stored.snapshot.source.provides)
