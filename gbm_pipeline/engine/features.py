"""Which factors a run computes and which its models see, given the settings and what the source provides."""

import runpy
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated

from gbm_pipeline.config.data import Data
from gbm_pipeline.engine.needs import Derived, Setup
from gbm_pipeline.errors import GbmError
from gbm_pipeline.factors.factor import Factor
from gbm_pipeline.factors.registry import factors_in, table_factor
from gbm_pipeline.factors.risk import RISK_INPUTS
from gbm_pipeline.fundamentals.tags import VALUE_FIELDS
from gbm_pipeline.models.catalogue import MODELS
from gbm_pipeline.sources.custom import read_feature_table
from gbm_pipeline.sources.source import file_signature

RESERVED = {"month", "ticker", "model", "sector", "score", "base_value", "close", "market_cap", *VALUE_FIELDS}


def panel_factors(setup: Setup) -> list[Factor]:
    """The chosen factors, with those that the baselines and the evaluation need."""
    settings = setup.settings
    sets = ["core", *settings.features.sets, *(name for model in settings.models for name in MODELS[model].sets)]
    factors = [*factors_in(sets, setup.source.profile.macro_series), *own_factors(setup)]
    names = [factor.name.lower() for factor in (*factors, *RISK_INPUTS)]
    if clash := [name for name in names if name in RESERVED or names.count(name) > 1]:
        raise GbmError(f"your feature {clash[0]!r} has the name of another column; rename it")
    return factors


def model_factors(setup: Setup) -> list[Factor]:
    """What the fitted models learn from."""
    chosen = [*factors_in(setup.settings.features.sets, setup.source.profile.macro_series), *own_factors(setup)]
    usable = [factor for factor in chosen if factor.usable(setup.source.profile.provides) and not factor.mirror]
    if not usable:
        raise GbmError(f"this source supports no feature of features.sets = {list(setup.settings.features.sets)}")
    return usable


def feature_names(setup: Setup, model: str) -> list[str]:
    """The columns that `model` reads, in its order."""
    if MODELS[model].fitted:
        return [factor.name for factor in model_factors(setup)]
    usable = [factor.name for factor in panel_factors(setup) if factor.usable(setup.source.profile.provides)]
    return [name for name in usable if name in MODELS[model].reads]


def explained_factors(setup: Setup) -> list[Factor]:
    """The columns of `shap_values`: the chosen features, and whatever else the run's rules read."""
    wanted = {factor.name for factor in model_factors(setup)}
    wanted |= {name for model in setup.settings.models for name in feature_names(setup, model)}
    return [factor for factor in panel_factors(setup) if factor.name in wanted]


def switched_off(setup: Setup) -> list[str]:
    """One line for each thing that the source lacks, naming the factors that go with it."""
    provides = setup.source.profile.provides
    lacking: dict[str, list[str]] = {}
    for factor in factors_in(setup.settings.features.sets, setup.source.profile.macro_series):
        for need in factor.lacks(provides)[:1]:
            lacking.setdefault(need, []).append(factor.name)
    return [f"No {need} in the source, so these are off: {', '.join(names)}." for need, names in lacking.items()]


def own_factors(setup: Setup) -> list[Factor]:
    functions = [_load_function(name, _signature_of(name)) for name in setup.settings.features.functions]
    return [*(table_factor("custom_values", column) for column in custom_columns(setup)), *functions]


def custom_columns(setup: Setup) -> list[str]:
    return [
        column for table in setup.settings.features.tables for column in outline(table.path, setup.settings.data)[0]
    ]


def outline(path: Path, data: Data) -> tuple[list[str], set[str]]:
    """A feature table's columns and its tickers."""
    return _outline(path, data.model_dump_json(), str(file_signature(path)))


def custom_signature(paths: Iterable[str | Path]) -> list[object]:
    return [file_signature(Path(path)) for path in paths]


def _signature_of(function: str) -> str:
    return str(file_signature(Path(function.rpartition(":")[0])))


@cache
def _outline(path: Path, spelling: str, signature: str) -> tuple[list[str], set[str]]:
    table = read_feature_table(path, Data.model_validate_json(spelling))
    return list(table.columns.drop(["ticker", "date"])), set(table["ticker"].unique())


@cache
def _load_function(name: str, signature: str) -> Factor:
    file, _, function = name.rpartition(":")
    if not Path(file).is_file():
        raise GbmError(f"features.functions: {name!r} names no file; write it as file.py:function")
    try:
        found = runpy.run_path(file).get(function)
    except Exception as error:
        raise GbmError(f"features.functions: {file} raised {type(error).__name__}: {error}") from error
    if isinstance(found, Factor):
        return found
    if not callable(found):
        raise GbmError(f"features.functions: {file} defines no function {function!r}")
    return Factor(function, "custom", found.__doc__ or function, found, days=252, months=12)


def _factors_signature(setup: Setup) -> object:
    files = custom_signature(name.rpartition(":")[0] for name in setup.settings.features.functions)
    return [[(factor.name, factor.ranked) for factor in panel_factors(setup)], files]


def _names(factors: Iterable[Factor]) -> list[str]:
    return [factor.name for factor in factors]


# Parameters that assets can ask for.
PanelFactors = Annotated[
    list[Factor], Derived(panel_factors, lambda setup: _names(panel_factors(setup)), _factors_signature)
]
FeatureNames = Annotated[list[str], Derived(lambda setup: feature_names(setup, setup.model))]
ExplainedNames = Annotated[list[str], Derived(lambda setup: _names(explained_factors(setup)))]
