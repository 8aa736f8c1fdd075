"""The sidebar: model, months, costs and portfolio settings. Ranges and help come from the settings themselves."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import streamlit as st

from gbm_pipeline.apps.dashboard.widgets import in_address
from gbm_pipeline.common.money import currency_sign
from gbm_pipeline.common.months import Month
from gbm_pipeline.config.portfolio import Portfolio
from gbm_pipeline.engine.preflight import check_needs
from gbm_pipeline.errors import GbmError
from gbm_pipeline.results import Results

Changes = tuple[tuple[str, Any], ...]


class Control(NamedTuple):
    label: str
    step: float | None = None
    """Only a number has one."""


COSTS = {
    "spread_bps": Control("Flat cost (bp of value traded)", 5.0),
    "impact": Control("Impact coefficient", 0.1),
    "capital": Control("Capital ({currency})", 1e6),
    "borrow_bps": Control("Borrow fee (bp a year)", 25.0),
}
PORTFOLIO = {
    "method": Control("Method"),
    "side": Control("Side"),
    "max_weight": Control("Largest position", 0.01),
    "sector_neutral": Control("Sector-neutral"),
}
BY_METHOD = {
    "optimised": {
        "risk_target": Control("Risk target, a year", 0.01),
        "max_gross": Control("Largest gross", 0.25),
        "max_sector": Control("Largest sector bet", 0.01),
        "max_turnover": Control("Most turnover a month", 0.1),
    },
    "quantiles": {
        "weighting": Control("Weights"),
        "quantiles": Control("Quantiles", 1),
        "top_n": Control("Or names in a leg", 5),
        "exit_band": Control("Exit band", 0.5),
        "smoothing": Control("Score smoothing", 0.1),
        "beta_neutral": Control("Beta-neutral"),
    },
}
ONLY_FOR = {"long_short": ("max_gross", "beta_neutral"), "long_only": ("benchmark", "max_active")}
STEPS_INSIDE = 0.01
"""Streamlit's bounds are inclusive, so one that a setting may not reach is moved in by this much of a step."""


@dataclass(frozen=True)
class Choice:
    model: str
    first: Month
    last: Month
    portfolio: Changes = ()
    costs: Changes = ()

    def assignments(self) -> list[str]:
        """The changes as `--set` takes them."""
        sections = {"portfolio": self.portfolio, "costs": self.costs}
        return [f"{section}.{name}={str(value).lower()}" for section in sections for name, value in sections[section]]


def sidebar_controls(results: Results) -> Choice:
    models, scored, headline = results.settings.models, results.scored_months, results.model()
    with st.sidebar:
        model = st.selectbox("Model", models, models.index(headline), **in_address("model", headline))
        span = scored[0], scored[-1]
        if len(scored) > 1:
            span = st.select_slider("Months", scored, span, **in_address("months", span, scored))
        with st.expander("Costs", expanded=True):
            costs = _changes(results, "costs", COSTS)
        with st.expander("Portfolio"):
            portfolio = _portfolio_changes(results)
    return Choice(model, min(span), max(span), portfolio, costs)


def _portfolio_changes(results: Results) -> Changes:
    """Only what applies to the chosen method and side is shown, and what the other side alone has is dropped."""
    book, changes = results.settings.portfolio, _changes(results, "portfolio", PORTFOLIO)
    method, side = (dict(changes).get(name, getattr(book, name)) for name in ("method", "side"))
    foreign = ONLY_FOR["long_only" if side == "long_short" else "long_short"]
    changes += _changes(
        results, "portfolio", {name: it for name, it in BY_METHOD[method].items() if name not in foreign}
    )
    defaults = {name: Portfolio.model_fields[name].default for name in foreign if side != book.side}
    return changes + tuple((name, value) for name, value in defaults.items() if value != getattr(book, name))


def _changes(results: Results, section: str, controls: dict[str, Control]) -> Changes:
    stored = getattr(results.settings, section)
    chosen = {name: _control(results, section, name, control) for name, control in controls.items()}
    return tuple((name, value) for name, value in chosen.items() if value != getattr(stored, name))


def _control(results: Results, section: str, name: str, control: Control) -> Any:
    stored = getattr(results.settings, section)
    field, value, step = type(stored).model_fields[name], getattr(stored, name), control.step
    label = control.label.format(currency=currency_sign(results.settings.data.money).strip())
    shared = {"help": f"{field.description} The setting is {section}.{name}.", **in_address(name, value)}
    if isinstance(value, bool):
        is_possible = _is_possible(results, name, True)
        return st.checkbox(label, value, disabled=not is_possible, **shared) and is_possible
    if step is None:
        choices = [choice for choice in get_args(field.annotation) if _is_possible(results, name, choice)]
        return st.selectbox(label, choices, choices.index(value), **shared)
    digits = "%d" if isinstance(step, int) else "%g" if step < 1000 else "%.0f"
    return st.number_input(
        label, *_bounds(field.metadata, step, value), value, step, digits, placeholder="unset", **shared
    )


def _bounds(rules: list[Any], step: float, value: float | None) -> tuple[float, float]:
    given = {key: getattr(rule, key) for rule in rules for key in ("ge", "gt", "le", "lt") if hasattr(rule, key)}
    low = given["ge"] if "ge" in given else given["gt"] + min(STEPS_INSIDE * step, 1)
    high = given["le"] if "le" in given else given["lt"] - STEPS_INSIDE * step
    if value is not None:
        low, high = min(low, value), max(high, value)
    return type(step)(low), type(step)(high)


def _is_possible(results: Results, name: str, value: object) -> bool:
    """Whether these results hold what that choice of a portfolio setting needs, such as sectors."""
    settings = results.settings
    book = settings.portfolio.model_copy(update={name: value})
    try:
        check_needs(settings.model_copy(update={"portfolio": book}), results.snapshot.source.provides)
    except GbmError:
        return False
    return book.method == settings.portfolio.method or book.method != "optimised" or results.has_risk_model
