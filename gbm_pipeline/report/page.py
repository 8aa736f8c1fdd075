"""report.html: one file, with plotly.js inside it, that makes no request."""

import re
from importlib.resources import files
from pathlib import Path

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block
from gbm_pipeline.report.controls import control_data
from gbm_pipeline.report.printed import sheets
from gbm_pipeline.report.tabs import GROUPS, TABS
from gbm_pipeline.results import Results

TEMPLATES = Environment(
    loader=PackageLoader("gbm_pipeline.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.policies["json.dumps_function"] = lambda value, **_: msgspec.json.encode(value).decode()
TEMPLATES.filters["kind"] = lambda block: type(block).__name__.lower()


def _prose(text: str) -> str:
    """Messages put commands between backticks, which only a terminal should show."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text)))) if "`" in text else text


TEMPLATES.filters["prose"] = _prose


SCRIPTS = ("text", "charts", "statistics", "followers", "controls", "picker", "printing", "tabs")
"""In scripts/. They share one scope, and the last starts the page."""


def render_report(results: Results) -> str:
    blocks = {tab.name: tab.blocks(results) for tab in TABS}
    scripts = [files("gbm_pipeline.report") / "scripts" / f"{name}.js" for name in SCRIPTS]
    return TEMPLATES.get_template("report.html").render(
        subject=subject(results, results.model()),
        synthetic=results.synthetic,
        book=_book(results),
        groups={group: [tab for tab in TABS if tab.group == group] for group in GROUPS},
        tabs=blocks,
        sheets=sheets(blocks),
        run=control_data(results),
        scripts="\n".join(script.read_text(encoding="utf-8") for script in scripts),
        look={"template": plots.TEMPLATE, "config": plots.CONFIG},
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
    )


def render_block(block: Block) -> str:
    """One block as HTML, to be styled by blocks.css."""
    return TEMPLATES.get_template("block.html").render(block=block)


def subject(results: Results, model: str) -> str:
    """What the results are of, in a line."""
    scored = results.scored_months
    return f"{model}, {_book(results)} · scores for {scored[0]} to {scored[-1]}"


def _book(results: Results) -> str:
    return f"{results.settings.portfolio.side.replace('_', '-')}, on {Path(results.settings.source).name}"
