"""The dashboard's layout. Only the open tab is worked out."""

from pathlib import Path
from threading import Thread

import streamlit as st

from gbm_pipeline.apps.dashboard.controls import Choice, sidebar_controls
from gbm_pipeline.apps.dashboard.demo import chosen_demo
from gbm_pipeline.apps.dashboard.drawing import show_blocks, show_heading, show_problem, use_styles
from gbm_pipeline.apps.latest import Latest, Served
from gbm_pipeline.errors import GbmError
from gbm_pipeline.report.blocks import Block
from gbm_pipeline.report.page import subject
from gbm_pipeline.report.tabs import TABS, Tab
from gbm_pipeline.report.tabs.forecasts import leaderboard
from gbm_pipeline.report.tabs.stock import stock
from gbm_pipeline.results import stocks
from gbm_pipeline.results.forecasts import LABELS
from gbm_pipeline.results.scenario import Scenario

STOCK, FORECASTS = "Stock", "Forecasts"
TITLES = [*(tab.title for tab in TABS[:3]), STOCK, *(tab.title for tab in TABS[3:-2]), FORECASTS]
TITLES += [tab.title for tab in TABS[-2:]]
TRADING_TABS = ("overview", "equity", "models", "settings")
"""The others do not depend on the portfolio and cost controls, and are not worked out again when those move."""


@st.cache_resource(show_spinner=False)
def _latest(root: Path) -> Latest:
    return Latest(root)


def show_dashboard(root: Path) -> None:
    st.set_page_config("Stock ranking", layout="wide")
    use_styles()
    try:
        results = _latest(root).results()
        if results.settings.source == "demo":
            results = chosen_demo(results)
        choice = sidebar_controls(results)
    except GbmError as error:
        show_problem(error)
        return
    show_heading(subject(results, choice.model), results.synthetic)
    for title, container in zip(TITLES, st.tabs(TITLES, key="tab", on_change="rerun"), strict=True):
        if container.open:
            with container:
                try:
                    _show_tab(title, results, choice)
                except GbmError as error:
                    show_problem(error)
    results.cached(_prepare_controls)


def _prepare_controls(results: Served) -> None:
    """While the first page is being read, so that the first move of a control is as quick as the rest."""
    Thread(target=results.books.prepare, daemon=True).start()


def _show_tab(title: str, results: Served, choice: Choice) -> None:
    if title == STOCK:
        _show_stock(results, choice)
    elif title == FORECASTS:
        target = st.segmented_control("Forecast of", list(LABELS), default="revenue", format_func=LABELS.__getitem__)
        show_blocks(results.cached(leaderboard, target or "revenue"))
    elif (tab := next(tab for tab in TABS if tab.title == title)).name == "audit":
        # An audit is about the whole run, and can arrive without new results.
        show_blocks(tab.blocks(results, choice.model))
    else:
        if tab.name in ("picks", "risk") and (choice.portfolio or choice.costs):
            st.caption("This is the book as it was run. To see it under other settings, run them.")
        show_blocks(results.cached(_blocks, tab, choice if tab.name in TRADING_TABS else choice.dates_only()))


def _scenario(results: Served, choice: Choice) -> Scenario:
    return Scenario(results.books, choice.first, choice.last, dict(choice.portfolio), dict(choice.costs))


def _blocks(results: Served, tab: Tab, choice: Choice) -> list[Block]:
    return tab.blocks(results.cached(_scenario, choice), choice.model)


def _show_stock(results: Served, choice: Choice) -> None:
    scenario = results.cached(_scenario, choice.dates_only())
    scores = results.cached(stocks.ranked_scores, choice.model)
    scores = scores[scores["month"].between(scenario.scored_months[0], scenario.scored_months[-1])]
    tickers = sorted(scores["ticker"].unique(), key=results.snapshot.source.ticker_of)
    best = scores["ticker"].iloc[scores["month"].argmax()]
    ticker = st.selectbox(
        "Ticker", tickers, tickers.index(best), results.snapshot.source.ticker_of, key="ticker", width=320
    )
    show_blocks(stock(scenario, choice.model, stocks.history(scores, ticker)))
