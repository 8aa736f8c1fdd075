"""The audit's findings, and an account of the rows that were left out."""

import pandas as pd

from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Chart, Notice, Table
from gbm_pipeline.report.tabs.overview import limits
from gbm_pipeline.results import Results
from gbm_pipeline.results.findings import stored_audit

COUNTS = {
    ("raw_prices", "price_rows"): "Daily price rows kept",
    ("raw_prices", "blank_rows"): "Blank price rows dropped",
    ("raw_prices", "impossible_rows"): "Impossible price rows dropped",
    ("raw_prices", "closed_day_rows"): "Rows on days the exchange was shut",
    ("raw_prices", "false_jumps"): "False price jumps set aside",
    ("raw_prices", "unexplained_jumps"): "Split-sized jumps left unexplained",
    ("raw_prices", "stale_names"): "Names whose price never moved",
    ("monthly_returns", "stopped_names"): "Names written off",
    ("edgar_facts", "filings"): "Filings read",
    ("listings", "members_without_prices"): "Members without prices",
    ("factor_panel", "not_members"): "Left out: not a member",
    ("factor_panel", "no_closing_price"): "Left out: no closing price",
    ("factor_panel", "short_history"): "Left out: too short a history",
    ("factor_panel", "illiquid"): "Left out: too little traded",
    ("factor_panel", "below_price_floor"): "Left out: below the price floor",
}


def quality(results: Results, model: str) -> list[Block]:
    counts = {table: _recorded(results, table) for table, _ in COUNTS}
    rows = [
        [meaning, f"{counts[table][name].iloc[-1]:,.0f}", f"{counts[table][name].sum():,.0f}"]
        for (table, name), meaning in COUNTS.items()
        if name in counts[table]
    ]
    shares = {"factor values known": "coverage"}
    if "filings" in results.snapshot.source.provides:
        shares["names with fundamentals"] = "fundamentals_coverage"
    coverage = counts["factor_panel"].reindex(columns=list(shares.values()))
    return [
        _audit(results),
        limits(results),
        Table(
            "What was read and what was left out",
            "Counted month by month, so a name that is left out for a year counts twelve times.",
            ["Count", "Newest month", "All scored months"],
            rows,
        ),
        *_jumps(results),
        Chart(
            "coverage",
            "Coverage",
            "A sudden drop points to a hole in the source, not to the market.",
            plots.over_time(
                [plots.line(meaning, coverage[name]) for meaning, name in shares.items()],
                plots.axis("Share of the scored rows", ".0%", range=[0, 1.03], hoverformat=".1%"),
                height=440,
                showlegend=True,
            ),
        ),
    ]


def _jumps(results: Results) -> list[Block]:
    rows = [[ticker, day, f"{move:+.0%}", "yes" * was_scored] for ticker, day, move, was_scored in results.jumps]
    reading = "They count as returns. If one is a split, add it to splits.csv."
    return [Table("Jumps that nothing explains", reading, ["Ticker", "Day", "Move", "Scored"], rows, (0, 1, 3))] * bool(
        rows
    )


def _recorded(results: Results, table: str) -> pd.DataFrame:
    recorded, scored = results.snapshot.metadata.get(table, {}), results.scored_months
    return pd.DataFrame([recorded.get(month, {}) for month in scored], pd.to_datetime(scored))


def _audit(results: Results) -> Notice:
    findings = stored_audit(results.snapshot)
    if findings is None:
        advice = "Run `gbm audit` to test these results for look-ahead, luck and survivorship."
        return Notice("Not audited yet.", [advice], label="Audit")
    failed = [finding.test for finding in findings if finding.status == "fail"]
    lines = [" ".join([f"{found.test}: {found.status}.", found.summary, *found.details]) for found in findings]
    title = f"Failed: {', '.join(failed)}." if failed else "Every test passed."
    return Notice(title, lines, "bad" if failed else "good", "Audit")
