"""What every learner does."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from gbm_pipeline.models.data import NEUTRAL, TrainingSet
from gbm_pipeline.models.recipes import Recipe

ORDERINGS = 2
"""Of the features, each taken forwards and backwards, over which the default SHAP values are averaged."""
_GLOBAL_RANDOM_STATE = threading.Lock()


class OwnEstimator(NamedTuple):
    name: str
    pickled: bytes
    """Not yet fitted. Every fit loads a copy of its own, on whichever worker."""


@dataclass(frozen=True)
class FitOptions:
    recipe: Recipe
    seed: int
    device: str = "cpu"
    signs: Mapping[str, int] = field(default_factory=dict)
    estimator: OwnEstimator | None = None


class Learner(ABC):
    """`fit` gives a model in its library's own format; an instance is that model, loaded.

    A row's score never depends on which other rows are scored with it, unless `one_month_at_a_time`.
    """

    suffix: ClassVar[str] = ".json"
    slows_with_rows: ClassVar[bool] = True
    """Such a learner sees at most `model.max_rows`, or a run's time would grow with the square of its months."""
    one_month_at_a_time: ClassVar[bool] = False

    def __init__(self, saved: bytes, device: str = "cpu") -> None:
        self.saved = saved

    @classmethod
    @abstractmethod
    def fit(cls, data: TrainingSet, rows: slice, options: FitOptions) -> tuple[bytes, np.ndarray]:
        """The saved model, and each feature's importance: the gain, for trees."""

    @abstractmethod
    def predict(self, values: np.ndarray) -> np.ndarray: ...

    def explain(self, values: np.ndarray) -> np.ndarray:
        """Rows by (features + 1): SHAP values, then the base value. Each row adds up to its score.

        By default they are sampled by the shap package, against a stock whose features are all neutral.
        """
        return sampled_shap(lambda versions: np.array([self.predict(version) for version in versions]), values)


def sampled_shap(predict_each: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """`predict_each` takes versions of `values` with some features neutral, and gives versions by rows of scores."""
    import shap  # It takes seconds to import, and the built-in learners have faster ways.

    def scores(kept: np.ndarray) -> np.ndarray:
        return predict_each(np.where(kept[:, None] > 0, values, values.dtype.type(NEUTRAL)))

    # One model of which features are kept, with an output a row: every row gets the same orderings, at once.
    count, features = values.shape
    with _GLOBAL_RANDOM_STATE:  # shap seeds numpy's, and draws from it.
        state = np.random.get_state()
        explainer = shap.PermutationExplainer(scores, np.zeros((1, features)), seed=0)
        found = explainer(np.ones((1, features)), max_evals=ORDERINGS * (2 * features + 1), silent=True)
        np.random.set_state(state)
    return np.column_stack([found.values.reshape(features, count).T, found.base_values.reshape(count)])
