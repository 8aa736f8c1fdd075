"""Blocks and progress in a notebook."""

import html
import sys
import time
from collections.abc import Iterable
from typing import Any

from plotly import graph_objects

from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Chart
from gbm_pipeline.report.page import TEMPLATES

SECONDS_BETWEEN_UPDATES = 0.25


def page(blocks: Iterable[Block], subject: str = "", synthetic: bool = False) -> str:
    """HTML without scripts, which every notebook viewer shows. A chart is shown as its table, if it has one."""
    shown = filter(None, (block.table if isinstance(block, Chart) else block for block in blocks))
    return TEMPLATES.get_template("notebook.html").render(blocks=list(shown), subject=subject, synthetic=synthetic)


def figures(blocks: Iterable[Block], synthetic: bool) -> dict[str, graph_objects.Figure]:
    return {
        chart.name: graph_objects.Figure(plots.styled(chart.figure)).update_layout(
            title={"text": plots.label(chart.title + " (synthetic data)" * synthetic), "y": 0.98},
            margin={"t": 80},
            height=chart.figure["layout"]["height"] + 60,
        )
        for chart in blocks
        if isinstance(chart, Chart)
    }


class ProgressLine:
    """A bar that is redrawn in a notebook, with no widget package; elsewhere a line a step on standard error."""

    def __init__(self, is_shown: bool = True) -> None:
        self._is_shown = is_shown
        self._in_notebook = "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
        self._handle: Any = None
        self._step, self._drawn_at = "", 0.0

    def advance(self, label: object, done: int, total: int) -> None:
        # A download's label names each ticker after its first word.
        is_new, self._step = str(label).split()[0] != self._step, str(label).split()[0]
        if is_new or (self._in_notebook and time.monotonic() - self._drawn_at > SECONDS_BETWEEN_UPDATES):
            bar = f'<progress value="{done}" max="{total}"></progress> '
            self.say(f"{label}: {done:,} of {total:,}" if self._in_notebook else f"Working on {self._step}", bar)

    def say(self, text: str, bar: str = "") -> None:
        self._drawn_at = time.monotonic()
        if self._is_shown and not self._in_notebook:
            print(text, file=sys.stderr)
        elif self._is_shown:
            from IPython.display import display

            content = {"text/plain": text, "text/html": bar + html.escape(text)}
            if self._handle:
                self._handle.update(content, raw=True)
            else:
                self._handle = display(content, raw=True, display_id=True)
