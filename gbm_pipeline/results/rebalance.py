"""The optimised book for an account as it really stands, and why a well-ranked name is left out of a book."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.config.portfolio import Costs, Portfolio
from gbm_pipeline.portfolio.gates import exposure
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline.portfolio.optimised import after_gates, month_problem, optimise
from gbm_pipeline.portfolio.record import Forecast
from gbm_pipeline.portfolio.solver import BROKEN_BY
from gbm_pipeline.results import cautions, picks
from gbm_pipeline.results.results import Results

WELL_RANKED = 10
ROUNDING_DOLLARS, MOST_ROUNDING = 1000, 0.01
"""How far whole shares may leave an account past a limit: in dollars, and at most as a share of its capital."""


class Rebalanced(NamedTuple):
    weights: pd.Series
    limits_broken: str


class Desk:
    """One month's scores, risk, costs and limits, for an account of `capital`."""

    def __init__(self, results: Results, model: str, month: Month, capital: float) -> None:
        settings, source = results.snapshot.settings, results.snapshot.source
        self._book, self._costs = settings.portfolio, settings.costs.model_copy(update={"capital": capital})
        # The month before tells whether a gate has just cut the book.
        self._market = market = results.market_of(months.shift(month, -1), month)
        self._scored = results.table("oos_predictions", model, month, month)
        self._scores = market.matrix(self._scored, "score")[-1]
        if (table := picks.book_table(results, model, month)) == "floored_holdings":
            self._market = market.with_last_closes({name: close for name, (_, close) in source.quotes.items()})
            self._scores[np.nan_to_num(self._market.fields["close"][-1]) < settings.universe.min_price] = np.nan
        for setting in ("restricted", "no_short"):
            market.fields[setting][-1, market.tickers.isin(cautions.listed_when_traded(results, month, setting))] = 1
        # The account may have shrunk already, so the target's size is the measure, and not its own.
        gross = picks.target_book(results, model, month)["weight"].abs().sum()
        self._book = after_gates(self._book, market, 1, lambda _: gross)
        noted = results.book_notes(model, table).get(month, {})
        self._forecast = Forecast.among(noted) if "ic" in noted else Forecast(0, 1)

    def untradable(self, shares: pd.Series, quotes: pd.Series) -> pd.Series:
        """The weights, at the month's close or else the last quote, of those of these positions that may stay."""
        fields, tickers = self._market.fields, self._market.tickers
        is_barred = (fields["restricted"][-1] == 1) | ((fields["no_short"][-1] == 1) & (self._laid_out(shares) < 0))
        closes = pd.Series(fields["close"][-1], tickers).fillna(quotes)[~is_barred & (fields["stopped"][-1] == 0)]
        return (shares * closes / self._costs.capital).dropna()

    def rebalance(self, held: pd.Series, pinned: pd.Series) -> Rebalanced:
        """The best weights from `held`, around the `pinned` ones. A name that the market lacks is closed."""
        slack = min(ROUNDING_DOLLARS / self._costs.capital, MOST_ROUNDING)
        with threadpool_limits(1, "blas"):
            start, stays = self._laid_out(pinned.combine_first(held)), self._laid_out(pinned) != 0
            weights, broken = optimise(self._scores, start, *self._terms, slack, stays)
        return Rebalanced(pd.Series(weights, self._market.tickers)[weights != 0], ", ".join(broken))

    def suits(self, weights: pd.Series) -> bool:
        """Whether each of these positions is large enough for the account, and small enough for its name's volume."""
        risk, dollars = self._market.risk(1)[0], weights.abs() * self._costs.capital
        most_days = min(self._book.max_position_volume, self._book.max_trade_volume)
        volume = pd.Series(risk.dollar_volume, risk.tickers).reindex(weights.index)
        return not ((dollars < self._book.min_position - 1) | (dollars > most_days * volume + 1)).any()

    def passed_over(self, weights: pd.Series) -> dict[str, str]:
        """Why each of the best-ranked names that is not long is not, best first."""
        if exposure(self._market, 1, self._book) == 0:
            return {}
        laid_out, fields = self._laid_out(weights), self._market.fields
        names, problem, _ = month_problem(self._scores, laid_out, *self._terms)
        book, reasons = problem.held, {}
        full = [limit for limit in problem.limits if limit.name == "max_sector"]
        full = [limit for limit in full if limit.coefficients @ book > limit.high - BROKEN_BY]
        for ticker in self._scored.nlargest(min(WELL_RANKED, len(self._scored) // 4), "score")["ticker"]:
            if laid_out[name := self._market.tickers.get_loc(ticker)] > 0:
                continue
            if fields["restricted"][-1, name] == 1:
                reasons[ticker] = "restricted"
            elif np.isnan(self._scores[name]):
                reasons[ticker] = "the price is under universe.min_price"
            elif problem.highest[place := int(np.flatnonzero(names == name)[0])] * self._costs.capital < max(
                self._book.min_position, np.nan_to_num(fields["close"][-1, name]) * bool(self._book.min_position)
            ):
                reasons[ticker] = "the limits on size leave less than the smallest position, or one share"
            elif problem.expected[place] <= problem.spread:
                reasons[ticker] = "the expected return does not cover the spread"
            elif any(limit.coefficients[place] for limit in full):
                reasons[ticker] = "the sector is at max_sector"
            else:
                reasons[ticker] = "no position of at least min_position earns its costs and risk within the limits"
        return reasons

    def _laid_out(self, weights: pd.Series) -> np.ndarray:
        return weights.reindex(self._market.tickers).fillna(0).to_numpy(float)

    @property
    def _terms(self) -> tuple[Market, int, Portfolio, Costs, Forecast]:
        return self._market, 1, self._book, self._costs, self._forecast
