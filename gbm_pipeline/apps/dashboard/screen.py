"""The dashboard's layout. One scenario gives the heading and every figure, and only the open tab is worked out."""

from pathlib import Path
from threading import Thread

import streamlit as st

from gbm_pipeline.apps.dashboard.controls import Choice, sidebar_controls
from gbm_pipeline.apps.dashboard.demo import chosen_demo, in_words
from gbm_pipeline.apps.dashboard.drawing import show_blocks, show_heading, show_problem, use_styles
from gbm_pipeline.apps.dashboard.scope import about_scenario
from gbm_pipeline.apps.dashboard.widgets import in_address
from gbm_pipeline.apps.latest import Latest, Served
from gbm_pipeline.errors import GbmError, NotFoundError
from gbm_pipeline.report.blocks import Block
from gbm_pipeline.report.page import subject
from gbm_pipeline.report.tabs import GROUPS, HOLDS, SIGNAL, TABS, Tab
from gbm_pipeline.report.tabs.forecasts import leaderboard
from gbm_pipeline.report.tabs.stock import stock
from gbm_pipeline.results import Results, stocks
from gbm_pipeline.results.forecasts import LABELS
from gbm_pipeline.results.scenario import Scenario

STOCK, FORECASTS, TRACK, MONITORS = "Stock", "Forecasts", "Track record", "Monitors"
SHARED_TABS = {tab.title: tab for tab in TABS}
GROUP_OF = {tab.title: tab.group for tab in TABS} | {STOCK: HOLDS, FORECASTS: SIGNAL}
TITLES = sorted(GROUP_OF, key=lambda title: GROUPS.index(GROUP_OF[title]))


@st.cache_resource(show_spinner=False)
def _latest(root: Path) -> Latest:
    return Latest(root)


def show_dashboard(root: Path) -> None:
    st.set_page_config("Stock ranking", layout="wide")
    use_styles([GROUP_OF[title] for title in TITLES])
    # What comes and goes has a container, so that the tabs keep their place and the browser does not draw them anew.
    heading, notices = st.container(), st.container()
    try:
        results = _latest(root).results()
        if results.settings.source == "demo":
            with notices:
                results = chosen_demo(results)
        choice = sidebar_controls(results)
        scenario = results.cached(_scenario, choice)
    except GbmError as error:
        show_problem(error)
        return
    tabs = dict(zip(TITLES, st.tabs(TITLES, **in_address("tab", TITLES[0])), strict=True))
    title = next(title for title in TITLES if tabs[title].open)
    with heading:
        model = results.model() if title in (TRACK, MONITORS) else choice.model
        _show_subject(results if title == TRACK else scenario, model)
    # Streamlit takes a control that is not drawn out of the address, so these are drawn whichever tab is open.
    with tabs[STOCK]:
        ticker = _chosen_ticker(results, choice)
    with tabs[FORECASTS]:
        shared = in_address("target", "revenue")
        target = st.segmented_control(
            "Forecast of", list(LABELS), default="revenue", format_func=LABELS.__getitem__, **shared
        )
    with tabs[title]:
        show_blocks(about_scenario(scenario, choice, title))
        try:
            if title == STOCK:
                show_blocks(results.cached(_stock, choice, ticker))
            elif title == FORECASTS:
                show_blocks(results.cached(_leaderboard, choice, target or "revenue"))
            else:
                show_blocks(results.cached(_blocks, choice, SHARED_TABS[title]))
        except GbmError as error:
            show_problem(error)
    results.cached(_prepare_controls)


def _show_subject(results: Results, model: str) -> None:
    market = f" · {in_words(results.settings.demo)}" if results.settings.source == "demo" else ""
    show_heading(subject(results, model) + market, results.synthetic)


def _prepare_controls(results: Served) -> None:
    """While the first page is being read, so that the first move of a control is as quick as the rest."""
    Thread(target=results.books.prepare, daemon=True).start()


def _scenario(results: Served, choice: Choice) -> Scenario:
    return Scenario(results.books, choice.first, choice.last, dict(choice.portfolio), dict(choice.costs))


def _blocks(results: Served, choice: Choice, tab: Tab) -> list[Block]:
    return tab.blocks(results.cached(_scenario, choice), choice.model)


def _leaderboard(results: Served, choice: Choice, target: str) -> list[Block]:
    return leaderboard(results.cached(_scenario, choice), target)


def _chosen_ticker(results: Served, choice: Choice) -> str | None:
    """Every name of the run is offered, so that a choice outlasts a change of months or model."""
    tickers, placeholder = results.cached(stocks.scored_tickers), "The last month's highest score"
    return st.selectbox("Ticker", tickers, None, placeholder=placeholder, width=320, **in_address("ticker", None))


def _stock(results: Served, choice: Choice, ticker: str | None) -> list[Block]:
    scenario, scores = results.cached(_scenario, choice), results.cached(stocks.ranked_scores, choice.model)
    first, last = scenario.scored_months[0], scenario.scored_months[-1]
    scores = scores[scores["month"].between(first, last)]
    name = ticker and results.snapshot.source.name_of(ticker)
    rows = scores[scores["ticker"] == name] if name else scores
    if rows.empty:
        raise NotFoundError(f"{choice.model} has no score{f' for {ticker}' * bool(ticker)} from {first} to {last}")
    best = rows["ticker"].iloc[rows["month"].argmax()]
    return stock(scenario, choice.model, rows[rows["ticker"] == best])
