"""Every model that `--model` accepts: the built-in ones, and those that the settings add.

A new learner is one line here and one class.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from gbm_pipeline.common.extras import is_missing
from gbm_pipeline.config import Settings
from gbm_pipeline.config.own_models import Blend, Reference
from gbm_pipeline.errors import GbmError, unknown
from gbm_pipeline.factors.registry import factors_in

if TYPE_CHECKING:
    from gbm_pipeline.models.learner import Learner


@dataclass(frozen=True)
class ModelSpec:
    name: str
    description: str
    learner_path: str = "linear:Rule"
    """`module:class` under `gbm_pipeline.models`, imported only when used."""
    fitted: bool = True
    tunable: bool = False
    members: tuple[str, ...] = ()
    """The models that an ensemble or a blend averages."""
    reads: Mapping[str, int] = field(default_factory=dict)
    """For a rule with no fit: its factors and their signs."""
    sets: tuple[str, ...] = ()
    """Feature sets that those factors need."""
    extra_package: str | None = None
    """A library that its fits need, and that a plain install lacks."""
    estimator: Reference | None = None
    scores: Path | None = None
    """A file of scores that were made elsewhere."""
    blend: Blend | None = None

    @property
    def has_fits(self) -> bool:
        """A rule has them too: they hold its weights."""
        return not (self.members or self.scores)

    @property
    def learner(self) -> type[Learner]:
        module, _, name = self.learner_path.partition(":")
        return getattr(import_module(f"gbm_pipeline.models.{module}"), name)


SIGNED_CORE = {factor.name: factor.sign for factor in factors_in(["core"]) if factor.sign}
MODELS = {
    spec.name: spec
    for spec in [
        ModelSpec("xgboost", "XGBoost regression", "xgb:XgbRegressor", tunable=True),
        ModelSpec("lightgbm", "LightGBM regression", "lgbm:LgbmRegressor", tunable=True),
        ModelSpec("ridge", "Ridge regression", "linear:Ridge"),
        ModelSpec("ensemble", "The mean of xgboost and lightgbm", members=("xgboost", "lightgbm")),
        ModelSpec("xgboost_rank", "LambdaMART on pairs of deciles", "xgb:XgbRanker", tunable=True),
        ModelSpec("lightgbm_rank", "LambdaRank on quintiles, from both ends", "lgbm:LgbmRanker", tunable=True),
        ModelSpec("mlp", "A neural network with one hidden layer", "mlp:Mlp"),
        ModelSpec("ranknet", "A network that ranks pairs", "ranking_networks:RankNet", extra_package="torch"),
        ModelSpec("listnet", "A network that picks a list's best", "ranking_networks:ListNet", extra_package="torch"),
        ModelSpec("listmle", "A network that orders a list", "ranking_networks:ListMle", extra_package="torch"),
        ModelSpec("momentum", "12-1 momentum alone", fitted=False, reads={"mom_12_1": 1}),
        ModelSpec("low_vol", "Low 63-day volatility alone", fitted=False, reads={"realized_vol": -1}),
        ModelSpec("composite", "The mean of the signed core factors", fitted=False, reads=SIGNED_CORE),
        ModelSpec("random", "Seeded noise", "linear:Noise", fitted=False),
        ModelSpec("baz", "The CTA trend signal alone", fitted=False, reads={"baz_signal": 1}, sets=("cta",)),
    ]
}
BASELINES = ("momentum", "low_vol", "composite", "random")
ESTIMATOR = ModelSpec("estimator", "Your own estimator", "estimator:Estimator")


def installed_models() -> list[str]:
    """The built-in models that can be fitted here."""
    return [name for name, spec in MODELS.items() if not is_missing(spec.extra_package)]


def spec_of(settings: Settings, name: str) -> ModelSpec:
    if (name in MODELS) + (name in settings.model_files) + (name in settings.blends) > 1:
        raise GbmError(f"two models are called {name!r}; give the one in [blends] or [model_files] another name")
    if blend := settings.blends.get(name):
        return ModelSpec(name, f"A blend of {', '.join(blend.models)}", fitted=False, members=blend.models, blend=blend)
    if name in settings.model_files:
        if (reference := Reference.parse(settings.model_files[name])).is_code:
            return replace(ESTIMATOR, name=name, estimator=reference)
        return ModelSpec(name, f"The scores in {reference.file.name}", fitted=False, scores=reference.file)
    if name not in MODELS:
        raise GbmError(unknown("model", name, [*MODELS, *settings.model_files, *settings.blends]))
    return MODELS[name]


def specs_behind(settings: Settings, names: Sequence[str], within: tuple[str, ...] = ()) -> list[ModelSpec]:
    """Those models, each followed by all that it averages. A model comes once."""
    found = {}
    for name in names:
        if name in within:
            raise GbmError(f"blends.{name} contains itself; take it out of blends.{within[-1]}.models")
        found[name] = spec_of(settings, name)
        found |= {spec.name: spec for spec in specs_behind(settings, found[name].members, (*within, name))}
    return list(found.values())
