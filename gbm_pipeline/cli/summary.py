"""What commands say before and after their figures."""

from gbm_pipeline.cli.output import say, say_wrapped, show_blocks
from gbm_pipeline.portfolio.verdict import voided
from gbm_pipeline.report.blocks import Notice
from gbm_pipeline.report.tabs.comparison import standings
from gbm_pipeline.results import Results


def show_limits(results: Results) -> None:
    show_blocks([Notice("", results.limits(), "caution")])
    if faults := results.faults():
        say(f"These results are {voided(faults).headline}.\n", "bold red")


def show_summary(results: Results) -> None:
    show_limits(results)
    if results.model() not in results.judged_models:
        say(f"Scores are ready for {results.scored_months[-1]}, but cannot be judged: {results.why_no_returns}.")
        return
    show_blocks([standings(results)])
    show_verdict(results)


def show_verdict(results: Results) -> None:
    verdict = results.verdict()
    for reason in verdict.reasons:
        say_wrapped(reason)
    say_wrapped(f"Verdict on {results.model()}: {verdict.headline}.", "bold")
