"""What every learner does."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from gbm_pipeline.models.data import NEUTRAL, TrainingSet
from gbm_pipeline.models.recipes import Recipe

ORDERINGS = 2
"""Of the features, each taken forwards and backwards, over which the default SHAP values are averaged."""
_GLOBAL_RANDOM_STATE = threading.Lock()


@dataclass(frozen=True)
class FitOptions:
    recipe: Recipe
    seed: int
    device: str = "cpu"
    signs: Mapping[str, int] = field(default_factory=dict)


class Learner(ABC):
    """`fit` gives a model in its library's own format; an instance is that model, loaded.

    A row's score never depends on which other rows are scored with it.
    """

    suffix: ClassVar[str] = ".json"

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
        import shap  # It takes seconds to import, and the built-in learners have faster ways.

        def scores(kept: np.ndarray) -> np.ndarray:
            return np.array([self.predict(np.where(keep > 0, values, values.dtype.type(NEUTRAL))) for keep in kept])

        # One model of which features are kept, with an output a row: every row gets the same orderings, at once.
        count, features = values.shape
        with _GLOBAL_RANDOM_STATE:  # shap seeds numpy's, and draws from it.
            state = np.random.get_state()
            explainer = shap.PermutationExplainer(scores, np.zeros((1, features)), seed=0)
            found = explainer(np.ones((1, features)), max_evals=ORDERINGS * (2 * features + 1), silent=True)
            np.random.set_state(state)
        return np.column_stack([found.values.reshape(features, count).T, found.base_values.reshape(count)])
