"""Every control keeps its value in the page's address, so that a reload or a shared link gives the same view."""

from collections.abc import Sequence
from typing import Any

import streamlit as st


def in_address(name: str, default: object, options: Sequence[object] = ()) -> dict[str, Any]:
    """Keywords for the widget `name`. New results can change its default, which it follows unless it was moved."""
    state, remembered = st.session_state, f"default of {name}"
    before, state[remembered] = state.get(remembered, default), default
    if before != default and name in state:
        if isinstance(default, tuple):  # Each end of a range follows by itself.
            ends = zip(state[name], before, default, strict=True)
            state[name] = tuple(new if end == old or end not in options else end for end, old, new in ends)
        elif state[name] == before:
            state[name] = default
    return {"key": name, "bind": "query-params"}


def drop_from_address(name: str) -> None:
    """For a value that no widget holds."""
    st.query_params.pop(name, None)
