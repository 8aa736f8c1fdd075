"""Other synthetic markets, built from the sidebar in a temporary folder so that the data directory stays as it is."""

from tempfile import TemporaryDirectory

import streamlit as st

from gbm_pipeline.apps.dashboard.drawing import show_problem
from gbm_pipeline.apps.latest import Served
from gbm_pipeline.assets.run import run
from gbm_pipeline.config import Settings
from gbm_pipeline.config.loading import changed
from gbm_pipeline.errors import GbmError
from gbm_pipeline.models.catalogue import MODELS

MOST_STOCKS, MOST_MONTHS = 2000, 360
"""What a browser can reasonably wait for. `gbm run` takes larger ones."""
BUILT = "built_demo"


@st.cache_resource(show_spinner=False)
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="gbm-demo-")


def chosen_demo(stored: Served) -> Served:
    """The market last built from this browser tab, or else the stored one."""
    demo, models = stored.settings.demo, list(MODELS)
    with st.sidebar.expander("Another synthetic market"):
        with st.form("demo", border=False):
            market = {
                "seed": st.number_input("Seed", 0, value=demo.seed),
                "months": st.number_input(
                    "Months of history", 27, MOST_MONTHS, min(max(demo.months, 27), MOST_MONTHS), 12
                ),
                "stocks": st.number_input("Stocks", 10, MOST_STOCKS, min(demo.stocks, MOST_STOCKS), 50),
            }
            model = st.selectbox("Model to fit", models, models.index(stored.model()))
            if st.form_submit_button("Build"):
                _build(stored.settings, market, model)
        if BUILT in st.session_state:
            st.button("Back to the stored results", on_click=lambda: st.session_state.pop(BUILT))
    return st.session_state.get(BUILT, stored)


def _build(stored: Settings, market: dict[str, int], model: str) -> None:
    whole_history = {"start": None, "end": None, "portfolio": {"inception": None}}
    try:
        settings = changed(stored, {"data_dir": _scratch().name, "demo": market, "models": [model], **whole_history})
        with st.spinner("Building and fitting", show_time=True):
            st.session_state[BUILT] = Served(run(settings, activate=False).snapshot)
    except GbmError as error:
        show_problem(error)
