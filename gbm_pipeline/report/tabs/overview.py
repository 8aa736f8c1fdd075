"""The first screen: does it work, after costs, against the baselines, and how sure are we?"""

from gbm_pipeline.portfolio.statistics import Estimate
from gbm_pipeline.portfolio.summary import UNIVERSE
from gbm_pipeline.portfolio.verdict import FEWEST_MONTHS
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Card, Cards, Chart, Notice, interval, number
from gbm_pipeline.results import Results

BASELINE_COLOURS = (plots.ORANGE, plots.GREEN, plots.PINK, plots.GREY)


def overview(results: Results, model: str) -> list[Block]:
    verdict = verdict_notice(results, model)
    return [verdict, limits(results), headline_figures(results, model), _net_growth(results, model)]


def verdict_notice(results: Results, model: str) -> Notice:
    verdict = results.verdict(model)
    tone = "good" if verdict.skill and verdict.profitable else "mixed" if verdict.skill or verdict.profitable else "bad"
    tone = tone if results.summary(model).months >= FEWEST_MONTHS or results.faults(model) else "plain"
    headline = f"{verdict.headline[0].upper()}{verdict.headline[1:]}."
    return Notice(headline, verdict.reasons, tone, f"Verdict on {model}", name="verdict")


def limits(results: Results) -> Notice:
    found = results.limits()
    lines = found or ["No gap in the data was found. A backtest is still no promise."]
    return Notice("", lines, "caution" if found else "plain", "What limits the data", name="limits")


def estimate_card(label: str, estimate: Estimate, spec: str) -> Card:
    return Card(label, number(estimate.value, spec), f"95%: {interval(estimate, spec)}")


def headline_figures(results: Results, model: str) -> Cards:
    summary = results.summary(model)
    gaps = {name: gap.net_return for name, gap in results.differences(model).items() if name != UNIVERSE}
    toughest = sorted(gaps, key=lambda name: gaps[name].value)[:1]
    return Cards(
        [
            estimate_card("Net return a year", summary.net.mean_return, "+.1%"),
            estimate_card("Net Sharpe ratio", summary.net.sharpe, ".2f"),
            estimate_card("Rank IC", summary.signal.rank_ic, ".3f"),
            *(estimate_card(f"Lead over {name}", gaps[name], "+.1%") for name in toughest),
            Card("Worst drawdown", number(summary.net.max_drawdown, ".1%"), "peak to trough, net"),
            luck(results, model),
        ],
        name="headline",
    )


def luck(results: Results, model: str) -> Card:
    summary = results.summary(model)
    tried = f"after {summary.trials} configuration{'s' * (summary.trials != 1)}"
    can_tell = not (results.faults(model) or results.universe.flaw)
    chance = (number(summary.deflated_sharpe, ".0%"), tried) if can_tell else (number(None), "this data cannot tell")
    return Card("Chance it beats luck", *chance)


def _net_growth(results: Results, model: str) -> Chart:
    report = results.monthly(model).set_index("month")
    traces = [plots.line(model, plots.growth_of(report["net_return"]), plots.BLUE, 3)]
    for (name, rows), colour in zip(results.baselines().items(), BASELINE_COLOURS, strict=False):
        if name != model:
            traces.append(plots.line(name, plots.growth_of(rows.set_index("month")["net_return"]), colour, 1.3))
    traces.append(plots.line("universe", plots.growth_of(report["universe_return"]), plots.INK, 1, dash="dot"))
    return Chart(
        "net_growth",
        "Growth after costs",
        "The model should end above the baselines, which pay the same costs; the universe is all names, at no cost.",
        plots.growth(traces),
        wide=True,
    )
