"""The feature sets. A factor joins one by naming it, in any module of this package."""

import pkgutil
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path

from gbm_pipeline.errors import GbmError, unknown
from gbm_pipeline.factors.factor import Factor
from gbm_pipeline.factors.macro import regime_factors

SET_ORDER = ("core", "anomalies", "extras", "cta", "technical", "macro", "forecast")
"""Trees sample features by position, so the order is part of a result. Other sets come after these."""


@cache
def _defined() -> list[Factor]:
    """By module, and then as written. A module may hold them singly or in lists."""
    found: dict[int, Factor] = {}
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        for value in vars(import_module(f"{__package__}.{module.name}")).values():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, Factor) and item.feature_set:
                    found.setdefault(id(item), item)
    return list(found.values())


def set_names() -> list[str]:
    return list(dict.fromkeys([*SET_ORDER, *(str(factor.feature_set) for factor in _defined())]))


def factors_in(sets: Iterable[str], macro_series: Sequence[str] = ()) -> list[Factor]:
    """The factors of the named sets, in one fixed order."""
    wanted, known = set(sets), set_names()
    for name in sorted(wanted - set(known)):
        raise GbmError(unknown("feature set", name, known))
    factors = [*_defined(), *regime_factors(macro_series)]
    return [factor for name in known if name in wanted for factor in factors if factor.feature_set == name]


def table_factor(table: str, column: str, family: str = "custom", description: str = "Your own value.") -> Factor:
    """A column of another table with one row per month and ticker, taken as it is."""
    return Factor(column, family, description, lambda window: window.value(column), needs=(f"table:{table}",))
