"""One model's monthly rows of `portfolio_report`, summed up."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gbm_pipeline.config import Settings
from gbm_pipeline.portfolio import statistics
from gbm_pipeline.portfolio.ledger import BASIS_POINT
from gbm_pipeline.portfolio.statistics import Estimate, estimate

UNIVERSE = "universe"
FEWEST_REGRESSION_MONTHS = 24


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


@dataclass(frozen=True)
class SignalQuality:
    rank_ic: Estimate
    neutral_ic: Estimate
    icir: float
    """Mean monthly IC over its standard deviation."""
    hit_rate: float
    """Share of months with a positive IC."""


@dataclass(frozen=True)
class Summary:
    months: int
    signal: SignalQuality
    gross: Performance
    net: Performance
    turnover: float
    """Dollars traded in a month, buys and sells together, per dollar of capital."""
    active: Estimate
    """Yearly net return over the alternative: cash for a long-short book, the universe for a long-only one."""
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
        positive_months=float(np.mean(returns > 0)),
    )


def signal_quality(report: pd.DataFrame) -> SignalQuality:
    ic = report["rank_ic"].dropna()
    icir = ic.mean() / ic.std() if ic.std() > 0 else np.nan
    return SignalQuality(estimate(ic.to_numpy()), estimate(report["neutral_ic"].to_numpy()), icir, (ic > 0).mean())


def cash_return(report: pd.DataFrame) -> np.ndarray:
    """What the book's net exposure would have earned in cash; nothing where the rate is unknown."""
    return (report["risk_free"].fillna(0) * report["net_exposure"]).to_numpy()


def leg_performance(report: pd.DataFrame, leg: str) -> Performance:
    """Of the `long` or the `short` leg before costs, over cash on that leg's own exposure."""
    exposure = (report["net_exposure"] + (1 if leg == "long" else -1) * report["gross_exposure"]) / 2
    return performance(report[f"{leg}_return"].to_numpy(), cash_return(report.assign(net_exposure=exposure)))


def summarise(report: pd.DataFrame, settings: Settings, trials: int = 1) -> Summary:
    gross, net, cash = report["gross_return"].to_numpy(), report["net_return"].to_numpy(), cash_return(report)
    market = (report["universe_return"].fillna(0) * report["net_exposure"]).to_numpy()
    alternative = market if settings.portfolio.side == "long_only" else cash
    turnover, impact = report["turnover"].mean(), report["impact_cost"].mean()
    before_impact = max((net - alternative).mean() + impact, 0)
    return Summary(
        months=len(report),
        signal=signal_quality(report),
        gross=performance(gross, cash),
        net=performance(net, cash),
        turnover=turnover,
        active=estimate(net - alternative, statistics.yearly_mean),
        deflated_sharpe=statistics.deflated_sharpe(net - alternative, trials),
        trials=trials,
        break_even_bps=(gross - alternative).mean() / turnover / BASIS_POINT if turnover else np.nan,
        # Impact per dollar of capital grows with the square root of the capital.
        capacity=settings.costs.capital * (before_impact / impact) ** 2 if impact > 0 else np.nan,
        stopped_positions=int(report["stopped_names"].sum()),
    )


def difference(report: pd.DataFrame, other: pd.DataFrame) -> Difference:
    columns = ["net_return", "rank_ic", "neutral_ic"]
    gap = report.set_index("month")[columns] - other.set_index("month").reindex(columns=columns)
    net_return, rank_ic, neutral_ic = gap.to_numpy().T
    return Difference(estimate(net_return, statistics.yearly_mean), estimate(rank_ic), estimate(neutral_ic))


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
