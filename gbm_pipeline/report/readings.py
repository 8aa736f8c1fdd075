"""One month's monitors as a table, for the report and for `gbm status`."""

from collections.abc import Mapping

from gbm_pipeline.common.months import Month
from gbm_pipeline.monitoring.readings import MONITORS, Reading
from gbm_pipeline.report.blocks import MISSING, Table


def readings_table(month: Month, readings: Mapping[str, Reading]) -> Table:
    rows = [
        [name, f"{found.value:{spec}}", f"{found.threshold:{spec}}", "ALARM" if found.alarm else "ok", measures]
        if (found := readings.get(name))
        else [name, MISSING, MISSING, MISSING, measures]
        for name, (measures, spec) in MONITORS.items()
    ]
    reading = "A dash means too little history, no such data, or a hidden hold-out." * (len(readings) < len(MONITORS))
    header = ["Monitor", "Value", "Threshold", "State", "What it measures"]
    return Table(f"Monitors at the close of {month}", reading, header, rows, (0, 3, 4), wide=True)
