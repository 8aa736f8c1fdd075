"""Kinds of figure, and the look they share. Plotly reads HTML in labels, so every label passes through `label`."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from gbm_pipeline.portfolio import statistics
from gbm_pipeline.portfolio.statistics import Estimate
from gbm_pipeline.report.blocks import Figure

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, RUST = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"
INK, GREY, PALE, GRID = "#1f2933", "#8592a0", "#c5d3df", "#edf0f3"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RUST, INK, GREY)
DIVERGING = [[0, "#e8823a"], [0.5, "#f7f7f7"], [1, "#3c97cf"]]
SEQUENTIAL = [[0, "#f4f8fb"], [0.5, SKY], [1, "#08406b"]]
LOW_TO_HIGH = [[0, RUST], [0.5, "#cfd4da"], [1, BLUE]]
HEIGHT, ROW_HEIGHT, LINE_HEIGHT = 320, 24, 16
FEW_MONTHS = 5
"""Over so few, plotly would mark the axis in days."""
LONGEST_LINE = 24
"""In characters. A longer label or tooltip is wrapped, so that it fits a phone."""

_AXIS = {
    "gridcolor": GRID,
    "zerolinecolor": GREY,
    "automargin": True,
    "ticks": "",
    # Zooming would capture the swipes that scroll a phone.
    "fixedrange": True,
    "ticklabelstandoff": 4,
    "title": {"font": {"size": 12}, "standoff": 14},
}
TEMPLATE = {
    "layout": {
        "font": {"family": "Inter, system-ui, sans-serif", "size": 12, "color": "#52606d"},
        "colorway": PALETTE,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
        "hoverlabel": {"bgcolor": "white", "bordercolor": PALE, "font": {"color": INK}, "namelength": -1},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}
# Plotly's tool bar has a button that uploads the figure's data.
CONFIG = {"displayModeBar": False, "showSendToCloud": False, "responsive": True}


def styled(figure: Figure) -> Figure:
    return {**figure, "layout": {**figure["layout"], "template": TEMPLATE}}


def label(text: object) -> str:
    return html.escape(str(text), quote=False)


@lru_cache(1024)
def wrapped(text: str) -> str:
    """A label on as many lines as it needs. Taking the breaks out gives the text back."""
    endings = ("$", "(?<= )", "(?<=_)", "")  # From the best place to end a line to the worst.
    one_line = "|".join(f".{{1,{LONGEST_LINE}}}{ending}" for ending in endings)
    return "<br>".join(map(label, re.findall(one_line, text, re.DOTALL)))


def values(numbers: Any) -> list[Any]:
    """Single precision is plenty for a figure, and halves its size."""
    rounded = np.asarray(numbers, np.float32).astype(str).astype(float)
    return np.where(np.isfinite(rounded), rounded, np.array(None)).tolist()


def days(index: Any) -> list[str]:
    return np.datetime_as_string(np.asarray(index, "datetime64[D]")).tolist()


def axis(title: str = "", spec: str = "", **more: Any) -> dict[str, Any]:
    return {"title": {"text": label(title)}, "tickformat": spec, "hoverformat": spec, **more}


def categories(names: Iterable[object], **more: Any) -> dict[str, Any]:
    """An axis for positions 0, 1, 2..., so that names that look alike, or like numbers, stay apart."""
    texts = [wrapped(str(name)) for name in names]
    return {"tickvals": list(range(len(texts))), "ticktext": texts, "showgrid": False, "zeroline": False, **more}


def rows_axis(names: Sequence[object]) -> dict[str, Any]:
    return categories(names, range=[len(names) - 0.5, -0.5])


def rows_height(names: Sequence[object], each: int = ROW_HEIGHT) -> int:
    """Of rows that are `each` pixels high, or higher if a name takes several lines."""
    lines = max((wrapped(str(name)).count("<br>") + 1 for name in names), default=1)
    return len(names) * max(each, LINE_HEIGHT * lines + 2)


def figure(traces: Iterable[dict[str, Any]], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> Figure:
    data = list(traces)
    named = sum(trace.get("showlegend", True) for trace in data)
    return {"data": data, "layout": {"height": HEIGHT, "showlegend": named > 1, "xaxis": x, "yaxis": y, **layout}}


def line(name: object, series: pd.Series, colour: str | None = None, width: float = 2, **style: Any) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines" if series.count() > 1 else "markers",
        "name": label(name),
        "x": days(series.index) if isinstance(series.index, pd.DatetimeIndex) else values(series.index),
        "y": values(series),
        "line": {"width": width, **({"color": colour} if colour else {}), **style},
    }


def columns(name: str, series: pd.Series, colour: str) -> dict[str, Any]:
    return {
        "type": "bar",
        "name": label(name),
        "x": days(series.index),
        "y": values(series),
        "marker": {"color": colour},
    }


def band(name: str, low: pd.Series, high: pd.Series) -> list[dict[str, Any]]:
    return [
        line(f"{name}, low", low, PALE, 0) | {"showlegend": False},
        line(name, high, PALE, 0) | {"fill": "tonexty", "fillcolor": "rgba(86, 180, 233, 0.25)"},
    ]


def over_time(traces: Iterable[dict[str, Any]], y: dict[str, Any], day: str = "%b %Y", **layout: Any) -> Figure:
    x, data = {"type": "date", "hoverformat": day, "showgrid": False}, list(traces)
    if "%d" not in day and all(len(trace["x"]) <= FEW_MONTHS for trace in data):
        x["dtick"] = "M1"
    return figure(data, x, y, hovermode="x unified", **layout)


def growth_of(returns: pd.Series) -> pd.Series:
    """What 1 grows to, from the month before the first return. A month without a return earns nothing."""
    start = pd.DatetimeIndex([returns.index[0] - pd.DateOffset(months=1)])
    return pd.Series([1, *statistics.wealth(returns.fillna(0).to_numpy())], start.append(returns.index))


def growth_axes(title: str = "Growth of 1") -> dict[int, dict[str, Any]]:
    """The axis to use once the highest point is more than so many times the lowest."""
    log_scale = axis(f"{title} (log scale)", ",.3~r", type="log", hoverformat=",.2f")
    return {0: axis(title, ",.2f"), 5: log_scale | {"dtick": "D2"}, 1000: log_scale | {"dtick": 1}}


def growth(traces: Sequence[dict[str, Any]], title: str = "Growth of 1", **layout: Any) -> Figure:
    levels = [level for trace in traces for level in trace["y"] if level is not None] or [1]
    spread = max(levels) / min(levels) if min(levels) > 0 else 1
    return over_time(traces, [y for least, y in growth_axes(title).items() if spread > least][-1], **layout)


def _whiskers(estimates: Sequence[Estimate]) -> dict[str, Any]:
    above, below = values([e.high - e.value for e in estimates]), values([e.value - e.low for e in estimates])
    return {"array": above, "arrayminus": below, "color": INK, "thickness": 1, "width": 3}


def estimate_bars(estimates: Mapping[Any, Estimate], x_title: str, y: dict[str, Any]) -> Figure:
    heights = [estimate.value for estimate in estimates.values()]
    bars = {
        "type": "bar",
        "y": values(heights),
        "error_y": _whiskers(list(estimates.values())),
        "marker": {"color": [BLUE if height >= 0 else RUST for height in heights]},
        "hoverinfo": "y",
    }
    return figure([bars], categories(estimates, title={"text": x_title}), y, bargap=0.35)


def estimate_dots(estimates: Mapping[str, Estimate], x: dict[str, Any]) -> Figure:
    dots = {
        "type": "scatter",
        "mode": "markers",
        "x": values([estimate.value for estimate in estimates.values()]),
        "y": list(range(len(estimates))),
        "error_x": _whiskers(list(estimates.values())),
        "marker": {"color": BLUE, "size": 10},
        "hoverinfo": "x",
    }
    names = list(estimates)
    return figure([dots], x | {"rangemode": "tozero"}, rows_axis(names), height=70 + rows_height(names, 36))


def ranking(frame: pd.DataFrame, x: dict[str, Any], notes: Iterable[str] | None = None) -> Figure:
    """A horizontal bar for each row, side by side for each column."""
    hints = [wrapped(str(note)) for note in (frame.index if notes is None else notes)]
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": label(name),
            "x": values(frame[name]),
            "hovertext": hints,
            "hoverinfo": "x+text",
        }
        for name in frame
    ]
    names, row_height = list(frame.index), ROW_HEIGHT + 8 * (len(bars) - 1)
    return figure(bars, {"nticks": 4} | x, rows_axis(names), height=90 + rows_height(names, row_height), bargap=0.3)


def heat_map(frame: pd.DataFrame, x: dict[str, Any], title: str, spec: str, /, **trace: Any) -> Figure:
    """Rows of `frame` from the top down. `trace` gives the colour scale, and `x` if the columns are dates."""
    cells = {
        "type": "heatmap",
        "z": values(frame),
        "zhoverformat": spec,
        "ygap": 1,
        "hoverongaps": False,
        "hovertemplate": "%{y}<br>%{x}: %{z}<extra></extra>",
        "colorbar": {
            "orientation": "h",
            "thickness": 8,
            "lenmode": "pixels",
            "len": 200,
            "outlinewidth": 0,
            "nticks": 5,
            "title": {"text": title, "side": "top"},
        },
        **trace,
    }
    return figure([cells], x, rows_axis(list(frame.index)), height=130 + rows_height(list(frame.index)))
