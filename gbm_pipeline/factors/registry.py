"""The feature sets."""

from collections.abc import Callable, Iterable, Sequence

from gbm_pipeline.errors import GbmError, unknown
from gbm_pipeline.factors import accounting, anomalies, cta, forecast, macro, momentum, risk, technical
from gbm_pipeline.factors.factor import Factor
from gbm_pipeline.factors.risk import RISK_INPUTS

__all__ = ["RISK_INPUTS", "SETS", "factors_in", "table_factor"]

SETS: dict[str, Callable[[Sequence[str]], list[Factor]]] = {
    "core": lambda macro_series: [*accounting.CORE, *momentum.CORE, *risk.CORE, accounting.size],
    "anomalies": lambda macro_series: [*anomalies.ANOMALIES, *accounting.ANOMALIES],
    "extras": lambda macro_series: anomalies.EXTRAS,
    "cta": lambda macro_series: cta.CTA,
    "technical": lambda macro_series: technical.TECHNICAL,
    "macro": macro.regime_factors,
    "forecast": lambda macro_series: forecast.FACTORS,
}


def factors_in(sets: Iterable[str], macro_series: Sequence[str] = ()) -> list[Factor]:
    """The factors of the named sets, in one fixed order."""
    wanted = set(sets)
    for name in sorted(wanted - set(SETS)):
        raise GbmError(unknown("feature set", name, SETS))
    return [factor for name, factors in SETS.items() if name in wanted for factor in factors(macro_series)]


def table_factor(table: str, column: str, family: str = "custom", description: str = "Your own value.") -> Factor:
    """A column of another table with one row per month and ticker, taken as it is."""
    return Factor(column, family, description, lambda window: window.value(column), needs=(f"table:{table}",))
