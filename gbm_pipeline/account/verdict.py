"""What the forward record says so far, and what the fills say of the cost settings."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gbm_pipeline.config.portfolio import Costs
from gbm_pipeline.portfolio import statistics
from gbm_pipeline.portfolio.verdict import FEWEST_MONTHS, SIGNIFICANT_T

FEWEST_ORDERS = 20


@dataclass(frozen=True)
class ForwardVerdict:
    headline: str
    profitable: bool
    months: int
    months_needed: int | None
    """In all, to tell the backtest's return from luck. None if the backtest has no profit to confirm."""
    reasons: tuple[str, ...]


def judge_forward(forward: np.ndarray, backtest: np.ndarray, alternative: str) -> ForwardVerdict:
    """Both are monthly returns after costs, over the `alternative`. No trial is discounted: each book came first."""
    count, expected = len(forward), float(statistics.sharpe(backtest)) if len(backtest) > 1 else math.nan
    needed, reasons = None, []
    if expected > 0:
        needed = max(math.ceil(statistics.MONTHS_A_YEAR * (SIGNIFICANT_T / expected) ** 2), FEWEST_MONTHS)
        wait = f"At the backtest's Sharpe ratio of {expected:.2f}, it takes about {needed:,} months to rule out luck"
        wait += f", so {needed - count:,} more." if 0 < count < needed else "."
    else:
        wait = f"A verdict needs at least {FEWEST_MONTHS} months, and the backtest shows no profit for them to confirm."
    earned = statistics.estimate(forward, statistics.yearly_mean)
    if count:
        t = statistics.figure_or_undefined(earned.t, ".1f")
        span = f"{count} forward month{'s' * (count > 1)}"
        reasons.append(f"In {span} the paper book earned {forward.sum():+.1%} over {alternative} (t = {t}).")
    profitable = count >= FEWEST_MONTHS and earned.t >= SIGNIFICANT_T
    if not count:
        headline = "no forward month yet"
        reasons.append("A month counts once it has ended, if its book was on record before one of its closes.")
    elif count < FEWEST_MONTHS:
        headline = "too short a forward record to judge"
    elif profitable:
        headline = "the published books have made money after costs"
    elif earned.t <= -SIGNIFICANT_T:
        headline = "the published books have lost money after costs"
    else:
        headline = "the forward record is not distinguishable from zero"
    return ForwardVerdict(headline, profitable, count, needed, (*reasons, *[wait] * (not profitable)))


@dataclass(frozen=True)
class RealisedCosts:
    """In basis points of the value traded."""

    orders: int
    traded: float
    slippage_bps: float
    error_bps: float
    """The standard error of the slippage."""
    fee_bps: float
    modelled_bps: float
    suggested: dict[str, float]
    """Settings under [costs] that would have charged what was paid. Empty while there are too few orders."""


def realised_costs(record: pd.DataFrame, costs: Costs) -> RealisedCosts | None:
    """From the rows of `track_record`; None before the first fill."""
    rows = record[record["traded"] > 0]
    if rows.empty:
        return None
    share = rows["traded"] / rows["traded"].sum()
    slippage, fees, impact = (float(share @ rows[name]) for name in ("slippage_bps", "fee_bps", "impact_bps"))
    # Fills that beat the close are luck, so neither setting falls below what is certain to be paid.
    lost, suggested = max(slippage, 0), {}
    if (orders := int(rows["orders"].sum())) >= FEWEST_ORDERS:
        suggested["spread_bps"] = round(max(fees, 0) + max(lost - impact, 0), 1)
        suggested["impact"] = round(costs.impact * (min(lost / impact, 1) if impact else 1), 2)
    error = float(np.sqrt(((share * rows["slippage_error_bps"]) ** 2).sum()))
    return RealisedCosts(
        orders, float(rows["traded"].sum()), slippage, error, fees, costs.spread_bps + impact, suggested
    )
