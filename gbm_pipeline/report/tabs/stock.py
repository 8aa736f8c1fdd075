"""One stock: its scores over time, its reasons, its price, its filings and its forecasts."""

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.money import money
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Card, Cards, Chart, Notice, Table, number
from gbm_pipeline.report.tabs.forecasts import outlook
from gbm_pipeline.report.waterfall import waterfall
from gbm_pipeline.results import Results
from gbm_pipeline.results.picks import Explanation, explain
from gbm_pipeline.results.stocks import total_returns


def stock(results: Results, model: str, history: pd.DataFrame) -> list[Block]:
    """`history` is the stock's rows of `ranked_scores`. Its last month is the one explained."""
    last = history.iloc[-1]
    why = explain(results, results.snapshot.source.ticker_of(last["ticker"]), model, months.of(last["month"]))
    steps = why.contributions
    percentiles = history.set_index("month")["percentile"].asfreq("MS")
    returns = total_returns(results, last["ticker"])
    gone = f"{why.ticker} was last scored in {why.month}, so its score, factors and filings are of that month."
    blocks: list[Block] = [
        *[Notice("", [gone], "caution", wide=True)] * (why.month < results.scored_months[-1]),
        Cards(
            [
                Card(why.sector or "Ticker", why.ticker, why.name or ""),
                Card("Score", number(why.score, "+.4f"), f"{model}, {why.month}"),
                Card("Rank", f"{why.rank:,}", f"of {why.scored_names:,} scored"),
                Card(
                    "Target weight",
                    number(why.weight, "+.2%") if why.weight else "not held",
                    f"in the book of {why.month}",
                ),
            ]
        ),
        Chart(
            "scores",
            "Score through time",
            "Where the stock stood among all those scored that month: 100% is the best.",
            plots.over_time([plots.line("percentile", percentiles)], plots.axis("Percentile", ".0%", range=[0, 1.03])),
        ),
    ]
    if len(returns):
        reading = "Month-end levels with dividends reinvested."
        blocks.append(
            Chart("price", "Price path", reading, plots.growth([plots.line("value", plots.growth_of(returns))]))
        )
    blocks += [
        waterfall(f"Why {why.ticker}", why.base_value, steps["feature"].tolist(), steps["contribution"].tolist()),
        _factors(steps),
    ]
    currency = "USD" if results.snapshot.source.has_sec_filings else results.settings.data.money
    return [*blocks, *([_filings(why, currency)] if len(why.filings) else []), *outlook(results, last["ticker"])]


def _factors(steps: pd.DataFrame) -> Table:
    rows = [
        [step.feature, number(step.contribution, "+z.4f"), plain_number(step.value), number(step.percentile, ".0%")]
        for step in steps.itertuples()
    ]
    header = ["Factor", "Adds", "Raw value", "Percentile"]
    return Table("Factors behind the score", "The model sees the percentile, not the raw value.", header, rows)


def plain_number(value: float) -> str:
    """Three digits or the whole number, and never an exponent."""
    if abs(value) < 1000:
        return np.format_float_positional(value, 3, fractional=False, trim="-")
    return number(value, ",.0f")


def _filings(why: Explanation, currency: str) -> Table:
    rows = [
        [
            field,
            number(value, ",.0f") if field == "shares" else money(value, currency, short=True),
            filings if pd.notna(filings) else "",
        ]
        for field, value, filings in why.filings.itertuples(index=False)
    ]
    reading = f"The figures as known at the close of {why.month}, with the accession and date of each filing."
    return Table("Filings", reading, ["Figure", "Value", "From"], rows, (0, 2), wide=True)
