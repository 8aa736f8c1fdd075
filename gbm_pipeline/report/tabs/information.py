"""Rank IC: through time, by group, and as the scores age."""

import calendar
from collections.abc import Mapping

import pandas as pd

from gbm_pipeline.portfolio.statistics import Estimate
from gbm_pipeline.portfolio.summary import signal_quality
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Card, Cards, Chart, Notice, Table, number, table_of, with_interval
from gbm_pipeline.report.tabs.overview import estimate_card
from gbm_pipeline.results import Results

GROUPINGS = {
    "sector": "Skill inside each sector is stock picking, not a bet on sectors.",
    "year": "Similar ICs mean the skill does not rest on one period.",
    "regime": "A regime is high when its series stood above its own median so far, as known when scoring.",
    "size": "Skill found only among the small names is the hardest to trade.",
}


def information(results: Results, model: str) -> list[Block]:
    signal, report = results.summary(model).signal, results.monthly(model).set_index("month")
    breakdown = results.ic_breakdown(model)
    groups = {by: breakdown[breakdown["by"] == by] for by in GROUPINGS}
    lacking = [
        f"IC by {by}: the data has no such groups with enough names and months." for by in groups if groups[by].empty
    ]
    every_model = {name: results.monthly(name) for name in results.judged_models}
    cards = [
        estimate_card("Rank IC", signal.rank_ic, ".3f"),
        estimate_card("Volatility-neutral IC", signal.neutral_ic, ".3f"),
        Card("t-statistic", number(signal.rank_ic.t, ".1f"), "Newey-West; 2 or more counts"),
        Card("ICIR", number(signal.icir, ".2f"), "mean over standard deviation"),
        Card("Hit rate", number(signal.hit_rate, ".0%"), "months with a positive IC"),
    ]
    return [
        Cards(cards),
        _heat_map(report["rank_ic"]),
        rolling(report),
        *(by_group(by, rows) for by, rows in groups.items() if len(rows)),
        *([signals("Every model's IC", every_model)] if len(every_model) > 1 else []),
        *([Notice("", lacking, label="Not shown", wide=True)] if lacking else []),
    ]


def _heat_map(ic: pd.Series) -> Chart:
    grid = ic.groupby([ic.index.year, ic.index.month]).first().unstack().reindex(columns=range(1, 13))
    colours = {"colorscale": plots.DIVERGING, "zmid": 0, "xgap": 1}
    numbers = {
        "text": [["" if pd.isna(ic) else f"{ic:z.2f}".replace("0.", ".") for ic in row] for row in grid.to_numpy()]
    }
    x = plots.categories(calendar.month_abbr[1:])
    return Chart(
        "ic_heat_map",
        "Rank IC by year and month",
        "The rank correlation of last month's scores with this month's returns: blue is right and orange wrong.",
        plots.heat_map(grid, x, "Rank IC", ".3f", texttemplate="%{text}", **colours, **numbers),
    )


def rolling(report: pd.DataFrame) -> Chart:
    means = report[["rank_ic", "neutral_ic"]].rolling(12).mean()
    traces = [
        plots.columns("month", report["rank_ic"], plots.PALE),
        plots.line("12-month mean", means["rank_ic"], plots.BLUE),
        plots.line("volatility-neutral", means["neutral_ic"], plots.ORANGE),
    ]
    return Chart(
        "ic_rolling",
        "Rank IC through time",
        "Where the volatility-neutral mean lies well below the plain one, the scores mostly favour calm stocks.",
        plots.over_time(traces, plots.axis("Rank IC", ".2f", hoverformat=".3f"), height=380),
    )


def by_group(by: str, rows: pd.DataFrame) -> Chart:
    bars = rows.set_index("group")[["rank_ic", "neutral_ic"]].set_axis(["rank IC", "volatility-neutral"], axis=1)
    notes = [f"{row.group}: {row.months} months, t = {number(row.t, '.1f')}" for row in rows.itertuples()]
    figure = plots.ranking(bars, plots.axis("Mean monthly IC", ".3~f"), notes)
    shown = {"months": ("Months", ","), "rank_ic": ("Rank IC", ".3f"), "t": ("t", ".1f")}
    title, reading = f"Rank IC by {by}", GROUPINGS[by]
    table = table_of(title, reading, rows, group=by.capitalize(), **shown, neutral_ic=("Vol-neutral IC", ".3f"))
    return Chart(f"ic_by_{by}", title, reading, figure, table=table)


def signals(title: str, monthly_ics: Mapping[str, pd.DataFrame]) -> Table:
    """A row per model, from its monthly `rank_ic` and `neutral_ic`."""
    rows = []
    for model, ics in monthly_ics.items():
        signal = signal_quality(ics)
        figures = number(signal.rank_ic.t, ".1f"), number(signal.icir, ".2f"), number(signal.hit_rate, ".0%")
        months = str(ics["rank_ic"].count())
        rows.append([model, months, with_interval(signal.rank_ic), *figures, number(signal.neutral_ic.value)])
    header = ["Model", "Months", "Rank IC (95% interval)", "t", "ICIR", "Hit rate", "Vol-neutral IC"]
    reading = "Rank IC is the rank correlation of the scores with the next month's returns; a t of 2 or more counts."
    return Table(title, reading, header, rows, wide=True)


def decay(results: Results, model: str) -> list[Block]:
    decays = {name: _estimates(results.decay(name)) for name in results.settings.models}
    return [
        Chart(
            "decay",
            "How fast the scores go stale",
            "Each bar is the IC against one later month's return: the slower the fall, the less the book must trade.",
            plots.estimate_bars(decays[model], "Months after the score", plots.axis("Rank IC", ".3f")),
            wide=True,
        ),
        Table(
            "Decay of every model",
            "Mean rank IC against one later month's return, with its t-statistic. Month 1 comes right after the score.",
            ["Model", *(f"Month {ahead}" for ahead in decays[model])],
            [
                [name, *(f"{number(ic.value)} (t {number(ic.t, '.1f')})" for ic in ics.values())]
                for name, ics in decays.items()
            ],
            wide=True,
        ),
    ]


def _estimates(decay: pd.DataFrame) -> dict[int, Estimate]:
    return {row.months_ahead: Estimate(row.rank_ic, row.low, row.high, row.t) for row in decay.itertuples()}
