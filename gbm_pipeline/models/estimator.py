"""A user's scikit-learn-style estimator as a learner. Each fit is saved as a pickle."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from gbm_pipeline.errors import GbmError, in_one_line
from gbm_pipeline.models.data import TrainingSet
from gbm_pipeline.models.learner import FitOptions, Learner, OwnEstimator, sampled_shap

TOLERANCE = 1e-6
DEEPEST_EXACT_TREE = 8
"""The time for exact SHAP values doubles with each level, and from here on sampling is quicker."""
CATBOOST_LOGGING = {"verbose", "silent", "logging_level", "verbose_eval"}


@contextmanager
def _blamed_on(name: str, doing: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise GbmError(f"the model {name} failed {doing}: {in_one_line(error)}") from error


def own_estimator(name: str, given: Any) -> OwnEstimator:
    """From an estimator, its class, or a function that returns one."""
    if isinstance(given, type) or (callable(given) and not hasattr(given, "fit")):
        with _blamed_on(name, "when called with no arguments"):
            given = given()
    if hasattr(given, "to_parquet"):
        raise GbmError(f"the model {name} is a table; if it holds scores, save it with to_parquet and name that file")
    if not (hasattr(given, "fit") and hasattr(given, "predict")):
        raise GbmError(f"the model {name} needs fit(X, y) and predict(X), which a {type(given).__name__} lacks")
    with _blamed_on(name, "to be copied"):
        if hasattr(given, "get_params"):
            from sklearn.base import clone

            given = clone(given)  # What it learned elsewhere may include the future.
        return OwnEstimator(name, cloudpickle.dumps(given))


def _make_repeatable(estimator: Any, seed: int) -> None:
    """Seed whatever has no seed. Months run in parallel already, and threads would add up in any order."""
    parameters = estimator.get_params() if hasattr(estimator, "set_params") else {}
    changes: dict[str, Any] = {}
    for name, value in parameters.items():
        if name.endswith("random_state") and value is None:
            changes[name] = seed
        elif name.endswith("n_jobs") and (value is not None or not _is_from("sklearn", estimator)):
            changes[name] = 1
    if changes:
        estimator.set_params(**changes)
    for part in (estimator, *parameters.values()):
        if _is_from("catboost", part):  # By default it prints every tree, and writes logs in the working directory.
            given = part.get_params()
            quiet = {} if CATBOOST_LOGGING & given.keys() else {"verbose": False}
            part.set_params(**{"allow_writing_files": False, "thread_count": 1} | quiet | given)


def _is_from(library: str, estimator: Any) -> bool:
    return type(estimator).__module__.partition(".")[0] == library


def _is_classifier(estimator: Any) -> bool:
    return hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")


def _importance(estimator: Any, features: int) -> np.ndarray:
    for attribute in ("feature_importances_", "coef_"):
        with suppress(Exception):  # These are properties, which raise whatever their library likes.
            return np.nan_to_num(np.abs(np.asarray(getattr(estimator, attribute), float))).reshape(features)
    return np.zeros(features)


class Estimator(Learner):
    """It is handed copies, since it may write to them, and one month's names, since it may compare them."""

    suffix = ".pkl"
    one_month_at_a_time = True

    def __init__(self, saved: bytes, device: str = "cpu") -> None:
        with _blamed_on("that was saved", "to load"):
            self.name, self.estimator = pickle.loads(saved)

    @classmethod
    def fit(cls, data: TrainingSet, rows: slice, options: FitOptions) -> tuple[bytes, np.ndarray]:
        assert options.estimator
        name, pickled = options.estimator
        with _blamed_on(name, f"to fit {rows.stop - rows.start:,} rows"):
            estimator = pickle.loads(pickled)
            _make_repeatable(estimator, options.seed)
            label = data.grades(rows, 2) if _is_classifier(estimator) else data.label[rows].astype(float)
            estimator.fit(data.values[rows].astype(float), label)
        with _blamed_on(name, "to be saved"):
            return cloudpickle.dumps((name, estimator)), _importance(estimator, len(data.names))

    def predict(self, values: np.ndarray) -> np.ndarray:
        with _blamed_on(self.name, "to predict"):
            scores = np.array(self._output(values.astype(float)), float)
        if scores.shape not in ((len(values),), (len(values), 1)):
            raise GbmError(
                f"the model {self.name} must give one score a row, but gave {scores.shape} for {len(values)}"
            )
        if bad := np.count_nonzero(~np.isfinite(scores)):
            raise GbmError(
                f"the model {self.name} gave NaN or infinity for {bad:,} of {len(values):,} rows; each needs a number"
            )
        return scores.ravel()

    def _output(self, values: np.ndarray) -> Any:
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(values))[:, 1]
        return getattr(self.estimator, "decision_function", self.estimator.predict)(values)

    def explain(self, values: np.ndarray) -> np.ndarray:
        """By the quickest of shap's ways that adds up to the scores."""
        scores = self.predict(values)
        for quick_way in (self._exact_for_trees, self._sampled_at_once):
            with suppress(Exception):  # shap has no list of what it supports, and refuses with any kind of error.
                if np.abs((found := quick_way(values)).sum(1) - scores).max() <= TOLERANCE:
                    return found
        return super().explain(values)

    @cached_property
    def _tree_explainer(self) -> Any:
        import shap

        explainer = shap.TreeExplainer(self.estimator)
        return explainer if (getattr(explainer.model, "max_depth", None) or 0) <= DEEPEST_EXACT_TREE else None

    def _exact_for_trees(self, values: np.ndarray) -> np.ndarray:
        parts = np.asarray(self._tree_explainer.shap_values(values.astype(float), check_additivity=False), float)
        base = np.ravel(self._tree_explainer.expected_value)[-1]
        return np.column_stack([parts[..., -1] if parts.ndim == 3 else parts, np.full(len(values), base)])

    def _sampled_at_once(self, values: np.ndarray) -> np.ndarray:
        return sampled_shap(lambda versions: self.predict(np.concatenate(versions)).reshape(len(versions), -1), values)
