"""What every learner does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from gbm_pipeline.models.data import TrainingSet
from gbm_pipeline.models.recipes import Recipe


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

    @abstractmethod
    def __init__(self, saved: bytes, device: str = "cpu") -> None: ...

    @classmethod
    @abstractmethod
    def fit(cls, data: TrainingSet, rows: slice, options: FitOptions) -> tuple[bytes, np.ndarray]:
        """The saved model, and each feature's importance: the gain, for trees."""

    @abstractmethod
    def predict(self, values: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def explain(self, values: np.ndarray) -> np.ndarray:
        """Rows by (features + 1): SHAP values, then the base value. Each row adds up to its score."""
