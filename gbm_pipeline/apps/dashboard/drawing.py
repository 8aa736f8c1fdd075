"""Blocks in Streamlit. Text goes through the report's escaping templates and never through Markdown."""

from collections.abc import Sequence

import streamlit as st
from plotly import graph_objects

from gbm_pipeline.apps.dashboard.picker import chosen_pick
from gbm_pipeline.errors import GbmError
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Chart, Notice, Picks
from gbm_pipeline.report.page import TEMPLATES, render_block


def use_styles(groups: Sequence[str]) -> None:
    """`groups` has each tab's group, whose name stands above its first tab."""
    starts = {group: groups.index(group) + 1 for group in groups}
    st.html(TEMPLATES.get_template("dashboard.html").render(starts=starts))


def show_heading(subject: str, synthetic: bool) -> None:
    st.html(TEMPLATES.get_template("heading.html").render(subject=subject, synthetic=synthetic))


def show_problem(error: GbmError) -> None:
    show_block(Notice("", [f"{error}."], "caution", "Nothing to show"))


def show_blocks(blocks: list[Block]) -> None:
    """Two abreast, but for those that are wide or have no neighbour."""
    rows: list[list[Block]] = []
    for block in blocks:
        if rows and len(rows[-1]) == 1 and not (block.wide or rows[-1][0].wide):
            rows[-1].append(block)
        else:
            rows.append([block])
    for row in rows:
        widths = [3, 2] if len(row) == 2 and all(isinstance(block, Notice) for block in row) else len(row)
        for column, block in zip(st.columns(widths), row, strict=True):
            with column:
                show_block(block)


def show_block(block: Block) -> None:
    if isinstance(block, Chart):
        with st.container(border=True, gap=None):
            _show_caption(block)
            # Streamlit validates plain data, which takes longer than all the rest; the tests validate it instead.
            figure = graph_objects.Figure(plots.styled(block.figure), _validate=False)
            st.plotly_chart(figure, theme=None, config=plots.CONFIG)
    elif isinstance(block, Picks):
        _show_picks(block)
    else:
        st.html(render_block(block))


def _show_caption(block: Chart | Picks) -> None:
    st.html(TEMPLATES.get_template("caption.html").render(block=block))


def _show_picks(block: Picks) -> None:
    left, right = st.columns([3, 2])
    with left:
        _show_caption(block)
        pick = chosen_pick(block)
    if pick:
        with right:
            show_block(pick.waterfall)
