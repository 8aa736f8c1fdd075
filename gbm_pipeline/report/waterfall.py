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
    starts, sizes = [*starts, 0], [*sizes, score]
    bars = {
        "type": "bar",
        "orientation": "h",
        "base": plots.values(starts),
        "x": plots.values(sizes),
        "hoverinfo": "skip",
        "marker": {"color": [*(plots.BLUE if size > 0 else plots.RUST for size in sizes[:-1]), plots.INK]},
    }
    # Always right of the bar, where the margin has room. A bar's own text would run into the names on its left.
    numbers = {
        "type": "scatter",
        "mode": "text",
        "x": plots.values([start + max(size, 0) for start, size in zip(starts, sizes, strict=True)]),
        "text": [f" {size:+z.4f}" for size in sizes],
        "textposition": "middle right",
        "cliponaxis": False,
        "hoverinfo": "skip",
    }
    names = [*(name for name, _ in steps), "score"]
    layout = {"height": 90 + plots.rows_height(names, 34), "showlegend": False, "margin": {"r": 60}}
    x = plots.axis("Part of the score", ",.3~r", nticks=4, hoverformat="+.4f")
    figure = plots.figure([bars, numbers], x, plots.rows_axis(names), **layout)
    reading = (
        f"From a base of {base_value:z.4f} to a score of {score:z.4f}: blue steps raise it and orange ones lower it."
    )
    return Chart("waterfall", title, reading, figure)
