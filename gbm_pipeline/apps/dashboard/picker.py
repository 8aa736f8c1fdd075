"""The Picks tab's table, with the waterfall of the row that is searched for or clicked."""

import pandas as pd
import streamlit as st

from gbm_pipeline.apps.dashboard.widgets import drop_from_address, in_address
from gbm_pipeline.common.spreadsheets import as_text
from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.report.blocks import Pick, Picks
from gbm_pipeline.store.files import digest_of

CHOSEN = "pick"
"""What the page's address calls the ticker that was clicked."""
FORMATS = {"Weight": "percent", "Score": "%+.4f"}


def chosen_pick(block: Picks) -> Pick | None:
    """Draws the search, the table and its download. None if the search finds nothing."""
    wanted = st.text_input(
        "Search the picks",
        placeholder="Search the picks",
        label_visibility="collapsed",
        on_change=lambda: drop_from_address(CHOSEN),
        **in_address("search", ""),
    )
    found = matching(block, wanted)
    by_ticker = {pick.cells[0]: pick for pick in found}
    # A click is known by its row's number, which means another name in another table.
    key = f"picks {digest_of(list(by_ticker))}"

    def note_click() -> None:
        for row, _ in st.session_state[key]["selection"]["cells"]:
            st.query_params[CHOSEN] = found[row].cells[0]

    if found:
        st.dataframe(
            pd.DataFrame([pick.values for pick in found], columns=block.header),
            height=480 if len(found) > 12 else "auto",
            hide_index=True,
            key=key,
            on_select=note_click,
            selection_mode="single-cell",
            placeholder="",
            column_config={name: st.column_config.NumberColumn(format=spec) for name, spec in FORMATS.items()},
        )
    else:
        st.text("No pick matches. The Stock tab has every name that was scored.")
    whole = pd.DataFrame([pick.values for pick in block.rows], columns=block.header)
    st.download_button("Download CSV", whole.map(as_text).to_csv(index=False), block.file_name, "text/csv")
    return by_ticker.get(st.query_params.get(CHOSEN, ""), found[0] if found else None)


def matching(block: Picks, wanted: str) -> list[Pick]:
    """The very ticker first, then those that begin so, then any row that has the text: MU is in Communication too."""
    text, ticker = wanted.strip().lower(), canonical(wanted)
    if not text:
        return list(block.rows)
    found = [pick for pick in block.rows if pick.cells[0] == ticker or text in " ".join(pick.cells).lower()]
    return sorted(found, key=lambda pick: (pick.cells[0] != ticker, not pick.cells[0].startswith(ticker)))
