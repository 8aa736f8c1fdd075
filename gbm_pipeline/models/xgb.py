"""XGBoost, on one thread a fit or on a GPU."""

import json
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import xgboost as xgb

from gbm_pipeline.errors import GbmError
from gbm_pipeline.models.data import TrainingSet, bin_centres
from gbm_pipeline.models.learner import FitOptions, Learner
from gbm_pipeline.models.recipes import Recipe, leaf_rows_for
from gbm_pipeline.models.tree_shap import Tree, tree_shap

DECILES = 10
PAIRS_A_ROW = 2
SPARE_ROWS = 0.25


def require_gpu() -> None:
    """XGBoost itself falls back to the CPU with only a warning."""
    if not xgb.build_info()["USE_CUDA"]:
        raise GbmError('compute.device = "cuda" needs a CUDA build of XGBoost: replace xgboost-cpu with xgboost')
    with warnings.catch_warnings(action="ignore"):
        probe = xgb.train({"device": "cuda"}, xgb.DMatrix(np.eye(2), np.arange(2)), 1)
    if json.loads(probe.save_config())["learner"]["generic_param"]["device"] == "cpu":
        raise GbmError('compute.device = "cuda", but XGBoost finds no GPU on this machine')


def _binned(values: np.ndarray, bins: int, **targets: Any) -> xgb.DMatrix:
    # XGBoost cuts at the values it is shown, so it is shown the bins' lower edges.
    edges = xgb.QuantileDMatrix(bin_centres(bins, values.shape[1]) - 0.5 / bins, max_bin=bins, nthread=1)
    return xgb.QuantileDMatrix(values, ref=edges, max_bin=bins, nthread=1, **targets)


class XgbRegressor(Learner):
    def __init__(self, saved: bytes, device: str = "cpu") -> None:
        self._saved = saved
        self._device = device

    @cached_property
    def booster(self) -> xgb.Booster:
        booster = xgb.Booster({"nthread": 1}, model_file=bytearray(self._saved))
        booster.set_param({"nthread": 1, "device": self._device})
        return booster

    @classmethod
    def fit(cls, data: TrainingSet, rows: slice, options: FitOptions) -> tuple[bytes, np.ndarray]:
        recipe = options.recipe
        sampling = "colsample_bynode" if recipe.sample_features_per_node else "colsample_bytree"
        parameters = {
            "max_depth": recipe.depth,
            "eta": recipe.rate,
            "max_bin": recipe.bins,
            "min_child_weight": leaf_rows_for(recipe, rows.stop - rows.start),
            sampling: recipe.feature_fraction,
            "subsample": recipe.row_fraction,
            "lambda": recipe.l2,
            **({"monotone_constraints": tuple(signs)} if any(signs := recipe.signs(data.names)) else {}),
            "seed": options.seed,
            "nthread": 1,
            "device": options.device,
            **cls._objective(data, rows),
        }
        with cls._matrix(data, rows, recipe) as matrix:
            booster = xgb.train(parameters, matrix, recipe.trees)
        gains = booster.get_score(importance_type="total_gain")
        return bytes(booster.save_raw("json")), np.array([gains.get(f"f{i}", 0.0) for i in range(len(data.names))])

    @classmethod
    def _objective(cls, data: TrainingSet, rows: slice) -> dict[str, Any]:
        return {"base_score": float(data.label[rows].mean(dtype=float))}

    @classmethod
    @contextmanager
    def _matrix(cls, data: TrainingSet, rows: slice, recipe: Recipe) -> Iterator[xgb.DMatrix]:
        """Binning costs more than growing a few trees, so some spare rows are binned for later fits too.

        The spare rows get no label and no weight. They add exact zeros, so the trees are the same as without them.
        """
        whole, drawn, arc = data.drawn(rows)
        idle: dict[object, tuple[np.ndarray, xgb.DMatrix]] = whole.cached(("xgboost", recipe.bins), dict)
        user = threading.get_ident() if arc.share == 1 else arc.turn
        binned, matrix = idle.pop(user, (drawn[:0], None))
        places = binned.searchsorted(drawn)
        # XGBoost draws its own samples by position, so for those no spare row may come first.
        room = len(drawn) if recipe.row_fraction < 1 else len(binned)
        is_usable = places[-1] < min(room, len(binned)) and np.array_equal(binned[places], drawn)
        if matrix is None or not is_usable or len(binned) > len(drawn) * (1 + 2 * SPARE_ROWS):
            stop = drawn[-1] + 1
            spare = arc.rows_among(whole, stop, min(stop + int((stop - drawn[0]) * SPARE_ROWS), len(whole.label)))
            binned, places = np.append(drawn, spare), np.arange(len(drawn))
            matrix = _binned(whole.values.take(binned, 0), recipe.bins)
        label, weight = np.zeros((2, len(binned)), np.float32)
        label[places], weight[places] = data.label[rows], 1
        matrix.set_info(label=label, weight=weight)
        yield matrix
        idle[user] = binned, matrix

    def predict(self, values: np.ndarray) -> np.ndarray:
        if self._device == "cpu":
            return self.booster.inplace_predict(values, predict_type="margin").astype(float)
        return self.booster.predict(xgb.DMatrix(values, nthread=1), output_margin=True).astype(float)

    def explain(self, values: np.ndarray) -> np.ndarray:
        model = json.loads(self._saved)["learner"]
        trees = [_parse_tree(tree) for tree in model["gradient_booster"]["model"]["trees"]]
        explained = tree_shap(trees, values) if self._device == "cpu" else None
        if explained is None:
            return self.booster.predict(xgb.DMatrix(values, nthread=1), pred_contribs=True).astype(float)
        explained[:, -1] += float(model["learner_model_param"]["base_score"].strip("[]"))
        return explained


class XgbRanker(XgbRegressor):
    """Pairs are drawn from the whole of each month and weigh the same, so both ends are ranked with equal care."""

    @classmethod
    def _objective(cls, data: TrainingSet, rows: slice) -> dict[str, Any]:
        return {
            "objective": "rank:pairwise",
            "lambdarank_pair_method": "mean",
            "lambdarank_num_pair_per_sample": PAIRS_A_ROW,
            # Left on, these shrink the Hessians until `min_child_weight` no longer counts rows.
            "lambdarank_normalization": False,
            "lambdarank_score_normalization": False,
            "base_score": 0.0,
        }

    @classmethod
    @contextmanager
    def _matrix(cls, data: TrainingSet, rows: slice, recipe: Recipe) -> Iterator[xgb.DMatrix]:
        yield _binned(data.values[rows], recipe.bins, label=data.grades(rows, DECILES), group=data.group_sizes(rows))


def _parse_tree(tree: dict[str, Any]) -> Tree:
    # One array holds a split's threshold and a leaf's value. A row goes left when strictly below.
    conditions = np.array(tree["split_conditions"], np.float32)
    return Tree(
        left=np.array(tree["left_children"]),
        right=np.array(tree["right_children"]),
        feature=np.array(tree["split_indices"]),
        threshold=np.nextafter(conditions, np.float32(-np.inf)),
        value=conditions.astype(float),
        cover=np.array(tree["sum_hessian"], float),
    )
