"""From the base value to one score, a contribution at a time."""

from collections.abc import Sequence
from itertools import accumulate

from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Chart

FEATURES_SHOWN = 8


def waterfall(title: str, base_value: float, features: Sequence[str], contributions: Sequence[float]) -> Chart:
    steps = sorted(zip(features, contributions, strict=True), key=lambda step: -abs(step[1]))
    steps, rest = steps[:FEATURES_SHOWN], steps[FEATURES_SHOWN:]
    if rest:
        steps.append((f"{len(rest)} more", sum(size for _, size in rest)))
    sizes = [size for _, size in steps]
    *starts, score = accumulate(sizes, initial=base_value)
    bars = {
        "type": "bar",
        "orientation": "h",
        "base": plots.values([*starts, 0]),
        "x": plots.values([*sizes, score]),
        "text": [f"{size:+.3g}" for size in (*sizes, score)],
        "textposition": "none",
        "hoverinfo": "text",
        "marker": {"color": [*(plots.BLUE if size > 0 else plots.RUST for size in sizes), plots.INK]},
    }
    names = plots.rows_axis([*(name for name, _ in steps), "score"])
    figure = plots.figure([bars], plots.axis("Score", ".3~g", nticks=4), names, height=90 + 34 * len(bars["x"]))
    reading = (
        f"From a base of {base_value:z.4f} to a score of {score:z.4f}: blue steps raise it and orange ones lower it."
    )
    return Chart("waterfall", title, reading, figure)
