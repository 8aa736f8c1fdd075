"""What limits the data behind a result."""

from statistics import fmean

from gbm_pipeline.config import Settings
from gbm_pipeline.months import Month
from gbm_pipeline.store.snapshot import Snapshot

SYNTHETIC = "Synthetic data: these results say nothing about real markets."
# Real markets lose several names in a hundred each year.
FEWEST_STOPS_A_NAME_YEAR = 0.002
FULL_COVERAGE = 0.9


def counts(snapshot: Snapshot, table: str, name: str, months: list[Month], otherwise: float = 0) -> list[float]:
    recorded = snapshot.metadata.get(table, {})
    return [recorded[month].get(name, 0) for month in months if month in recorded] or [otherwise]


def survivorship(snapshot: Snapshot, months: list[Month]) -> list[str]:
    findings = []
    stops = sum(counts(snapshot, "monthly_returns", "stopped_names", months))
    name_years = sum(counts(snapshot, "raw_prices", "names", months)) / 12
    if stops < FEWEST_STOPS_A_NAME_YEAR * name_years:
        stopped = f"only {stops:.0f} names stop" if stops > 1 else "one name stops" if stops else "no name stops"
        findings.append(f"Survivors only: {stopped} trading in {len(months)} months, so the backtest flatters.")
    if unpriced := sum(counts(snapshot, "listings", "members_without_prices", months)):
        share = unpriced / sum(counts(snapshot, "listings", "members", months))
        findings.append(f"{share:.1%} of the members, month by month, have no prices and could not be scored.")
    if "sectors" in snapshot.source["provides"] and not snapshot.source["synthetic"]:
        findings.append("Sectors are known only as of today, so the labels and features that use them hold hindsight.")
    return findings


def data_limits(snapshot: Snapshot, settings: Settings, months: list[Month]) -> list[str]:
    limits = [SYNTHETIC] if snapshot.source["synthetic"] else []
    limits += survivorship(snapshot, months) + snapshot.source["notes"]
    coverage = fmean(counts(snapshot, "factor_panel", "fundamentals_coverage", months))
    if "filings" in snapshot.source["provides"] and coverage < FULL_COVERAGE:
        limits.append(f"Fundamentals are missing for {1 - coverage:.0%} of the scored rows.")
    if false := sum(counts(snapshot, "raw_prices", "false_jumps", months)):
        limits.append(f"Price jumps that the day's volume contradicts were set aside: {false:.0f}.")
    provides = snapshot.source["provides"]
    if "volume" not in provides and settings.costs.impact:
        limits.append("Without volume, no liquidity limit applies and no impact cost is charged.")
    if f"macro:{settings.evaluation.risk_free}" not in provides and settings.portfolio.side == "long_only":
        limits.append("The source has no risk-free rate, so Sharpe and Sortino ratios take cash to earn nothing.")
    if empty := counts(snapshot, "holdings", "gross_exposure", months, otherwise=1).count(0):
        limits.append(f"The book held nothing in {empty} months: a gate was shut, or too few names could be neutral.")
    if settings.evaluation.holdout and not settings.evaluation.reveal:
        limits.append(f"Results from {settings.evaluation.holdout} on are held out; evaluation.reveal shows them.")
    return limits
