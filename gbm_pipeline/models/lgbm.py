"""LightGBM, on one thread a fit."""

from functools import cached_property
from typing import Any

import lightgbm as lgb
import numpy as np

from gbm_pipeline.models.data import TrainingSet, bin_centres
from gbm_pipeline.models.learner import FitOptions, Learner
from gbm_pipeline.models.recipes import leaf_rows_for
from gbm_pipeline.models.tree_shap import Tree, tree_shap

QUINTILES = 5
RANKED_NAMES = 40
"""LambdaRank weighs pairs with one name this near the top. Its cost grows in step."""


def _binning(bins: int) -> dict[str, Any]:
    # LightGBM sets one bin aside for zero.
    fixed = {"min_data_in_bin": 1, "feature_pre_filter": False, "use_missing": False, "enable_bundle": False}
    return {"max_bin": bins + 1, "num_threads": 1, "verbose": -1, **fixed}


def _window(data: TrainingSet, rows: slice, bins: int) -> lgb.Dataset:
    """The rows, cut from a panel that is binned once for all fits."""

    whole, drawn, _ = data.drawn(rows)

    def binned() -> lgb.Dataset:
        edges = lgb.Dataset(bin_centres(bins, len(whole.names)), params=_binning(bins))
        return lgb.Dataset(whole.values, reference=edges, params=_binning(bins)).construct()

    window = whole.cached(("lightgbm", bins), binned).subset([0])
    # `subset` would sort the indices as a Python list.
    window.used_indices = drawn.astype(np.int32)  # type: ignore[assignment]
    return window.construct().set_label(data.label[rows])


def _parameters(options: FitOptions, rows: slice, signs: list[int]) -> dict[str, Any]:
    recipe = options.recipe
    return {
        **_binning(recipe.bins),
        "max_depth": recipe.depth,
        "num_leaves": 2**recipe.depth,
        "learning_rate": recipe.rate,
        "min_data_in_leaf": leaf_rows_for(recipe, rows.stop - rows.start),
        "feature_fraction": recipe.feature_fraction,
        "bagging_fraction": recipe.row_fraction,
        "bagging_freq": int(recipe.row_fraction < 1),
        "extra_trees": recipe.extra_trees,
        "lambda_l2": recipe.l2,
        **({"monotone_constraints": signs} if any(signs) else {}),
        "seed": options.seed,
        "deterministic": True,
        "force_col_wise": True,
        "metric": "none",
    }


def _grow(parameters: dict[str, Any], window: lgb.Dataset, trees: int) -> lgb.Booster:
    booster = lgb.Booster(parameters, window)
    for _ in range(trees):
        booster.update()
    return booster


class LgbmRegressor(Learner):
    suffix = ".txt"

    def __init__(self, saved: bytes, device: str = "cpu") -> None:
        self._text = saved.decode()

    @cached_property
    def booster(self) -> lgb.Booster:
        return lgb.Booster(model_str=self._text)

    @classmethod
    def fit(cls, data: TrainingSet, rows: slice, options: FitOptions) -> tuple[bytes, np.ndarray]:
        booster = cls._train(data, rows, options)
        return booster.model_to_string().encode(), booster.feature_importance("gain")

    @classmethod
    def _train(cls, data: TrainingSet, rows: slice, options: FitOptions) -> lgb.Booster:
        parameters = _parameters(options, rows, options.recipe.signs(data.names))
        return _grow(parameters, _window(data, rows, options.recipe.bins), options.recipe.trees)

    def predict(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.booster.predict(values, num_threads=1))

    def explain(self, values: np.ndarray) -> np.ndarray:
        blocks = self._text.partition("end of trees")[0].split("\nTree=")[1:]
        explained = tree_shap([_parse_tree(block) for block in blocks], values)
        if explained is None:
            return np.asarray(self.booster.predict(values, pred_contrib=True, num_threads=1))
        return explained


class LgbmRanker(LgbmRegressor):
    """LambdaRank attends to the top of a list. So half the trees rank the worst names first, and are then negated."""

    @classmethod
    def _train(cls, data: TrainingSet, rows: slice, options: FitOptions) -> lgb.Booster:
        objective = {
            "objective": "lambdarank",
            "label_gain": list(range(QUINTILES)),
            "lambdarank_truncation_level": RANKED_NAMES,
        }
        grades, trees = data.grades(rows, QUINTILES), max(options.recipe.trees // 2, 1)

        def rank_first(labels: np.ndarray, direction: int) -> lgb.Booster:
            window = _window(data, rows, options.recipe.bins).set_label(labels).set_group(data.group_sizes(rows))
            signs = [direction * sign for sign in options.recipe.signs(data.names)]
            return _grow(_parameters(options, rows, signs) | objective, window, trees)

        shorts, longs = rank_first(QUINTILES - 1 - grades, -1), rank_first(grades, 1)
        for tree in shorts.dump_model()["tree_info"]:
            for leaf in range(tree["num_leaves"]):
                shorts.set_leaf_output(tree["tree_index"], leaf, -shorts.get_leaf_output(tree["tree_index"], leaf))
        return lgb.Booster(model_str=_concatenate(longs.model_to_string(), shorts.model_to_string()))


def _concatenate(first: str, second: str) -> str:
    """One model with the trees of both. Without its `tree_sizes` line, LightGBM reads trees one after another."""
    head, _, tail = first.partition("end of trees")
    head = "\n".join(line for line in head.split("\n") if not line.startswith("tree_sizes="))
    return head + second[second.index("Tree=0") : second.index("end of trees")] + "end of trees" + tail


def _parse_tree(block: str) -> Tree:
    fields = dict(line.split("=", 1) for line in block.split("\n") if "=" in line)

    def numbers(name: str, kind: type = float) -> np.ndarray:
        return np.array(fields[name].split(), kind)

    leaf_values, exact = numbers("leaf_value"), numbers("threshold")
    splits, leaves = len(exact), len(leaf_values)
    rounded = exact.astype(np.float32)
    threshold = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    # LightGBM numbers leaves apart, as ~index.
    left, right = (np.where(c >= 0, c, splits + ~c) for c in (numbers("left_child", int), numbers("right_child", int)))
    return Tree(
        left=np.append(left, np.full(leaves, -1)),
        right=np.append(right, np.full(leaves, -1)),
        feature=np.append(numbers("split_feature", int), np.zeros(leaves, int)),
        threshold=np.append(threshold, np.zeros(leaves, np.float32)),
        value=np.append(np.zeros(splits), leaf_values),
        cover=np.append(numbers("internal_count"), numbers("leaf_count")) if splits else np.ones(1),
    )
