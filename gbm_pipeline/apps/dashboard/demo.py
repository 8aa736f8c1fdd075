"""Other synthetic markets, built from the sidebar in a temporary folder so that the data directory stays as it is.

A build has a thread of its own, since Streamlit abandons a page's script at the next click.
"""

from concurrent.futures import Future
from contextlib import suppress
from tempfile import TemporaryDirectory
from threading import Lock, Thread
from typing import NamedTuple

import streamlit as st

from gbm_pipeline.apps.dashboard.drawing import show_block
from gbm_pipeline.apps.dashboard.widgets import drop_from_address
from gbm_pipeline.apps.latest import Served
from gbm_pipeline.assets.run import run
from gbm_pipeline.config import Settings
from gbm_pipeline.config.data import Demo
from gbm_pipeline.config.loading import changed
from gbm_pipeline.errors import GbmError
from gbm_pipeline.models.catalogue import MODELS
from gbm_pipeline.report.blocks import Notice

FIELDS = {"Seed": (0, 10**9, 1), "Months of history": (27, 360, 12), "Stocks": (10, 2000, 50)}
"""The least, the most and the step. The most is what a browser can wait for; `gbm run` takes larger markets."""
MARKET = "market"
"""What the page's address calls the chosen one."""
BUILDS_KEPT, SECONDS_BETWEEN_LOOKS = 8, 1
ONE_AT_A_TIME = Lock()


class Order(NamedTuple):
    seed: int
    months: int
    stocks: int
    model: str


def in_words(market: Demo | Order) -> str:
    return f"seed {market.seed}, {market.stocks:,} stocks, {market.months} months"


def chosen_demo(stored: Served) -> Served:
    """The market that the address names, once it is built; until then, or if it names none, the stored one."""
    order = _ordered()
    _show_form(stored, order)
    if order is None:
        return stored
    build = _started(order, stored.settings.model_dump_json(), stored.settings)
    if not build.done():
        lines = [f"Building the market of {in_words(order)}. Until it is ready, this page shows the stored results."]
        show_block(Notice("", lines, "caution"))
        _rerun_when_done(build)
        return stored
    try:
        return build.result()
    except GbmError as error:
        _started.clear(order, stored.settings.model_dump_json(), stored.settings)
        drop_from_address(MARKET)
        show_block(Notice("", [f"{error}. This page shows the stored results."], "caution", "Not built"))
        return stored


def _ordered() -> Order | None:
    with suppress(ValueError):
        *texts, model = st.query_params.get(MARKET, "").split("-", len(FIELDS))
        numbers = list(map(int, texts))
        is_within = [low <= number <= high for number, (low, high, _) in zip(numbers, FIELDS.values(), strict=True)]
        if all(is_within) and model in MODELS:
            return Order(numbers[0], numbers[1], numbers[2], model)
    drop_from_address(MARKET)
    return None


def _show_form(stored: Served, order: Order | None) -> None:
    """Its widgets are new for each order, so that it describes the market on the page."""
    demo, models = stored.settings.demo, list(MODELS)
    shown = order or Order(demo.seed, demo.months, demo.stocks, stored.model())
    keys = [f"{name} of {order}" for name in Order._fields]

    def place_order() -> None:
        # A second press can come from the form as it was before the first, whose values are gone.
        if all(key in st.session_state for key in keys):
            st.query_params[MARKET] = "-".join(str(st.session_state[key]) for key in keys)

    with st.sidebar.expander("Another synthetic market"):
        with st.form("demo", border=False):
            for at, (label, (low, high, step)) in enumerate(FIELDS.items()):
                st.number_input(label, low, high, min(max(int(shown[at]), low), high), step, key=keys[at])
            st.selectbox(
                "Model to fit", models, models.index(shown.model) if shown.model in models else 0, key=keys[-1]
            )
            st.form_submit_button("Build", on_click=place_order)
        if order:
            st.button("Back to the stored results", on_click=lambda: drop_from_address(MARKET))


@st.fragment(run_every=SECONDS_BETWEEN_LOOKS)
def _rerun_when_done(build: Future[Served]) -> None:
    if build.done():
        st.rerun()


@st.cache_resource(show_spinner=False)
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="gbm-demo-", ignore_cleanup_errors=True)


@st.cache_resource(show_spinner=False, max_entries=BUILDS_KEPT)
def _started(order: Order, settings_key: str, _stored: Settings) -> Future[Served]:
    """One build for each order, however often and from however many pages it is asked for."""
    build, market = Future[Served](), {"seed": order.seed, "months": order.months, "stocks": order.stocks}
    changes = {"data_dir": _scratch().name, "demo": market, "models": [order.model]}
    whole_history = {"start": None, "end": None, "portfolio": {"inception": None}}

    def work() -> None:
        try:
            with ONE_AT_A_TIME:
                build.set_result(Served(run(changed(_stored, changes | whole_history), activate=False).snapshot))
        except Exception as error:
            build.set_exception(error)

    # Unlike an executor's thread, this one does not keep the server from stopping.
    Thread(target=work, daemon=True).start()
    return build
