"""Finds the stored panels that hold the factors asked for, and builds those that are lacking. No model is fitted."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from gbm_pipeline.config import Settings
from gbm_pipeline.config.loading import changed
from gbm_pipeline.config.research import Features
from gbm_pipeline.config.stored import differences
from gbm_pipeline.engine.features import own_factors
from gbm_pipeline.engine.needs import Setup
from gbm_pipeline.errors import GbmError, NotFoundError, unknown
from gbm_pipeline.factors.factor import Factor
from gbm_pipeline.factors.registry import factors_in, set_names
from gbm_pipeline.results import Results
from gbm_pipeline.sources.opening import open_source
from gbm_pipeline.store.snapshot import Snapshot

Builder = Callable[[Settings, Sequence[str]], Snapshot]
"""Brings assets up to date under some settings, without making those the active ones."""
NO_REBUILD = ("start", "model", "blends.", "features.", "costs.", "evaluation.", "portfolio.", "compute.")
"""Settings under which the last run's panel still serves, with its score as the current one."""
NOT_IN_ALL = ("macro", "forecast")
"""One ranks no stock above another, and the other takes fits."""


def base_results(settings: Settings, stored: Snapshot | None, build: Builder) -> Results:
    """`stored` if it can stand for `settings`, and else their panel and risk model, with any scores that they have."""
    if stored and stored.months("factor_panel"):
        ends_no_later = (settings.end or "9999") <= (stored.settings.end or "9999")
        harmless = (*NO_REBUILD, "end") if ends_no_later else NO_REBUILD
        if all(name.startswith(harmless) for name in differences(stored.settings, settings)):
            return Results(replace(stored, settings=settings))
    return Results(build(settings, ("factor_panel", "risk_model")))


def with_factors(
    base: Results, wanted: Sequence[str], build: Builder, own: Features | None = None, all_sets: bool = False
) -> tuple[list[str], Results | None]:
    """The names of the `wanted` factors, of which some may be given by file, and a second panel if `base` lacks any.

    The tables and functions of `own` are taken as their files stand now, and not as `base` has them.
    """
    settings, has = base.settings, base.snapshot.factors
    built_in = {factor.name: factor for factor in factors_in(set_names(), base.snapshot.source.macro_series)}
    files = {name: _factor_name(settings, name) for name in wanted if ".py:" in name or name.endswith((".py", ".pkl"))}
    asked = [built_in[name] for name in wanted if name in built_in]
    for factor in asked:
        _require_a_ranking(factor, base)
    listed = [name for name in set_names() if name not in NOT_IN_ALL] if all_sets else settings.features.sets
    sets = {f.feature_set for f in [*asked, *factors_in(listed if all_sets or not wanted else ())] if f.name not in has}
    if not (own and (own.functions or own.tables)) or (wanted and len(asked) == len(wanted)):
        own = None
    more = None
    if sets or files or own:
        # With the sets in use, `own` may well be the last run's panel. Otherwise the fewer factors the quicker.
        sets |= set(settings.features.sets if own and not files else ["core"])
        kept = [file for file in (own.functions if own else ()) if _factor_name(settings, file) not in files.values()]
        # A function may read the user's tables.
        tables = (own or settings.features).model_dump(mode="json")["tables"] if files or own else []
        chosen = _with_features(settings, sets=sorted(map(str, sets)), tables=tables, functions=[*kept, *files])
        more = Results(build(chosen, ("factor_panel",)))
    names = list(dict.fromkeys(files.get(name, name) for name in wanted))
    known = [*has, *(more.snapshot.factors if more else ()), *built_in]
    for name in names:
        if name not in known:
            raise NotFoundError(unknown("factor", name, known))
    return names, more


def _require_a_ranking(factor: Factor, base: Results) -> None:
    if lacking := factor.lacks(base.snapshot.source.provides):
        raise GbmError(f"{factor.name} needs {' and '.join(lacking)}, which this source lacks")
    if not factor.ranked:
        raise GbmError(f"{factor.name} is the same for every stock in a month, so it has no ranking to judge")


def _with_features(settings: Settings, **features: object) -> Settings:
    """With a plain model, as none is fitted and a user's own would have to be loaded."""
    return changed(settings.model_copy(update={"features": Features()}), {"features": features, "models": ["ridge"]})


def _factor_name(settings: Settings, file: str) -> str:
    alone = _with_features(settings, functions=[file])
    return own_factors(Setup(alone, open_source(alone)))[0].name
