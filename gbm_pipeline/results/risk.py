"""The risk of one book at one month's close: the target, or any other weights."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import monthly_matrices
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.errors import GbmError, NotFoundError, some
from gbm_pipeline.portfolio.books import active_weights
from gbm_pipeline.results import orders, picks
from gbm_pipeline.results.results import Results
from gbm_pipeline.results.starting_point import starting_point
from gbm_pipeline.risk.groups import NO_SECTOR, SPECIFIC, by_group, sectors_of
from gbm_pipeline.risk.model import STYLES, RiskModel

VOLUME_SHARE = 0.10
"""A book is liquidated at this share of each name's daily dollar volume."""
MOST_CAPITAL = 1e13


@dataclass(frozen=True, repr=False)
class BookRisk:
    """Volatilities are yearly, and weights are shares of capital. A long-only book is set against its benchmark."""

    model: str
    month: Month
    capital: float
    weights: pd.Series
    """By ticker; NaN for a position whose worth is unknown."""
    is_long_only: bool
    risk_scale: float
    """What the risk model's volatility is multiplied by, from the target book's past errors."""
    _results: Results
    _risk: RiskModel
    _active: np.ndarray
    """The weights whose risk is measured, in the order of the risk model's names."""
    notes: tuple[str, ...] = ()
    """What was doubtful in a holdings file."""

    def __repr__(self) -> str:
        return f"<{self.sentence()}>"

    @property
    def predicted_vol(self) -> float:
        """The volatility, or the tracking error if the book is long-only."""
        return self._risk.volatility(self._active) * self.risk_scale

    @property
    def currency(self) -> str:
        return self._results.settings.data.money

    @property
    def measure(self) -> str:
        return "tracking error" if self.is_long_only else "volatility"

    @property
    def beta(self) -> float:
        """On the benchmark if the book is long-only, and else on the equal-weight universe."""
        if not self.is_long_only:
            return float(self._held @ self._risk.predicted_beta)
        with_benchmark = self._risk.covariance_with(self._benchmark)
        variance = self._benchmark @ with_benchmark
        return float(self._held @ with_benchmark / variance) if variance > 0 else np.nan

    @property
    def gross(self) -> float:
        return float(self.weights.abs().sum())

    @property
    def net(self) -> float:
        return float(self.weights.sum())

    @property
    def left_out(self) -> list[str]:
        """Held names that the risk figures lack, since they have no price or the risk model does not know them."""
        return list(self.weights.index[self.weights.isna() | ~self.weights.index.isin(self._risk.tickers)])

    @cached_property
    def names(self) -> pd.DataFrame:
        """Columns: ticker, sector, weight, active_weight, contribution, days_to_liquidate. Largest contribution first.

        Contributions add up to `predicted_vol`. A name in `left_out` has none.
        """
        risk, active = self._risk, self._active
        with np.errstate(divide="ignore", invalid="ignore"):
            days = np.where(self._held == 0, 0, np.abs(self._held) * self.capital / (VOLUME_SHARE * risk.dollar_volume))
        columns = {
            "sector": sectors_of(risk),
            "weight": self._held,
            "active_weight": active,
            "contribution": active * risk.covariance_with(active) * self.risk_scale / (risk.volatility(active) or 1),
            "days_to_liquidate": days,
        }
        table = pd.DataFrame(columns, risk.tickers)[(active != 0) | (self._held != 0)]
        table = table.reindex(table.index.union(self.left_out)).fillna({"sector": NO_SECTOR})
        table["weight"] = self.weights.reindex(table.index, fill_value=0)
        return table.sort_values("contribution", ascending=False).rename_axis("ticker").reset_index()

    @cached_property
    def sectors(self) -> pd.DataFrame:
        """Columns: sector, long, short, net, active, contribution. The largest active weight first."""
        weight = self.names["weight"]
        parts = self.names.assign(long=weight.clip(lower=0), short=weight.clip(upper=0), net=weight)
        parts["active"] = parts["active_weight"].fillna(weight)
        totals = parts.groupby("sector", as_index=False)[["long", "short", "net", "active", "contribution"]].sum()
        return totals.sort_values("active", key=abs, ascending=False, ignore_index=True)

    @cached_property
    def styles(self) -> pd.DataFrame:
        """Columns: style, exposure (the active weights times the names' normal scores), variance_share, meaning."""
        exposures = dict(zip(self._risk.factors, self._active @ self._risk.exposures, strict=True))
        rows = [(name, exposures[name], self._shares[name], STYLES[name]) for name in STYLES if name in exposures]
        return pd.DataFrame(rows, columns=["style", "exposure", "variance_share", "meaning"])

    @property
    def variance_shares(self) -> pd.Series:
        """By market, sectors, styles, statistical and specific. They add up to 1, and a hedge's is negative."""
        return by_group(self._shares)

    def liquidated_within(self, days: float) -> float:
        """The share of the gross that that many days would sell. A name of unknown volume counts as unsold."""
        size, needed = self.names["weight"].abs(), self.names["days_to_liquidate"]
        return float((size * (days / needed).clip(upper=1)).sum() / self.gross) if self.gross else 1.0

    @cached_property
    def past_months(self) -> pd.DataFrame:
        """These weights on each past month's returns, before costs, the worst month first.

        Columns: month, book_return, active_return, universe_return, estimated. A name without a return takes its beta
        times the universe's, and `estimated` is the share of the gross for which that was done.
        """
        results, keys = self._results, ["month", "ticker"]
        last = min(self.month, results.last_judged)
        returns = results.table("monthly_returns", None, None, last, [*keys, "total_return"], ["ticker"])
        eligible = results.table("factor_panel", None, None, last, keys, ["ticker"])
        names = self.names.dropna(subset="weight").set_index("ticker")
        tickers = names.index.union(eligible["ticker"].unique().astype(str))
        span = months.of(returns["month"].min()), last
        earned = monthly_matrices(returns, ["total_return"], *span, tickers)["total_return"][1:]
        was_eligible = monthly_matrices(eligible.assign(member=1), ["member"], *span, tickers)["member"][:-1]
        universe = pd.DataFrame(earned * was_eligible).mean(axis=1).to_numpy()

        betas = pd.Series(self._risk.predicted_beta, self._risk.tickers).reindex(names.index, fill_value=1.0)
        own = earned[:, tickers.get_indexer(names.index)]
        filled = np.where(np.isnan(own), np.outer(universe, betas), own)
        table = pd.DataFrame(
            {
                "month": months.span(*span)[1:],
                "book_return": filled @ names["weight"].to_numpy(),
                "active_return": filled @ names["active_weight"].fillna(names["weight"]).to_numpy(),
                "universe_return": universe,
                "estimated": np.isnan(own) @ names["weight"].abs().to_numpy() / (self.gross or 1),
            }
        )
        return table.dropna(subset="universe_return").sort_values("book_return", ignore_index=True)

    def sentence(self) -> str:
        if self.weights.empty:
            return "The book holds nothing."
        beta = f", with a beta of {self.beta:z.2f}" if np.isfinite(self.beta) else ""
        text = (
            f"Predicted {self.measure} is {self.predicted_vol:.1%} a year{beta}"
            f"{' on the benchmark' * (self.is_long_only and bool(beta))}. "
            f"The book is {self.gross:.0%} gross and {self.net:z.0%} net"
        )
        for sector in self.sectors[self.sectors["sector"] != NO_SECTOR].head(1).itertuples():
            sides = ("overweight", "underweight") if self.is_long_only else ("net long", "net short")
            text += f"; its largest sector bet is {abs(sector.active):.1%} {sides[sector.active < 0]} {sector.sector}"
        return f"{text}. {self.caution}".strip()

    @property
    def caution(self) -> str:
        if not self.left_out:
            return ""
        return f"The risk figures leave out {some(self.left_out, None)}, for want of a price or of past returns."

    @cached_property
    def _held(self) -> np.ndarray:
        return self.weights.reindex(self._risk.tickers).fillna(0).to_numpy()

    @property
    def _benchmark(self) -> np.ndarray:
        return self._held - self._active

    @cached_property
    def _shares(self) -> pd.Series:
        risk, exposure = self._risk, self._active @ self._risk.exposures
        parts = pd.Series(exposure * (risk.covariance @ exposure), risk.factors)
        parts[SPECIFIC] = ((self._active * risk.specific_vol) ** 2).sum()
        return parts / (parts.sum() or 1)


def book_risk(
    results: Results,
    model: str | None = None,
    month: str | None = None,
    weights: pd.Series | Mapping[str, float] | None = None,
    capital: float | None = None,
) -> BookRisk:
    """`weights` are shares of `capital`, by ticker. They default to the target book."""
    model, month, settings = results.model(model), picks.scored_month(results, month), results.settings
    need_risk_model(results)
    if capital is not None and not 0 < capital <= MOST_CAPITAL:
        raise GbmError(f"the capital must be a positive amount, up to {MOST_CAPITAL:g}, not {capital:g}")
    is_floored = results.snapshot.files("floored_holdings", model, month, month)
    noted = results.book_notes(model, "floored_holdings" if is_floored else "holdings").get(month, {})
    if "risk_scale" not in noted:
        raise NotFoundError(f"{month} has scores but no book yet; `gbm run` builds it")
    market, target = results.market_of(month, month), picks.target_book(results, model, month)["weight"]
    held = target if weights is None else _tidy(weights)
    risk, covered = market.risk(0)
    if len(held) and not held.dropna().index.isin(risk.tickers).any():
        raise GbmError(f"no position has both a price and past returns in {month}: {some(list(held.index))}")

    def active(book: pd.Series) -> np.ndarray:
        laid_out = book.reindex(market.tickers).fillna(0).to_numpy(float)
        return active_weights(laid_out, market, 0, settings.portfolio)[covered]

    # The scale comes from the target's own past errors, so other weights take it only as far as they are the same bet.
    own, aimed = active(held), active(target)
    spread = risk.volatility(own) * risk.volatility(aimed)
    likeness = max(own @ risk.covariance_with(aimed) / spread, 0) ** 2 if spread else 0
    scale = 1 + (float(noted["risk_scale"]) - 1) * float(likeness)
    is_long_only = settings.portfolio.side == "long_only"
    return BookRisk(model, month, capital or settings.costs.capital, held, is_long_only, scale, results, risk, own)


def holdings_risk(
    results: Results, file: Path, model: str | None = None, month: str | None = None, capital: float | None = None
) -> BookRisk:
    """Of the positions in a holdings file. `capital` defaults to their net worth, or else to `costs.capital`."""
    held = orders.holdings_in(file, results)
    prices, notes = orders.share_prices(results, picks.scored_month(results, month)), held.notes
    if capital is None and (capital := orders.net_worth(held, prices, results.settings.data.money)) is None:
        capital = results.settings.costs.capital
        notes += (f"{file.name} has no cash row, so weights are shares of costs.capital; add one, or give --capital.",)
    weights = orders.as_weights(held.shares[held.shares != 0], prices, capital)
    return replace(book_risk(results, model, month, weights, capital), notes=notes)


def account_risk(results: Results, capital: float | None = None) -> BookRisk:
    """Of the recorded account's positions. `capital` defaults to its net worth."""
    month = results.scored_months[-1]
    start = starting_point(results, month, None, capital, use_account=True)
    if start.shares is None:
        raise NotFoundError("there is no account to measure; begin one with `gbm record`, or give --holdings")
    weights = orders.as_weights(start.shares, orders.share_prices(results, month), start.capital)
    return replace(book_risk(results, None, month, weights, start.capital), notes=tuple(start.notes))


def need_risk_model(results: Results) -> None:
    if not results.has_risk_model:
        raise NotFoundError("these results have no risk model; `gbm run` makes one")


def _tidy(weights: pd.Series | Mapping[str, float]) -> pd.Series:
    """One weight for each ticker, however it is spelt. Several lots add up, unless one's worth is unknown."""
    try:
        numbers = pd.Series(weights, dtype=float)
    except (TypeError, ValueError):
        raise GbmError("weights must be numbers, by ticker") from None
    if np.isinf(numbers).any():
        raise GbmError(f"the weight of {some(list(numbers.index[np.isinf(numbers)].astype(str)))} is infinite")
    tickers = pd.Index([canonical(str(ticker)) for ticker in numbers.index], dtype=str)
    summed = numbers.groupby(tickers).sum(skipna=False)
    return summed[summed != 0]
