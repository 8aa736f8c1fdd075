"""The run's models beside each other and the baselines."""

from collections.abc import Mapping

from gbm_pipeline.portfolio.summary import UNIVERSE, Difference, Summary, difference, summarise
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Chart, Table, number, with_interval
from gbm_pipeline.results import Results

FIGURES = ["Rank IC", "t", "Vol-neutral IC", "Gross Sharpe", "Net Sharpe", "Net a year", "Drawdown", "Turnover"]


def comparison(results: Results, model: str) -> list[Block]:
    models = [model, *(name for name in results.judged_models if name != model)]
    gaps = {name: difference(results.monthly(model), results.monthly(name)) for name in models[1:]}
    gaps |= results.differences(model)
    gaps["universe, no costs"] = gaps.pop(UNIVERSE)
    paths = [
        plots.line(name, plots.growth_of(results.monthly(name).set_index("month")["net_return"])) for name in models
    ]
    return [
        standings(results, sharpe_interval=True),
        Chart("model_growth", "Growth after costs", "Each model's book, from the same start.", plots.growth(paths)),
        Chart(
            "model_gaps",
            f"How far {model} is ahead",
            "Paired month by month: a lead is clear only where the 95% interval stays right of zero.",
            plots.estimate_dots(
                {name: gap.net_return for name, gap in gaps.items()}, plots.axis("Lead in net return a year", "+.1~%")
            ),
        ),
        paired(f"{model} less each of the others", "Against", gaps),
    ]


def standings(results: Results, sharpe_interval: bool = False) -> Table:
    """Without the interval it fits 80 columns."""
    months = results.monthly()["month"]
    summaries = {name: results.summary(name) for name in results.judged_models}
    for name, rows in results.baselines().items():
        if name not in results.settings.models:
            summaries[f"({name})"] = summarise(rows[rows["month"].isin(months)], results.settings)
    counts = [results.monthly(name).set_index("month")["scored_names"] for name in results.judged_models]
    counts += [rows.set_index("month")["scored_names"].reindex(months) for rows in results.baselines().values()]
    rows_are = (
        "All on the same names and months,"
        if all(count.dropna().equals(counts[0].dropna()) for count in counts)
        else "Not all on the same names and months, since a file of scores lacks some, but"
    )
    return Table(
        f"Out of sample, {months.min():%Y-%m} to {months.max():%Y-%m}; baselines in brackets",
        f"{rows_are} with the same book and costs. A better IC need not earn more.",
        ["Model", *FIGURES],
        [[name, *figures(summary, sharpe_interval)] for name, summary in summaries.items()],
        wide=True,
    )


def figures(summary: Summary, sharpe_interval: bool = False) -> list[str]:
    """The cells under `FIGURES`."""
    signal, net = summary.signal, summary.net
    return [
        *(number(signal.rank_ic.value), number(signal.rank_ic.t, ".1f"), number(signal.neutral_ic.value)),
        number(summary.gross.sharpe.value, ".2f"),
        with_interval(net.sharpe, ".2f") if sharpe_interval else number(net.sharpe.value, ".2f"),
        *(number(net.mean_return.value, "+.1%"), number(net.max_drawdown, ".0%"), number(summary.turnover, ".0%")),
    ]


def paired(title: str, heading: str, gaps: Mapping[str, Difference]) -> Table:
    rows = [
        [
            name,
            with_interval(gap.net_return, "+.1%"),
            *(with_interval(g, "+.3f") for g in (gap.rank_ic, gap.neutral_ic)),
        ]
        for name, gap in gaps.items()
    ]
    header = [heading, "Net return a year", "Rank IC", "Vol-neutral IC"]
    return Table(title, "Differences paired by month, with 95% intervals.", header, rows, wide=True)
