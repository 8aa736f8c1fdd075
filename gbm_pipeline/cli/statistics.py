"""One model's full statistics, for the terminal."""

import math

from gbm_pipeline.cli.output import interval, number, say, show_table
from gbm_pipeline.cli.summary import show_limits, show_verdict
from gbm_pipeline.portfolio.statistics import estimate, yearly_mean
from gbm_pipeline.portfolio.summary import Performance, leg_performance, performance
from gbm_pipeline.results import Results

LABELS = ["Return a year", "t", "Volatility", "Sharpe", "Sortino", "Calmar", "Drawdown", "Months up", "Cumulative"]
SERIES = {
    "decile_spread": "Top less bottom decile",
    "quintile_spread": "Top less bottom quintile",
    "spread_cost": "Spread cost",
    "impact_cost": "Impact cost",
    "borrow_cost": "Borrow cost",
}


def _cells(found: Performance) -> list[str]:
    return [
        number(found.mean_return.value, "+.1%"),
        number(found.mean_return.t, ".1f"),
        number(found.volatility, ".1%"),
        *(number(ratio, ".2f") for ratio in (found.sharpe.value, found.sortino, found.calmar)),
        *(number(share, ".0%") for share in (found.max_drawdown, found.positive_months, found.cumulative)),
    ]


def show_statistics(results: Results) -> None:
    report, summary = results.monthly(), results.summary()
    show_limits(results)
    legs = ("long", "short") if results.settings.portfolio.side == "long_short" else ()
    universe, cash = (report[column].fillna(0).to_numpy() for column in ("universe_return", "risk_free"))
    books = {
        "Book, gross": summary.gross,
        "Book, net": summary.net,
        **{f"{leg.capitalize()} leg, gross": leg_performance(report, leg) for leg in legs},
        **{
            f"Plain deciles, {kind}": performance(report[f"plain_{kind}_return"].to_numpy())
            for kind in ("gross", "net")
        },
        "Equal-weight universe": performance(universe, cash),
    }
    title = f"{results.model()}, {report['month'].min():%Y-%m} to {report['month'].max():%Y-%m}"
    show_table(["", *LABELS], [[label, *_cells(found)] for label, found in books.items()], title)

    signal = summary.signal
    yearly = {label: estimate(report[column].to_numpy(), yearly_mean) for column, label in SERIES.items()}
    show_table(
        ["", "Value (95% interval)"],
        [
            ["Rank IC", interval(signal.rank_ic)],
            ["Volatility-neutral IC", interval(signal.neutral_ic)],
            ["ICIR; hit rate", f"{number(signal.icir, '.2f')}; {number(signal.hit_rate, '.0%')}"],
            ["Net Sharpe", interval(summary.net.sharpe, ".2f")],
            [f"Deflated Sharpe, {summary.trials} tried", number(summary.deflated_sharpe, ".0%")],
            *([f"{label}, a year", interval(found, ".2%")] for label, found in yearly.items()),
            ["Turnover a month; plain deciles", f"{summary.turnover:.2f}; {report['plain_turnover'].mean():.2f}"],
            ["Break-even cost per dollar traded", f"{number(summary.break_even_bps, '.0f')} bp"],
            ["Capacity", "-" if math.isnan(summary.capacity) else f"${summary.capacity / 1e6:,.1f}M"],
            ["Held names that stopped trading", summary.stopped_positions],
        ],
    )
    show_table(
        ["Baseline", "Net return a year", "Rank IC"],
        [
            [n, interval(gap.net_return, "+.1%"), interval(gap.rank_ic, "+.3f")]
            for n, gap in results.differences().items()
        ],
        "Less each baseline, paired by month",
    )
    show_table(
        ["By", "Group", "Months", "Rank IC", "t", "Vol-neutral IC"],
        [
            [row.by, row.group, row.months, number(row.rank_ic), number(row.t, ".1f"), number(row.neutral_ic)]
            for row in results.ic_breakdown().itertuples()
        ],
        left=(0, 1),
    )
    if (alpha := results.alpha()) is None:
        say("Set evaluation.french to a folder of Ken French's files for alpha against his factors.\n")
    elif alpha.empty:
        say("French's files cover too few of these months for an alpha.\n")
    else:
        terms = [
            [r.term, number(r.value, "+.1%" if r.term == "alpha" else "+.2f"), number(r.t, ".1f")]
            for r in alpha.itertuples()
        ]
        show_table(["Term", "Value", "t"], terms, "Net returns on the Fama-French five factors and momentum")
    show_verdict(results)
