"""What the book earned, risked, traded and paid."""

import math

import pandas as pd

from gbm_pipeline.common.money import money
from gbm_pipeline.portfolio import statistics
from gbm_pipeline.portfolio.statistics import estimate
from gbm_pipeline.portfolio.summary import (
    FEWEST_REGRESSION_MONTHS,
    Performance,
    leg_performance,
    performance,
)
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Card, Cards, Chart, Notice, Table, interval, number
from gbm_pipeline.report.tabs.overview import estimate_card
from gbm_pipeline.results import Results
from gbm_pipeline.results.profiles import cost_sensitivity

SPREADS_BPS = (0, 5, 10, 20, 30, 50, 75, 100)
COSTS = {"spread": "spread_cost", "impact": "impact_cost", "borrow": "borrow_cost"}
FRENCH_TERMS = {
    "alpha": "Alpha, a year",
    "Mkt-RF": "Market",
    "SMB": "Size",
    "HML": "Value",
    "RMW": "Profitability",
    "CMA": "Investment",
    "Mom": "Momentum",
}


def equity(results: Results, model: str) -> list[Block]:
    report = results.monthly(model).set_index("month")
    two_legs = results.settings.portfolio.side == "long_short"
    return [
        _trading_figures(results, model, report),
        _gross_and_net(report),
        _drawdown(report),
        _statistics(results, model, report, two_legs),
        *([_legs(report)] if two_legs else []),
        _turnover(report),
        _sensitivity(report, results.settings.costs.spread_bps),
        *_alpha(results, model),
    ]


def _trading_figures(results: Results, model: str, report: pd.DataFrame) -> Cards:
    summary = results.summary(model)
    paid = {name: estimate(report[column].to_numpy(), statistics.yearly_mean) for name, column in COSTS.items()}
    turnover = f"of capital, buys and sells; plain deciles {report['plain_turnover'].mean():.0%}"
    return Cards(
        [
            Card("Turnover a month", number(summary.turnover, ".0%"), turnover),
            Card("Costs a year", f"{sum(cost.value for cost in paid.values()):.2%}", "spread, impact and borrow"),
            *(estimate_card(f"{name.capitalize()} cost a year", cost, ".2%") for name, cost in paid.items()),
            Card("Break-even cost", f"{number(summary.break_even_bps, ',.0f')} bp", "of the value traded, all in"),
            Card(
                "Capacity",
                money(summary.capacity, results.settings.data.money, short=True),
                "impact is switched off" if math.isnan(summary.capacity) else "where impact eats the profit",
            ),
            Card("Delisted while held", f"{summary.stopped_positions:,}", "positions written off"),
        ],
        name="trading",
    )


def _gross_and_net(report: pd.DataFrame) -> Chart:
    traces = [
        plots.line("net", plots.growth_of(report["net_return"]), plots.BLUE, 2.5),
        plots.line("gross", plots.growth_of(report["gross_return"]), plots.SKY, 1.5),
        plots.line("plain deciles, net", plots.growth_of(report["plain_net_return"]), plots.ORANGE, 1.5),
    ]
    reading = "The gap between gross and net is what trading cost; plain deciles are long-short, remade each month."
    return Chart("equity", "Gross and net", reading, plots.growth(traces))


def _drawdown(report: pd.DataFrame) -> Chart:
    depth = pd.Series(statistics.drawdown(report["net_return"].to_numpy()), report.index)
    trace = plots.line("drawdown", depth, plots.RUST, 1.5) | {"fill": "tozeroy", "fillcolor": "rgba(213, 94, 0, 0.15)"}
    reading = "How far the book stood below its best month end so far, after costs."
    return Chart("drawdown", "Drawdown", reading, plots.over_time([trace], plots.axis("Below the peak", ".1~%")))


def _legs(report: pd.DataFrame) -> Chart:
    traces = [
        plots.line("long leg", plots.growth_of(report["long_return"]), plots.BLUE),
        plots.line("short leg", plots.growth_of(report["short_return"]), plots.RUST),
        plots.line("universe", plots.growth_of(report["universe_return"]), plots.INK, 1, dash="dot"),
    ]
    reading = "Before costs. In a rising market the short leg loses; it helps if it loses less than the long leg gains."
    return Chart("legs", "Long and short legs", reading, plots.growth(traces))


def _turnover(report: pd.DataFrame) -> Chart:
    traces = [
        plots.line("this book", report["turnover"], plots.BLUE),
        plots.line("plain deciles", report["plain_turnover"], plots.ORANGE, 1.5),
    ]
    y = plots.axis("Traded a month, of capital", ".0%", rangemode="tozero")
    return Chart("turnover", "Turnover", "Buys and sells together; lower is cheaper.", plots.over_time(traces, y))


def _sensitivity(report: pd.DataFrame, assumed: float) -> Chart:
    sharpe = cost_sensitivity(report, sorted({*SPREADS_BPS, assumed})).set_index("spread_bps")["sharpe"]
    traces = [
        plots.line("net Sharpe ratio", sharpe, plots.BLUE),
        plots.line("as assumed", sharpe.loc[[assumed]], plots.INK) | {"marker": {"size": 10}},
    ]
    x = plots.axis("Flat cost (bp of the value traded)", zeroline=False)
    figure = plots.figure(traces, x, plots.axis("Net Sharpe ratio", ".2f", rangemode="tozero"))
    reading = "Read off the Sharpe ratio of the same trades at the cost you really pay; impact and borrow are on top."
    return Chart("cost_sensitivity", "If trading costs more", reading, figure)


def _statistics(results: Results, model: str, report: pd.DataFrame, two_legs: bool) -> Table:
    summary = results.summary(model)
    books = {"Net": summary.net, "Gross": summary.gross}
    books |= {
        f"Plain deciles, {kind}": performance(report[f"plain_{kind}_return"].to_numpy()) for kind in ("net", "gross")
    }
    for leg in ("long", "short") if two_legs else ():
        books[f"{leg.capitalize()} leg, gross"] = leg_performance(report, leg)
    books["Equal-weight universe"] = performance(*report[["universe_return", "risk_free"]].fillna(0).to_numpy().T)
    header = ["Book", "Return a year", "95% interval", "t", "Volatility", "Sharpe", "Sortino", "Calmar"]
    return Table(
        "Statistics",
        "Sharpe and Sortino ratios are over cash; intervals are block-bootstrapped and t is Newey-West.",
        [*header, "Worst drawdown", "Months up", "Total return"],
        [[name, *_cells(book)] for name, book in books.items()],
        wide=True,
        name="statistics",
    )


def _cells(book: Performance) -> list[str]:
    mean = book.mean_return
    return [
        *(number(mean.value, "+.1%"), interval(mean, "+.1%"), number(mean.t, ".1f"), number(book.volatility, ".1%")),
        *(number(ratio, ".2f") for ratio in (book.sharpe.value, book.sortino, book.calmar)),
        *(number(book.max_drawdown, ".1%"), number(book.positive_months, ".0%"), number(book.cumulative, "+,.0%")),
    ]


def _alpha(results: Results, model: str) -> list[Block]:
    title, terms = "Fama-French five factors and momentum", results.alpha(model)
    if terms is None:
        return [
            Notice("", ["Set evaluation.french to a folder of Ken French's files for it."], label="Alpha not shown")
        ]
    if terms.empty:
        return [Notice(title, [f"The factor files cover fewer than {FEWEST_REGRESSION_MONTHS} of these months."])]
    rows = [
        [FRENCH_TERMS.get(term, term), number(value, "+.1%" if term == "alpha" else "+.2f"), number(t, ".1f")]
        for term, value, t in terms[["term", "value", "t"]].itertuples(index=False)
    ]
    reading = (
        f"Alpha is the net return that these known factors leave unexplained, over {terms['months'].max()} months."
    )
    return [Table(title, reading, ["Term", "Estimate", "t"], rows)]
