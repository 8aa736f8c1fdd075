"""The sidebar: model, dates, costs and portfolio settings. Ranges and help come from the settings themselves."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, get_args

import streamlit as st

from gbm_pipeline.common.money import currency_sign
from gbm_pipeline.common.months import Month
from gbm_pipeline.config.base import Section
from gbm_pipeline.config.portfolio import Portfolio
from gbm_pipeline.results import Results

Changes = tuple[tuple[str, Any], ...]
Controls = dict[str, tuple[str, float | None]]
"""Each setting's label and, for a number, its step."""

COSTS: Controls = {
    "spread_bps": ("Flat cost (bp of value traded)", 5.0),
    "impact": ("Impact coefficient", 0.1),
    "capital": ("Capital ({currency})", 1e6),
    "borrow_bps": ("Borrow fee (bp a year)", 25.0),
}
PORTFOLIO: Controls = {
    "method": ("Method", None),
    "side": ("Side", None),
    "max_weight": ("Largest position", 0.01),
    "sector_neutral": ("Sector-neutral", None),
}
BY_METHOD: dict[str, Controls] = {
    "optimised": {
        "risk_target": ("Risk target, a year", 0.01),
        "max_gross": ("Largest gross", 0.25),
        "max_sector": ("Largest sector bet", 0.01),
        "max_turnover": ("Most turnover a month", 0.1),
    },
    "quantiles": {
        "weighting": ("Weights", None),
        "quantiles": ("Quantiles", 1),
        "top_n": ("Or names in a leg", 5),
        "exit_band": ("Exit band", 0.5),
        "smoothing": ("Score smoothing", 0.1),
        "beta_neutral": ("Beta-neutral", None),
    },
}
ONLY_FOR = {"long_short": ("max_gross", "beta_neutral"), "long_only": ("benchmark", "max_active")}


@dataclass(frozen=True)
class Choice:
    model: str
    first: Month
    last: Month
    portfolio: Changes = ()
    costs: Changes = ()

    def dates_only(self) -> Choice:
        return replace(self, portfolio=(), costs=())


def sidebar_controls(results: Results) -> Choice:
    models, scored = results.settings.models, results.scored_months
    with st.sidebar:
        model = st.selectbox("Model", models, models.index(results.model()))
        first, last = scored[0], scored[-1]
        if first < last:
            first, last = st.select_slider("Months", scored, (first, last))
        with st.expander("Costs", expanded=True):
            costs = _changes(results.settings.costs, _in_currency(COSTS, results.settings.data.money))
        with st.expander("Portfolio"):
            portfolio = _portfolio_changes(results.settings.portfolio)
    return Choice(model, first, last, portfolio, costs)


def _in_currency(controls: Controls, currency: str) -> Controls:
    sign = currency_sign(currency).strip()
    return {name: (label.format(currency=sign), step) for name, (label, step) in controls.items()}


def _portfolio_changes(book: Portfolio) -> Changes:
    """Only what applies to the chosen method and side is shown, and what the other side alone has is dropped."""
    changes = _changes(book, PORTFOLIO)
    method, side = (dict(changes).get(name, getattr(book, name)) for name in ("method", "side"))
    foreign = ONLY_FOR["long_only" if side == "long_short" else "long_short"]
    changes += _changes(book, {name: control for name, control in BY_METHOD[method].items() if name not in foreign})
    defaults = {name: Portfolio.model_fields[name].default for name in foreign if side != book.side}
    return changes + tuple((name, value) for name, value in defaults.items() if value != getattr(book, name))


def _changes(section: Section, controls: Controls) -> Changes:
    chosen = {name: _control(section, name, label, step) for name, (label, step) in controls.items()}
    return tuple((name, value) for name, value in chosen.items() if value != getattr(section, name))


def _control(section: Section, name: str, label: str, step: float | None) -> Any:
    field, value = type(section).model_fields[name], getattr(section, name)
    if isinstance(value, bool):
        return st.checkbox(label, value, help=field.description)
    if step is None:
        choices = get_args(field.annotation)
        return st.selectbox(label, choices, choices.index(value), help=field.description)
    low, high = (
        next((type(step)(getattr(rule, key)) for rule in field.metadata for key in keys if hasattr(rule, key)), None)
        for keys in (("ge", "gt"), ("le", "lt"))
    )
    digits = "%d" if isinstance(step, int) else "%g" if step < 1000 else "%.0f"
    return st.number_input(label, low, high, value, step, digits, help=field.description, placeholder="unset")
