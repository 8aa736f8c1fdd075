"""A factor's tear sheet, and the table of all factors."""

from types import SimpleNamespace

import pandas as pd

from gbm_pipeline.portfolio.statistics import Estimate, estimate
from gbm_pipeline.portfolio.verdict import FEWEST_MONTHS
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Card, Cards, Chart, Notice, Table, number, table_of
from gbm_pipeline.report.tabs.information import by_group, rolling
from gbm_pipeline.report.tabs.overview import estimate_card
from gbm_pipeline.results.factor_statistics import BOTTOM_LESS_TOP, TOP_LESS_BOTTOM
from gbm_pipeline.results.factors import FALSE_DISCOVERY_RATE, FactorResults, rows_of

NEAREST_FACTORS = 8
IC, T = ("Rank IC", ".3f"), ("t", ".1f")
INTERVAL = {"low": ("95% from", ".3f"), "high": ("to", ".3f")}


def factor_blocks(factors: FactorResults) -> list[Block]:
    blocks: list[Block] = [Notice("", factors.limits(), "caution", wide=True)]
    if alarms := factors.alarms():
        advice = "No honest factor does that. Check that its dates are when the values became known."
        blocks.append(Notice("Not to be trusted", [*alarms, advice], "bad", wide=True))
    if factors.is_overview or len(factors.names) > 1:
        blocks += _overview(factors)
    for name in [] if factors.is_overview else factors.names:
        blocks += tear_sheet(factors, name)
    return [block for block in blocks if not isinstance(block, Notice) or block.lines]


def _overview(factors: FactorResults) -> list[Block]:
    summary = factors.summary
    table = table_of(
        f"{len(summary)} factors, on the returns of {' to '.join(factors.period)}",
        f"Among this many, some pass t = 2 by luck. Of those marked * (q of {FALSE_DISCOVERY_RATE:.0%} or less), "
        f"about {FALSE_DISCOVERY_RATE:.0%} at most are expected to be luck. A q takes {FEWEST_MONTHS} months.",
        summary.assign(factor=summary["factor"] + summary["discovery"].map({True: " *", False: ""})),
        factor="Factor",
        months=("Months", ","),
        rank_ic=IC,
        t=T,
        q_value=("q", ".3f"),
        hit_rate=("Hit rate", ".0%"),
        coverage=("Coverage", ".0%"),
        autocorrelation=("Autocorr.", ".2f"),
    )
    left_out = f"Left out, having no value or the same for every stock: {', '.join(factors.unjudged)}."
    return [table, Notice("", [left_out] * bool(factors.unjudged), wide=True)]


def tear_sheet(factors: FactorResults, name: str) -> list[Block]:
    monthly, breakdown = rows_of(factors.monthly, name).set_index("month"), rows_of(factors.breakdown, name)
    found = SimpleNamespace(**factors.signal(name))
    about = f"Judged on the returns of {' to '.join(factors.period)}. A negative IC means that low values earn more."
    cards = [
        estimate_card("Rank IC", Estimate(found.rank_ic, found.low, found.high, found.t), ".3f"),
        Card("t-statistic", number(found.t, ".1f"), f"Newey-West, over {found.months} months"),
        estimate_card("Volatility-neutral IC", estimate(monthly["neutral_ic"].to_numpy()), ".3f"),
        Card("ICIR", number(found.icir, ".2f"), "mean over standard deviation"),
        Card("Hit rate", number(found.hit_rate, ".0%"), "months with a positive IC"),
        Card("Coverage", number(found.coverage, ".0%"), f"of eligible names; at least {monthly['coverage'].min():.0%}"),
        Card("Autocorrelation", number(found.autocorrelation, ".2f"), "of ranks, month to month"),
    ]
    groups = {by: breakdown[breakdown["by"] == by] for by in ("year", "sector", "size")}
    lacking = [f"IC by {by}: the data has no such groups with enough names." for by in groups if groups[by].empty]
    if factors.beyond_score is None:
        lacking.append(f"What it adds to the score: {factors.settings.headline} has no scores for these months.")
    return [
        Notice(name, [factors.note(name).description, about], wide=True),
        Cards(cards),
        rolling(monthly),
        *_quantiles(factors, name),
        _decay(rows_of(factors.decay, name)),
        *(by_group(by, rows) for by, rows in groups.items() if len(rows)),
        _coverage(monthly["coverage"]),
        *_correlations(rows_of(factors.correlations, name)),
        *([] if factors.beyond_score is None else [_added(factors, rows_of(factors.beyond_score, name))]),
        Notice("", lacking, label="Not shown", wide=True),
    ]


def _quantiles(factors: FactorResults, name: str) -> list[Block]:
    rows, monthly = rows_of(factors.quantiles, name), rows_of(factors.monthly_quantiles, name).set_index("month")
    title = f"Return a year by quantile; {factors.quantile_count} has the highest values"
    reading = "Equal weights. Gross and net are traded at the next close; turnover is bought plus sold a month."
    returns = {"mean_return": "Close to close", "gross_return": "Gross", "net_return": "Net"}
    shown = {column: (heading, "+.1%") for column, heading in returns.items()}
    shown |= {"t": ("t, net", ".1f"), "turnover": ("Turnover", ".0%"), "new_names": ("New names", ".0%")}
    bars = rows.set_index("quantile")[["gross_return", "net_return"]].set_axis(["gross", "net"], axis=1)
    spreads = [
        plots.line(label, plots.growth_of(earned), colour)
        for label, colour in ((TOP_LESS_BOTTOM, plots.BLUE), (BOTTOM_LESS_TOP, plots.ORANGE))
        if len(earned := monthly.loc[monthly["quantile"] == label, "net_return"])
    ]
    table = table_of(title, reading, rows, quantile="Quantile", **shown)
    return [
        Chart("quantiles", title, reading, plots.ranking(bars, plots.axis("Return a year", "+.0%")), table=table),
        Chart("spread_growth", "The spread after costs", "Either way round pays the costs.", plots.growth(spreads)),
    ]


def _decay(rows: pd.DataFrame) -> Chart:
    title, reading = (
        "Decay",
        "The IC against one later month's return: the slower the fall, the less to trade.",
    )
    bars = {row.months_ahead: Estimate(row.rank_ic, row.low, row.high, row.t) for row in rows.itertuples()}
    figure = plots.estimate_bars(bars, "Months after the value", plots.axis(*IC))
    table = table_of(title, reading, rows, months_ahead="Months ahead", rank_ic=IC, **INTERVAL, t=T)
    return Chart("decay", title, reading, figure, table=table)


def _coverage(coverage: pd.Series) -> Chart:
    figure = plots.over_time([plots.line("coverage", coverage, plots.BLUE)], plots.axis("", ".0%", range=[0, 1.02]))
    return Chart("coverage", "Coverage", "The share of the eligible names that have a value.", figure)


def _correlations(rows: pd.DataFrame) -> list[Block]:
    reading, blocks = "The mean of the monthly rank correlations.", list[Block]()
    for kind, title in (("factor", "The nearest other factors"), ("style", "Risk styles")):
        if len(near := rows[rows["kind"] == kind].head(NEAREST_FACTORS)):
            table = table_of(title, reading, near, other=kind.capitalize(), correlation=("Correlation", "+.2f"))
            figure = plots.ranking(near.set_index("other")[["correlation"]], plots.axis("Correlation", "+.1f"))
            blocks.append(Chart(f"{kind}_correlations", title, reading, figure, table=table))
    return blocks


def _added(factors: FactorResults, rows: pd.DataFrame) -> Table:
    alike = rows_of(factors.correlations, rows["factor"].iloc[0]).query("kind == 'score'")["correlation"].mean()
    labels = {"added_ic": "The factor, beyond the score", "score_ic": "The score itself"}
    return table_of(
        f"What it adds to the {factors.settings.headline} score",
        f"Its correlation with the score is {number(alike, '+.2f')}. The first row is the IC of what is left of it.",
        rows.assign(measure=rows["measure"].map(labels)),
        measure="",
        rank_ic=IC,
        **INTERVAL,
        t=T,
    )
