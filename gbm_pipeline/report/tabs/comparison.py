"""The run's models beside each other and the baselines."""

from gbm_pipeline.portfolio.summary import UNIVERSE, Summary, difference, summarise
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Chart, Table, number, with_interval
from gbm_pipeline.results import Results

HEADER = ["Model", "Rank IC", "t", "Vol-neutral IC", "Gross Sharpe", "Net Sharpe", "Net a year", "Drawdown", "Turnover"]


def comparison(results: Results, model: str) -> list[Block]:
    models = [model, *(name for name in results.settings.models if name != model)]
    summaries = {name: results.summary(name) for name in models}
    for name, rows in results.baselines().items():
        if name not in models:
            summaries[f"{name} (baseline)"] = summarise(rows, results.settings)
    gaps = {name: difference(results.monthly(model), results.monthly(name)) for name in models[1:]}
    gaps |= results.differences(model)
    gaps["universe, no costs"] = gaps.pop(UNIVERSE)
    paths = [
        plots.line(name, plots.growth_of(results.monthly(name).set_index("month")["net_return"])) for name in models
    ]
    return [
        Table(
            "Models and baselines",
            "All on the same names and months, with the same book and costs. A better IC need not earn more.",
            HEADER,
            [[name, *_cells(summary)] for name, summary in summaries.items()],
            wide=True,
        ),
        Chart("model_growth", "Growth after costs", "Each model's book, from the same dollar.", plots.growth(paths)),
        Chart(
            "model_gaps",
            f"How far {model} is ahead",
            "Paired month by month: a lead is clear only where the 95% interval stays right of zero.",
            plots.estimate_dots(
                {name: gap.net_return for name, gap in gaps.items()}, plots.axis("Lead in net return a year", "+.1~%")
            ),
        ),
        Table(
            f"{model} less each of the others",
            "Differences paired by month, with 95% intervals.",
            ["Against", "Net return a year", "Rank IC", "Vol-neutral IC"],
            [
                [
                    name,
                    with_interval(gap.net_return, "+.1%"),
                    *(with_interval(g, "+.3f") for g in (gap.rank_ic, gap.neutral_ic)),
                ]
                for name, gap in gaps.items()
            ],
            wide=True,
        ),
    ]


def _cells(summary: Summary) -> list[str]:
    signal, net = summary.signal, summary.net
    return [
        *(number(signal.rank_ic.value), number(signal.rank_ic.t, ".1f"), number(signal.neutral_ic.value)),
        *(number(summary.gross.sharpe.value, ".2f"), with_interval(net.sharpe, ".2f")),
        *(number(net.mean_return.value, "+.1%"), number(net.max_drawdown, ".0%"), number(summary.turnover, ".0%")),
    ]
