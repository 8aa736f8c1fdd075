"""Walk-forward fits, their scores and their explanations."""

from gbm_pipeline.graph.features import explained_factors, feature_names
from gbm_pipeline.graph.table import ALL_HISTORY, Input, Scope, Table, floats
from gbm_pipeline.models.catalogue import MODELS
from gbm_pipeline.models.recipes import recipe_for

LIBRARIES = ["lightgbm", "xgboost", "xgboost-cpu", "scikit-learn"]


def _training_inputs(scope: Scope) -> list[Input]:
    return [
        Input("normalised_panel", back=ALL_HISTORY, lag=scope.settings.model.horizon),
        Input("monthly_returns", back=ALL_HISTORY),
    ]


def _fit_inputs(scope: Scope) -> list[Input]:
    tuned = scope.settings.model.tune != "off" and MODELS[str(scope.model)].tunable
    return [*_training_inputs(scope), *([Input("tuning_trials", back=11, model=scope.model)] if tuned else [])]


def _fit_settings(scope: Scope) -> object:
    device = scope.settings.compute.device if str(scope.model).startswith("xgboost") else None
    return [scope.settings.model, feature_names(scope, str(scope.model)), MODELS[str(scope.model)].reads, device]


def _from_fits(scope: Scope, table: str) -> list[Input]:
    model = MODELS[str(scope.model)]
    if model.members:
        return [Input(table, model=member) for member in model.members]
    vintages = recipe_for(scope.settings.model, model.name, model.fitted).vintages
    return [Input("fits", back=vintages - 1, model=scope.model), Input("normalised_panel")]


TABLES = [
    Table(
        "tuning_trials",
        "models",
        "One row per trial of each January's search, scored on purged folds inside the training window.",
        step="models:tuning_trials",
        columns=lambda scope: {
            "model": "text",
            **dict.fromkeys(["trial", "trees", "depth"], "int"),
            **floats("rate", "rank_ic"),
            "chosen": "bool",
        },
        code=["models", "factors/normalise.py"],
        libraries=[*LIBRARIES, "optuna"],
        inputs=_training_inputs,
        settings=_fit_settings,
        per_model=True,
        part_of="oos_predictions",
    ),
    Table(
        "fits",
        "models",
        "One row per model and feature: its share of the gain in the month's fit. The saved model is attached.",
        step="models:fits",
        columns=lambda scope: {"model": "text", "feature": "text", "gain": "float", "selected": "bool"},
        code=["models", "factors/normalise.py"],
        libraries=LIBRARIES,
        inputs=_fit_inputs,
        settings=_fit_settings,
        per_model=True,
        part_of="oos_predictions",
    ),
    Table(
        "feature_ic",
        "models",
        "One row per feature: how last month's values, and their absence, ranked this month's returns.",
        step="panel:feature_ic",
        columns=lambda scope: {"feature": "text", **floats("rank_ic", "missing_gap", "known", "missing")},
        code=["portfolio/leaks.py", "models/labels.py"],
        inputs=lambda scope: [Input("normalised_panel", back=1, lag=1), Input("monthly_returns")],
        part_of="oos_predictions",
    ),
    Table(
        "oos_predictions",
        "models",
        "One row per eligible ticker and model: the score for next month, from fits on earlier months only.",
        step="models:oos_predictions",
        columns=lambda scope: {"ticker": "text", "model": "text", "score": "float"},
        code=["models"],
        inputs=lambda scope: _from_fits(scope, "oos_predictions"),
        per_model=True,
    ),
    Table(
        "shap_values",
        "models",
        "One row per score: a base value and each feature's contribution, which add up to the score.",
        step="models:shap_values",
        columns=lambda scope: {
            "ticker": "text",
            "model": "text",
            **floats("base_value", *(factor.name for factor in explained_factors(scope))),
        },
        code=["models", "steps/checks.py"],
        inputs=lambda scope: [*_from_fits(scope, "shap_values"), Input("oos_predictions", model=scope.model)],
        settings=lambda scope: [factor.name for factor in explained_factors(scope)],
        per_model=True,
        checks=["shap_additivity"],
    ),
]
