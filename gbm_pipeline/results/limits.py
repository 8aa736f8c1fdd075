"""What limits the data behind a result."""

from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd

from gbm_pipeline.common.arrays import month_numbers
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.months import number as month_number
from gbm_pipeline.config import Settings
from gbm_pipeline.errors import some
from gbm_pipeline.portfolio.conflicts import advice
from gbm_pipeline.portfolio.survivorship import UniverseRecord
from gbm_pipeline.store.snapshot import Snapshot

WHY_EMPTY = "a gate was shut, no trade was worth its cost, or too few names could be neutral"
SYNTHETIC = "Synthetic data: these results say nothing about real markets."
FULL_COVERAGE = 0.9
JUMPS_SHOWN = 30


def counts(snapshot: Snapshot, table: str, name: str, months: list[Month], otherwise: float = 0) -> list[float]:
    recorded = snapshot.metadata.get(table, {})
    return [recorded[month].get(name, 0) for month in months if month in recorded] or [otherwise]


def _entries(snapshot: Snapshot, table: str, name: str) -> list[Any]:
    """Lists in every month's metadata, joined."""
    return [entry for recorded in snapshot.metadata.get(table, {}).values() for entry in recorded.get(name, ())]


class Jump(NamedTuple):
    ticker: str
    day: str
    move: float
    was_scored: bool
    """It fell in a month for which the name had a score."""


def unexplained_jumps(snapshot: Snapshot, last: Month, scores: pd.DataFrame) -> list[Jump]:
    """The split-sized moves that are kept although nothing explains them: scored ones first, then the newest."""
    found = [jump for jump in _entries(snapshot, "raw_prices", "jumps") if jump[1][:7] <= last]
    rows = scores[scores["ticker"].isin({ticker for ticker, _, _ in found})]
    earning = set(zip(rows["ticker"], month_numbers(rows["month"]) + 1, strict=True))
    jumps = [Jump(ticker, day, move, (ticker, month_number(day)) in earning) for ticker, day, move in found]
    return sorted(jumps, key=lambda jump: (jump.was_scored, jump.day), reverse=True)


def survivorship(snapshot: Snapshot, universe: UniverseRecord) -> list[str]:
    findings = []
    if universe.survivors:
        findings.append(f"Survivors only: {universe.survivors}, so the backtest flatters.")
    elif universe.may_be_hindsight:
        findings.append("No membership table says who was in the universe when, so the list may hold hindsight.")
    if universe.unpriced_share:
        findings.append(
            f"{universe.unpriced_share:.1%} of the members, month by month, have no prices and could not be scored."
        )
    if {"sectors", "dated sectors"} & {*snapshot.source.provides} == {"sectors"} and not snapshot.source.synthetic:
        findings.append("Sectors are known only as of today, so the labels and features that use them hold hindsight.")
    return findings


def data_limits(
    snapshot: Snapshot, settings: Settings, months: list[Month], universe: UniverseRecord, jumps: list[Jump]
) -> list[str]:
    provides = snapshot.source.provides
    limits = [SYNTHETIC] if snapshot.source.synthetic else []
    limits += survivorship(snapshot, universe) + snapshot.source.notes
    coverage = fmean(counts(snapshot, "factor_panel", "fundamentals_coverage", months))
    if "filings" in provides and coverage < FULL_COVERAGE:
        limits.append(f"Fundamentals are missing for {1 - coverage:.0%} of the scored rows.")
    if receipts := set(_entries(snapshot, "fundamentals", "receipts")):
        limits.append(
            f"Market cap is left out where it is many times the filed public float: {some(receipts, 10)}. "
            "For a depositary receipt, give its ratio as data.shares_per_receipt.TICKER."
        )
    if false := sum(counts(snapshot, "raw_prices", "false_jumps", months)):
        limits.append(f"Price jumps that the day's volume contradicts were set aside: {false:.0f}.")
    limits += _jump_lines(jumps)
    if settings.universe.min_price and not snapshot.source.knows_traded_closes:
        limits.append(
            "Past as-traded prices are unknown, so universe.min_price holds for the newest book but not in the "
            "backtest. Add splits.csv, or a closeunadj column."
        )
    if "volume" not in provides and settings.costs.impact:
        limits.append("Without volume, no liquidity limit applies and no impact cost is charged.")
    if f"macro:{settings.evaluation.risk_free}" not in provides and settings.portfolio.side == "long_only":
        limits.append("The source has no risk-free rate, so Sharpe and Sortino ratios take cash to earn nothing.")
    if empty := counts(snapshot, "holdings", "gross_exposure", months, otherwise=1).count(0):
        limits.append(f"The book held nothing in {empty} months: {WHY_EMPTY}.")
    if broken := [str(names) for names in counts(snapshot, "holdings", "limits_broken", months) if names]:
        every = ", ".join(dict.fromkeys(", ".join(broken).split(", ")))
        limits.append(f"The book's limits conflict in {len(broken)} of {len(months)} months. {advice(every)}")
    limits += unknown_names(snapshot, months[-1])
    if blind := [series for series in counts(snapshot, "holdings", "gates_without_data", months) if series]:
        limits.append(f"In {len(blind)} months a gate did not apply, as {blind[-1]} had no current value.")
    if settings.evaluation.holdout and not settings.evaluation.reveal:
        limits.append(f"Results from {settings.evaluation.holdout} on are held out; evaluation.reveal shows them.")
    return limits


def unknown_names(snapshot: Snapshot, month: Month) -> list[str]:
    """A misspelt ticker in the mandate would restrict nothing, or drop out of the benchmark."""
    found, lines = snapshot.metadata.get("mandate", {}).get(month, {}), []
    if listed := found.get("unknown_tickers"):
        lines.append(f"Restricted or not to be shorted, but not in the source; check the spelling: {some(listed)}.")
    if share := found.get("benchmark_unpriced"):
        lines.append(
            f"{share:.1%} of the benchmark in {month} is not in the source; the rest is scaled up to stand for it."
        )
    return lines


def _jump_lines(jumps: list[Jump]) -> list[str]:
    if not jumps:
        return []
    shown = [
        f"{ticker} {move:+.0%} on {day}"
        for ticker, day, move, _ in jumps[: JUMPS_SHOWN if len(jumps) <= JUMPS_SHOWN else 5]
    ]
    more = f" and {len(jumps) - len(shown):,} more, on the report's Audit tab" * (len(jumps) > len(shown))
    return [
        f"Split-sized jumps that no listed split explains count as returns: {', '.join(shown)}{more}. "
        "If one is a split, add it to splits.csv."
    ]
