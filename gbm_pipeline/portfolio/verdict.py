"""A plain answer to "should I believe this?", from IC, net returns and the baselines."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from gbm_pipeline.portfolio.statistics import worded
from gbm_pipeline.portfolio.summary import UNIVERSE, Difference, Summary

FEWEST_MONTHS = 24
SIGNIFICANT_T = 2.0
SURE = 0.95


@dataclass(frozen=True)
class Verdict:
    headline: str
    skill: bool
    """The scores rank returns better than chance."""
    profitable: bool
    """The book makes money after costs, allowing for the number of configurations tried."""
    beats_baselines: bool
    reasons: tuple[str, ...]


def judge(summary: Summary, differences: Mapping[str, Difference]) -> Verdict:
    if summary.months < FEWEST_MONTHS:
        reason = f"A verdict needs {FEWEST_MONTHS} months of results, and there are {summary.months}."
        return Verdict("too short a record to judge", False, False, False, (reason,))
    ic, active = summary.signal.rank_ic, summary.active
    gaps = {name: gap.net_return for name, gap in differences.items() if name != UNIVERSE}
    unbeaten = sorted((name for name in gaps if not gaps[name].t >= SIGNIFICANT_T), key=lambda name: gaps[name].value)
    skill = ic.t >= SIGNIFICANT_T
    profitable = active.t >= SIGNIFICANT_T and summary.deflated_sharpe >= SURE

    if not skill and profitable:
        headline = "made money after costs, but its ranking is not distinguishable from chance"
    elif not skill:
        headline = "worse than chance" if ic.t <= -SIGNIFICANT_T else "not distinguishable from zero"
    elif not active.value > 0:
        headline = "real, but not profitable after costs"
    elif not profitable:
        headline = "real, but its profit after costs could be luck"
    elif unbeaten:
        headline = f"real and profitable after costs, but not clearly better than the {unbeaten[0]} baseline"
    else:
        headline = "real, profitable after costs, and ahead of every baseline"

    reasons = [
        f"Rank IC is {ic.value:.3f} (t = {worded(ic.t, '.1f')}) over {summary.months} months."
        if math.isfinite(ic.value)
        else "There is no rank IC: in every month all names have the same score.",
        f"After costs the book earns {active.value:+.1%} a year over its alternative (t = {worded(active.t, '.1f')}).",
        f"Allowing for {summary.trials} configuration{'s' * (summary.trials != 1)} tried, "
        f"the chance that its Sharpe ratio beats luck is {worded(summary.deflated_sharpe, '.0%')}.",
    ]
    if gaps:
        toughest = min(gaps, key=lambda name: gaps[name].value)
        gap = gaps[toughest]
        reasons.append(
            f"Against the best baseline, {toughest}, it earns {gap.value:+.1%} a year "
            f"(95% interval {worded(gap.low, '+.1%')} to {worded(gap.high, '+.1%')})."
        )
    return Verdict(headline, skill, profitable, not unbeaten, tuple(reasons))
