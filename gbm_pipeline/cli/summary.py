"""The end of a run, for the terminal."""

from gbm_pipeline.cli.output import number, say, show_table
from gbm_pipeline.portfolio.summary import Summary, summarise
from gbm_pipeline.portfolio.verdict import voided
from gbm_pipeline.results import Results

HEADER = ["Model", "Rank IC", "t", "Vol-neutral IC", "Gross Sharpe", "Net Sharpe", "Net a year", "Drawdown", "Turnover"]


def show_limits(results: Results) -> None:
    for limit in results.limits():
        say(limit, "yellow")
    if faults := results.faults():
        say(f"These results are {voided(faults).headline}.", "bold red")
    say()


def _row(name: str, summary: Summary) -> list[str]:
    signal, net = summary.signal, summary.net
    return [
        name,
        number(signal.rank_ic.value),
        number(signal.rank_ic.t, ".1f"),
        number(signal.neutral_ic.value),
        number(summary.gross.sharpe.value, ".2f"),
        number(net.sharpe.value, ".2f"),
        number(net.mean_return.value, "+.1%"),
        number(net.max_drawdown, ".0%"),
        number(summary.turnover, ".2f"),
    ]


def show_summary(results: Results) -> None:
    scored = results.scored_months
    show_limits(results)
    if not results.snapshot.files("portfolio_report", last=results.last_judged):
        say(f"Scores are ready for {scored[-1]}, but cannot be judged: {results.why_no_returns}.")
        return
    models, report = results.settings.models, results.monthly()
    baselines = {name: rows for name, rows in results.baselines().items() if name not in models}
    show_table(
        HEADER,
        [
            *(_row(model, results.summary(model)) for model in models),
            *(_row(f"({name})", summarise(rows, results.settings)) for name, rows in baselines.items()),
        ],
        f"Out of sample, {report['month'].min():%Y-%m} to {report['month'].max():%Y-%m}; baselines in brackets",
    )
    show_verdict(results)


def show_verdict(results: Results) -> None:
    verdict = results.verdict()
    for reason in verdict.reasons:
        say(reason)
    say(f"Verdict on {results.model()}: {verdict.headline}.", "bold")
