"""The monitors: what needs a look now, and when each has fired before."""

import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.monitoring.readings import MONITORS
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Chart, Notice, Table
from gbm_pipeline.report.readings import readings_table
from gbm_pipeline.results import Results
from gbm_pipeline.results.attention import newest_readings

CHARTED = {
    "ic": ("Rank IC over 12 months", "Below the dotted line, the scores rank worse than their earlier record allows."),
    "risk": ("Realised over predicted risk", "It should stay near 1. Above the dotted line, risk is underrated."),
}


def monitors(results: Results, model: str) -> list[Block]:
    month, readings = newest_readings(results.snapshot, results.scored_months[-1])
    if not month:
        return [Notice("Nothing to show yet.", ["`gbm run` makes the monitors."], label="Monitors")]
    history = results.table("monitors", None, results.scored_months[0], month)
    alarms = [reading.alarm for reading in readings.values() if reading.alarm]
    title = f"{len(alarms) or 'No'} alarm{'s' * (len(alarms) > 1)} in {month}."
    scope = "Monitors follow the run's headline model and its book, each month from what was known then."
    return [
        Notice(title, [*alarms, scope], "bad" if alarms else "good", "Monitors", wide=True),
        readings_table(month, readings),
        *(_chart(name, rows) for name in CHARTED if len(rows := history[history["monitor"] == name])),
        *_past_alarms(history),
    ]


def _chart(name: str, rows: pd.DataFrame) -> Chart:
    rows = rows.set_index("month")
    traces = [
        plots.line("value", rows["value"], plots.BLUE),
        plots.line("threshold", rows["threshold"], plots.RUST, 1.5, dash="dot"),
    ]
    return Chart(f"{name}_monitor", *CHARTED[name], plots.over_time(traces, plots.axis("", MONITORS[name].spec)))


def _past_alarms(history: pd.DataFrame) -> list[Block]:
    fired = history[history["fired"]]
    rows = [
        [str(name), months.describe(list(map(months.of, its["month"]))), its["message"].iloc[-1]]
        for name, its in fired.groupby("monitor", sort=False)
    ]
    reading = f"At least one fired in {fired['month'].nunique()} of {history['month'].nunique()} months."
    return [Table("Every alarm so far", reading, ["Monitor", "Months", "The latest"], rows, (0, 1, 2), True)] * bool(
        rows
    )
