"""The forward record: the backtest, the books as published, and the account."""

from dataclasses import replace

import pandas as pd

from gbm_pipeline.account.columns import GAPS_TO_ACCOUNT, GAPS_TO_PAPER
from gbm_pipeline.account.verdict import FEWEST_ORDERS, RealisedCosts
from gbm_pipeline.common.money import money
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Chart, Notice, Table, number, table_of
from gbm_pipeline.results import Results
from gbm_pipeline.results.track import track_record

RETURNS = {"backtest_return": "Backtest", "paper_return": "On paper", "account_return": "Account"}
GAP_NAMES = {"gap_unfilled": "Not filled"}


def track(results: Results, model: str) -> list[Block]:
    found = track_record(results)
    verdict, rows = found.verdict, found.monthly
    tone = "good" if verdict.profitable else "plain"
    blocks: list[Block] = [Notice(verdict.headline, verdict.reasons, tone, "Forward record", wide=True)]
    if found.notes:
        blocks.append(Notice("", found.notes, "caution", "To check", wide=True))
    if rows.empty:
        return blocks
    returns = {column: name for column, name in RETURNS.items() if rows[column].notna().any()}
    dated = rows.set_index("month")
    paths = [plots.line(name, plots.growth_of(dated[column].dropna())) for column, name in returns.items()]
    reading = "The books as they were published, and the account, beside what today's backtest says of the same months."
    blocks += [Chart("track_record", "Since the first book on record", reading, plots.growth(paths), wide=True)]
    blocks += [replace(_months(rows, returns), wide=True), _gaps(rows)]
    return blocks + ([_costs(found.costs, results.settings.data.money)] if found.costs else [])


def _months(rows: pd.DataFrame, returns: dict[str, str]) -> Table:
    columns: dict[str, str | tuple[str, str]] = {"month": "Month", "traded_on": "Book traded"}
    columns |= {column: (name, "+.2%") for column, name in returns.items()}
    if rows["nav"].notna().any():
        columns |= {"net_deposits": ("Paid in", ",.2f"), "nav": ("Net worth", ",.2f")}
        columns |= {"slippage_bps": ("Slippage (bps)", ".1f")}
    days = {"month": rows["month"].dt.strftime("%Y-%m"), "traded_on": rows["traded_on"].dt.strftime("%Y-%m-%d")}
    reading = "Returns are after costs. A book is traded on paper at the first close after it was put on record."
    return table_of("Month by month", reading, rows.assign(**days).fillna({"traded_on": "-"}), **columns)


def _gaps(rows: pd.DataFrame) -> Table:
    has_account = rows["gap_unfilled"].notna().any()
    last, gaps = ("account_return", GAPS_TO_PAPER | GAPS_TO_ACCOUNT) if has_account else ("paper_return", GAPS_TO_PAPER)
    rows = rows.dropna(subset=["backtest_return", last])
    steps = {"backtest_return": "", **gaps, last: ""}
    names = (
        {column: column.removeprefix("gap_").replace("_", " ").capitalize() for column in steps} | GAP_NAMES | RETURNS
    )
    return Table(
        f"From the backtest to {'the account' if has_account else 'the paper book'}",
        "Each column adds up to its last row.",
        ["Step", "Last month", f"Sum of {len(rows)}", "What it is"],
        [
            [names[column], number(rows[column].tail(1).sum(), "+.2%"), number(rows[column].sum(), "+.2%"), meaning]
            for column, meaning in steps.items()
        ],
        text_columns=(0, 3),
    )


def _costs(costs: RealisedCosts, currency: str) -> Table:
    settings = " and ".join(f"{name} = {value:g}" for name, value in costs.suggested.items())
    advice = (
        f"Under [costs], {settings} would have matched."
        if settings
        else f"Settings are suggested from {FEWEST_ORDERS} orders on."
    )
    rows = {
        "Slippage": f"{costs.slippage_bps:.1f} ± {2 * costs.error_bps:.1f}",
        "Fees": f"{costs.fee_bps:.1f}",
        "Realised": f"{costs.slippage_bps + costs.fee_bps:.1f}",
        "Modelled": f"{costs.modelled_bps:.1f}",
    }
    reading = f"Of {costs.orders:,} orders, worth {money(costs.traded, currency)}; ± is two standard errors. {advice}"
    return Table("What trading cost", reading, ["Cost", "Basis points"], list(rows.items()))
