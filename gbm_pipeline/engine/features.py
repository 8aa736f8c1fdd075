"""Which factors a run computes and which its models see, given the settings and what the source provides."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

import pandas as pd

from gbm_pipeline.config.data import Data
from gbm_pipeline.config.own_models import Reference
from gbm_pipeline.engine.needs import Derived, FromSource, Setup
from gbm_pipeline.errors import GbmError, unknown
from gbm_pipeline.factors.factor import Factor
from gbm_pipeline.factors.registry import factors_in, table_factor
from gbm_pipeline.factors.risk import RISK_INPUTS
from gbm_pipeline.fundamentals.tags import VALUE_FIELDS
from gbm_pipeline.models.catalogue import spec_of, specs_behind
from gbm_pipeline.sources.custom import last_closes, read_feature_table, under_source_names
from gbm_pipeline.sources.own_code import load_object, own_code_version
from gbm_pipeline.sources.source import file_signature

RESERVED = {"month", "ticker", "model", "sector", "score", "base_value", "close", "market_cap", *VALUE_FIELDS}


def panel_factors(setup: Setup) -> list[Factor]:
    """The chosen factors, with those that the baselines and the evaluation need."""
    settings = setup.settings
    for_rules = [name for spec in specs_behind(settings, settings.models) for name in spec.sets]
    sets = ["core", *settings.features.sets, *for_rules]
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
    excluded = {name.lower() for name in setup.settings.features.exclude}
    for name in sorted(excluded - {factor.name.lower() for factor in chosen}):
        raise GbmError(f"features.exclude: {unknown('feature', name, _names(chosen))}")
    if not (kept := [factor for factor in usable if factor.name.lower() not in excluded]):
        raise GbmError("features.exclude leaves the models no feature; take one off it")
    return kept


def feature_names(setup: Setup, model: str) -> list[str]:
    """The columns that `model` reads, in its order."""
    if (spec := spec_of(setup.settings, model)).fitted:
        return [factor.name for factor in model_factors(setup)]
    usable = [factor.name for factor in panel_factors(setup) if factor.usable(setup.source.profile.provides)]
    return [name for name in usable if name in spec.reads]


def explained_factors(setup: Setup) -> list[Factor]:
    """The columns of `shap_values`: the chosen features, and whatever else the run's rules read."""
    wanted = {factor.name for factor in model_factors(setup)}
    for spec in specs_behind(setup.settings, setup.settings.models):
        wanted.update(feature_names(setup, spec.name))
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
    functions = [_own_factor(Reference.parse(name)) for name in setup.settings.features.functions]
    return [*(table_factor("custom_values", column) for column in custom_columns(setup)), *functions]


def custom_columns(setup: Setup) -> list[str]:
    return [
        column
        for table in setup.settings.features.tables
        for column in outline(table.path, setup.settings.data).columns
    ]


class Outline(NamedTuple):
    """Of a feature table."""

    columns: list[str]
    tickers: set[str]
    days: pd.Series

    def share_at_month_ends(self, data: Data) -> float:
        """Of its distinct dates, on or after their month's last close."""
        return float((self.days >= last_closes(self.days, data)).mean())


def outline(path: Path, data: Data) -> Outline:
    return _outline(path, data.model_dump_json(), str(file_signature(path)))


def in_source_names(setup: Setup, table: pd.DataFrame) -> pd.DataFrame:
    has_ids = "permanent ids" in setup.source.profile.provides
    return under_source_names(table, setup.source.folder.identities) if has_ids else table


def naming_signature(setup: Setup) -> object:
    """What `in_source_names` depends on."""
    return "permanent ids" in setup.source.profile.provides and FromSource("identities").signature(setup)


def custom_signature(paths: Iterable[str | Path]) -> list[object]:
    return [file_signature(Path(path)) for path in paths]


@cache
def _outline(path: Path, spelling: str, signature: str) -> Outline:
    table = read_feature_table(path, Data.model_validate_json(spelling))
    return Outline(
        list(table.columns.drop(["ticker", "date"])), set(table["ticker"].unique()), table["date"].drop_duplicates()
    )


def _own_factor(reference: Reference) -> Factor:
    try:
        found = load_object(reference)
    except GbmError as error:
        raise GbmError(f"features.functions: {error}") from error
    if isinstance(found, Factor):
        return found
    if not callable(found):
        raise GbmError(f"features.functions: {reference.name!r} in {reference.file} is not a function")
    return Factor(reference.name, "custom", found.__doc__ or reference.name, found, days=252, months=12)


def _factors_signature(setup: Setup) -> object:
    files = [own_code_version(Reference.parse(name)) for name in setup.settings.features.functions]
    return [[(factor.name, factor.ranked) for factor in panel_factors(setup)], files]


def _names(factors: Iterable[Factor]) -> list[str]:
    return [factor.name for factor in factors]


# Parameters that assets can ask for.
PanelFactors = Annotated[
    list[Factor], Derived(panel_factors, lambda setup: _names(panel_factors(setup)), _factors_signature)
]
FeatureNames = Annotated[list[str], Derived(lambda setup: feature_names(setup, setup.model))]
ExplainedNames = Annotated[list[str], Derived(lambda setup: _names(explained_factors(setup)))]
