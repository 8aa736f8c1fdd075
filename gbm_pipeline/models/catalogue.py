"""Every model that `--model` accepts. A new learner is one line here and one class."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING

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
    """The models that an ensemble averages."""
    reads: Mapping[str, int] = field(default_factory=dict)
    """For a rule with no fit: its factors and their signs."""
    sets: tuple[str, ...] = ()
    """Feature sets that those factors need."""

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
        ModelSpec("momentum", "12-1 momentum alone", fitted=False, reads={"mom_12_1": 1}),
        ModelSpec("low_vol", "Low 63-day volatility alone", fitted=False, reads={"realized_vol": -1}),
        ModelSpec("composite", "The mean of the signed core factors", fitted=False, reads=SIGNED_CORE),
        ModelSpec("random", "Seeded noise", "linear:Noise", fitted=False),
        ModelSpec("baz", "The CTA trend signal alone", fitted=False, reads={"baz_signal": 1}, sets=("cta",)),
    ]
}
BASELINES = ("momentum", "low_vol", "composite", "random")
