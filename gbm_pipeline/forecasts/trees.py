"""Boosters pooled over all companies, on absolute loss: the median of a change is the median of the level too."""

from collections.abc import Callable

import numpy as np

from gbm_pipeline.forecasts.examples import Examples
from gbm_pipeline.models.catalogue import MODELS

TREES = 150
DEPTH = 5
RATE = 0.07
BINS = 63
FEATURE_FRACTION = 0.5


def _leaf_rows(examples: Examples) -> int:
    return int(np.clip(len(examples.month) // 25, 10, 40))


def fit_lightgbm(examples: Examples) -> str:
    import lightgbm as lgb

    parameters = {
        "objective": "l1",
        "learning_rate": RATE,
        "max_depth": DEPTH,
        "num_leaves": 20,
        "min_data_in_leaf": _leaf_rows(examples),
        "feature_fraction": FEATURE_FRACTION,
        "max_bin": BINS,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "verbose": -1,
    }
    return lgb.train(
        parameters, lgb.Dataset(examples.values, examples.label, weight=examples.weight), TREES
    ).model_to_string()


def fit_xgboost(examples: Examples) -> str:
    import xgboost as xgb

    parameters = {
        "objective": "reg:absoluteerror",
        "eta": RATE,
        "max_depth": DEPTH,
        "min_child_weight": _leaf_rows(examples),
        "colsample_bytree": FEATURE_FRACTION,
        "max_bin": BINS,
        "seed": 0,
        "nthread": 1,
    }
    data = xgb.QuantileDMatrix(examples.values, examples.label, weight=examples.weight, max_bin=BINS, nthread=1)
    return xgb.train(parameters, data, TREES).save_raw("json").decode()


def forecast_with(model: str) -> Callable[[str, Examples], np.ndarray]:
    return lambda saved, examples: examples.level(MODELS[model].learner(saved.encode()).predict(examples.values))


def explain(model: str, saved: str, examples: Examples) -> np.ndarray:
    """Rows by (features + 1): SHAP values, then the base value. A row adds up to its change from the baseline."""
    return MODELS[model].learner(saved.encode()).explain(examples.values)
