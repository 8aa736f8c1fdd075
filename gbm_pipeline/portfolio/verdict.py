"""A plain answer to "should I believe this?": first whether the data can tell, then IC, returns and baselines."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gbm_pipeline.portfolio.statistics import figure_or_undefined
from gbm_pipeline.portfolio.summary import UNIVERSE, Difference, Summary
from gbm_pipeline.portfolio.survivorship import UniverseRecord

FEWEST_MONTHS = 24
SIGNIFICANT_T = 2.0
SURE = 0.95
RANKS = "ranks better than chance"
NEEDED = "that takes prices that keep the delisted names, with dated membership"


@dataclass(frozen=True)
class Verdict:
    headline: str
    skill: bool
    """The scores rank returns better than chance, on data that can show it."""
    profitable: bool
    """The book beats its alternative after costs, allowing for the configurations tried, and has not stopped."""
    beats_baselines: bool
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Fault:
    """Something that voids every figure, such as a leak."""

    headline: str
    details: tuple[str, ...]


def voided(faults: Sequence[Fault]) -> Verdict:
    headline = f"not to be trusted: {'; '.join(fault.headline for fault in faults)}"
    return Verdict(headline, False, False, False, tuple(line for fault in faults for line in fault.details))


def judge(summary: Summary, differences: Mapping[str, Difference], universe: UniverseRecord | None = None) -> Verdict:
    if summary.months < FEWEST_MONTHS:
        reason = f"A verdict needs {FEWEST_MONTHS} months of results, and there are {summary.months}."
        return Verdict("too short a record to judge", False, False, False, (reason,))
    gaps = {name: gap for name, gap in differences.items() if name != UNIVERSE}
    reasons = _reasons(summary, gaps)
    if universe and universe.flaw:
        caution = "Among survivors the small and the risky are those that went on to grow, which any model can learn."
        headline = f"this backtest cannot show skill, because {universe.flaw}; {NEEDED}"
        return Verdict(headline, False, False, False, (*reasons, caution))

    ic, active = summary.signal.rank_ic, summary.active
    unbeaten = [
        name
        for name, gap in gaps.items()
        if not (gap.net_return.t >= SIGNIFICANT_T and gap.active_return.t >= SIGNIFICANT_T)
    ]
    skill = ic.t >= SIGNIFICANT_T
    profitable = active.t >= SIGNIFICANT_T and summary.deflated_sharpe >= SURE
    if (skill or profitable) and summary.recent_breaks:
        months = max(summary.recent_breaks, key=lambda found: found.z).months
        headline = f"did better than chance in the past, but its last {months} months have broken from that record"
        profitable = False
    elif not skill and profitable:
        headline = "made money after costs, but its ranking is not distinguishable from chance"
    elif not skill:
        headline = "worse than chance" if ic.t <= -SIGNIFICANT_T else "not distinguishable from zero"
    elif not active.value > 0:
        headline = f"{RANKS}, but is not profitable after costs"
    elif not profitable:
        headline = f"{RANKS}, but its profit after costs could be luck"
    elif unbeaten:
        toughest = min(unbeaten, key=lambda name: gaps[name].net_return.value)
        headline = f"{RANKS} and is profitable after costs, but is not clearly ahead of the {toughest} baseline"
    else:
        headline = f"{RANKS}, is profitable after costs, and is ahead of every baseline"
    if universe and universe.may_be_hindsight:
        headline += "; this holds only if the names were not chosen with hindsight, which dated membership would show"
    return Verdict(headline, skill, profitable, not unbeaten and not summary.recent_breaks, reasons)


def _reasons(summary: Summary, gaps: Mapping[str, Difference]) -> tuple[str, ...]:
    ic, active = summary.signal.rank_ic, summary.active
    reasons = [
        f"Rank IC is {ic.value:.3f} (t = {figure_or_undefined(ic.t, '.1f')}) over {summary.months} months."
        if math.isfinite(ic.value)
        else "There is no rank IC: in every month all names have the same score.",
        f"After costs the book earns {active.value:+.1%} a year (t = {figure_or_undefined(active.t, '.1f')}) "
        f"over {summary.alternative}.",
        f"Allowing for {summary.trials} configuration{'s' * (summary.trials != 1)} tried, "
        f"the chance that its Sharpe ratio beats luck is {figure_or_undefined(summary.deflated_sharpe, '.0%')}.",
        *(found.sentence for found in summary.recent_breaks),
    ]
    if gaps:
        toughest = min(gaps, key=lambda name: gaps[name].net_return.value)
        gap = gaps[toughest].net_return
        reasons.append(
            f"Against the best baseline, {toughest}, it earns {gap.value:+.1%} a year "
            f"(95% interval {figure_or_undefined(gap.low, '+.1%')} to {figure_or_undefined(gap.high, '+.1%')})."
        )
    return tuple(reasons)
