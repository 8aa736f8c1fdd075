"""One model's monthly rows of `portfolio_report`, summed up."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline.config import Settings
from gbm_pipeline.portfolio import statistics
from gbm_pipeline.portfolio.ledger import BASIS_POINT
from gbm_pipeline.portfolio.statistics import Estimate, estimate

UNIVERSE = "universe"
MARKETS = {"universe_return": "equal-weight universe", "benchmark_return": "benchmark"}
FEWEST_REGRESSION_MONTHS = 24
FEWEST_EARLIER_MONTHS = 12
COMMON_VOLATILITY = 0.15
BREAK_Z = {12: 2.0, 24: 2.75, 36: 2.75}
"""Recent months, and the standard errors by which they must fall short. Each further try needs more."""


@dataclass(frozen=True)
class Performance:
    """Of one monthly return series. Rates are yearly; Sharpe and Sortino are over cash on the net exposure."""

    mean_return: Estimate
    sharpe: Estimate
    growth: float
    cumulative: float
    volatility: float
    sortino: float
    calmar: float
    max_drawdown: float
    positive_months: float


class Rescaled(NamedTuple):
    """Net returns over cash, times the `multiple` that gives the whole record `COMMON_VOLATILITY` in hindsight."""

    multiple: float
    performance: Performance


@dataclass(frozen=True)
class SignalQuality:
    rank_ic: Estimate
    neutral_ic: Estimate
    icir: float
    """Mean monthly IC over its standard deviation."""
    hit_rate: float
    """Share of months with a positive IC."""


@dataclass(frozen=True)
class Break:
    """A figure whose last `months` fall far short of its earlier record, by `z` standard errors."""

    months: int
    z: float
    sentence: str


@dataclass(frozen=True)
class Summary:
    months: int
    signal: SignalQuality
    gross: Performance
    net: Performance
    turnover: float
    """Dollars traded in a month, buys and sells together, per dollar of capital."""
    active: Estimate
    """Yearly net return over the alternative: cash, and as much of the universe as the book's beta."""
    beta: float
    """The slope of the gross return on the benchmark's or the equal-weight universe's, per unit of the book's size."""
    alternative: str
    """What the book is compared with, in words."""
    recent_breaks: tuple[Break, ...]
    deflated_sharpe: float
    trials: int
    break_even_bps: float
    """The flat cost per dollar traded that would use up the whole active return, with no other cost."""
    capacity: float
    """Dollars of capital at which impact uses up the active return; 0 if there is none, NaN if impact is off."""
    stopped_positions: int


@dataclass(frozen=True)
class Difference:
    """A model less another, paired by month. Returns are yearly."""

    net_return: Estimate
    rank_ic: Estimate
    neutral_ic: Estimate
    active_return: Estimate
    """Each over its own alternative, so that a higher beta is no lead."""


def performance(returns: np.ndarray, cash: np.ndarray | float = 0.0) -> Performance:
    return Performance(
        mean_return=estimate(returns, statistics.yearly_mean),
        sharpe=estimate(returns - cash, statistics.sharpe),
        growth=statistics.yearly_growth(returns),
        cumulative=float(statistics.wealth(returns)[-1] - 1),
        volatility=float(statistics.volatility(returns)),
        sortino=statistics.sortino(returns - cash),
        calmar=statistics.calmar(returns),
        max_drawdown=float(statistics.drawdown(returns).min()),
        positive_months=float(np.heaviside(returns, 0).mean()),
    )


def signal_quality(report: pd.DataFrame) -> SignalQuality:
    ic = report["rank_ic"].dropna()
    icir = ic.mean() / ic.std() if ic.std() > 0 else np.nan
    return SignalQuality(estimate(ic.to_numpy()), estimate(report["neutral_ic"].to_numpy()), icir, (ic > 0).mean())


def cash_return(report: pd.DataFrame) -> np.ndarray:
    """What the book's net exposure would have earned in cash; nothing where the rate is unknown."""
    return (report["risk_free"].fillna(0) * report["net_exposure"]).to_numpy()


def rescaled(report: pd.DataFrame) -> Rescaled:
    excess = report["net_return"].to_numpy() - cash_return(report)
    multiple = COMMON_VOLATILITY / (float(statistics.volatility(excess)) or np.nan)
    return Rescaled(multiple, performance(excess * multiple))


def leg_performance(report: pd.DataFrame, leg: str) -> Performance:
    """Of the `long` or the `short` leg before costs, over cash on that leg's own exposure."""
    exposure = (report["net_exposure"] + (1 if leg == "long" else -1) * report["gross_exposure"]) / 2
    return performance(report[f"{leg}_return"].to_numpy(), cash_return(report.assign(net_exposure=exposure)))


def _market_column(report: pd.DataFrame) -> str:
    """A book that follows a benchmark is judged against it, or the benchmark's own luck would pass for skill."""
    return (
        "benchmark_return"
        if "benchmark_return" in report and report["benchmark_return"].notna().any()
        else "universe_return"
    )


def alternative_return(report: pd.DataFrame) -> tuple[np.ndarray, float, float]:
    """Each month's return of cash plus beta x size x the universe's excess; the book's beta; and the beta used.

    Size is the larger leg, so a gate that halves the book halves its alternative and timing earns no credit. A
    negative beta earns none either: a book that loses money is not called profitable for having been a hedge.
    """
    cash, gross, net = cash_return(report), report["gross_exposure"], report["net_exposure"]
    size = (gross + net.abs()) / 2
    market = ((report[_market_column(report)] - report["risk_free"].fillna(0)).fillna(0) * size).to_numpy()
    beta = float(net.sum() / (size.sum() or 1))
    if len(report) >= FEWEST_REGRESSION_MONTHS and np.ptp(market) > 0:
        beta = float(statistics.regress(report["gross_return"].to_numpy() - cash, market[:, None])[0][1])
    return cash + max(beta, 0) * market, beta, max(round(beta, 9), 0)


def alternative_in_words(report: pd.DataFrame, beta: float) -> str:
    return f"cash and the {MARKETS[_market_column(report)]}, mixed to the book's beta of {beta:.2f}" if beta else "cash"


def _recent_break(name: str, series: np.ndarray, spec: str) -> Break | None:
    """The clearest recent stretch whose mean is under half the earlier one, and surely short of it."""
    breaks = []
    for months, least in BREAK_Z.items():
        earlier, recent = series[:-months], series[-months:]
        if len(earlier) < FEWEST_EARLIER_MONTHS or not recent.mean() < earlier.mean() / 2 > 0:
            continue
        variance = (earlier.var() * len(earlier) + recent.var() * months) / (len(series) - 2)
        z = (earlier.mean() - recent.mean()) / (np.sqrt(variance * (1 / len(earlier) + 1 / months)) or 1e-12)
        if z > least:
            sentence = f"Its {name} is {recent.mean():{spec}} over the last {months} months, against "
            breaks.append(Break(months, float(z), f"{sentence}{earlier.mean():{spec}} before."))
    return max(breaks, key=lambda found: found.z, default=None)


def summarise(report: pd.DataFrame, settings: Settings, trials: int = 1) -> Summary:
    gross, net, cash = report["gross_return"].to_numpy(), report["net_return"].to_numpy(), cash_return(report)
    alternative, beta, charged = alternative_return(report)
    active = estimate(net - alternative, statistics.yearly_mean)
    if charged and len(report) >= FEWEST_REGRESSION_MONTHS:  # The beta is an estimate too.
        t = statistics.regress(net - alternative, (alternative - cash)[:, None])[1][0]
        active = replace(active, t=float(t))
    ics = report["rank_ic"].dropna().to_numpy()
    breaks = (
        _recent_break("rank IC", ics, ".3f"),
        _recent_break("yearly return over its alternative", 12 * (net - alternative), "+.1%"),
    )
    turnover, impact = report["turnover"].mean(), report["impact_cost"].mean()
    before_impact = max((net - alternative).mean() + impact, 0)
    return Summary(
        months=len(report),
        signal=signal_quality(report),
        gross=performance(gross, cash),
        net=performance(net, cash),
        turnover=turnover,
        active=active,
        beta=beta,
        alternative=alternative_in_words(report, charged),
        recent_breaks=tuple(filter(None, breaks)),
        deflated_sharpe=statistics.deflated_sharpe(net - alternative, trials),
        trials=trials,
        break_even_bps=(gross - alternative).mean() / turnover / BASIS_POINT if turnover else np.nan,
        # Impact per dollar of capital grows with the square root of the capital.
        capacity=settings.costs.capital * (before_impact / impact) ** 2 if impact > 0 else np.nan,
        stopped_positions=int(report["stopped_names"].sum()),
    )


def difference(report: pd.DataFrame, other: pd.DataFrame) -> Difference:
    def figures(rows: pd.DataFrame) -> pd.DataFrame:
        active = rows["net_return"] - alternative_return(rows)[0] if "gross_return" in rows else np.nan
        return (
            rows.assign(active=active)
            .set_index("month")
            .reindex(columns=["net_return", "rank_ic", "neutral_ic", "active"])
        )

    net_return, rank_ic, neutral_ic, active = (figures(report) - figures(other)).to_numpy().T
    yearly = statistics.yearly_mean
    return Difference(estimate(net_return, yearly), estimate(rank_ic), estimate(neutral_ic), estimate(active, yearly))


def against_baselines(report: pd.DataFrame, baselines: Mapping[str, pd.DataFrame]) -> dict[str, Difference]:
    """Against each baseline's book, and against the equal-weight universe before any cost."""
    universe = report[["month"]].assign(net_return=report["universe_return"])
    return {name: difference(report, other) for name, other in {**baselines, UNIVERSE: universe}.items()}


def factor_regression(report: pd.DataFrame, factors: pd.DataFrame) -> pd.DataFrame:
    """Net returns on Fama-French factors (indexed by month, with RF): a yearly alpha and loadings, each with its t."""
    joined = report.set_index("month")[["net_return", "net_exposure"]].join(factors, how="inner").dropna()
    names = list(factors.columns.drop("RF"))
    if len(joined) < FEWEST_REGRESSION_MONTHS:
        return pd.DataFrame(columns=["term", "value", "t", "months"])
    excess = joined["net_return"] - joined["RF"] * joined["net_exposure"]
    values, t = statistics.regress(excess.to_numpy(), joined[names].to_numpy())
    values[0] *= statistics.MONTHS_A_YEAR
    return pd.DataFrame({"term": ["alpha", *names], "value": values, "t": t, "months": len(joined)})
