"""report.html: one file, with plotly.js inside it, that makes no request."""

import re
from importlib.resources import files
from pathlib import Path

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block
from gbm_pipeline.report.tabs import TABS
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
# Messages put commands between backticks, which a terminal shows as they are.
TEMPLATES.filters["prose"] = lambda text: Markup(re.sub("`([^`]+)`", r"<code>\1</code>", escape(text)))


def render_report(results: Results) -> str:
    return TEMPLATES.get_template("report.html").render(
        subject=subject(results, results.model()),
        synthetic=results.synthetic,
        tabs=[(tab, tab.blocks(results)) for tab in TABS],
        look={"template": plots.TEMPLATE, "config": plots.CONFIG},
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
    )


def render_block(block: Block) -> str:
    """One block as HTML, to be styled by blocks.css."""
    return TEMPLATES.get_template("block.html").render(block=block)


def subject(results: Results, model: str) -> str:
    """What the results are of, in a line."""
    scored, side = results.scored_months, results.settings.portfolio.side.replace("_", "-")
    return f"{model}, {side}, on {Path(results.settings.source).name} · scores for {scored[0]} to {scored[-1]}"
