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

        features = values.shape[1]
        result = np.empty((len(values), features + 1))
        # shap draws from numpy's global state. Seeding each row keeps it independent of other rows and threads.
        with _GLOBAL_RANDOM_STATE:
            state = np.random.get_state()
            explainer = shap.PermutationExplainer(self.predict, np.full((1, features), NEUTRAL, values.dtype))
            for row in range(len(values)):
                np.random.seed(0)
                found = explainer(values[row : row + 1], max_evals=ORDERINGS * (2 * features + 1), silent=True)
                result[row] = [*found.values[0], found.base_values[0]]
            np.random.set_state(state)
        return result
