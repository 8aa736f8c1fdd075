"""Ridge, and the rules that need no fit."""

import json
from functools import partial

import numpy as np

from gbm_pipeline.models.data import NEUTRAL, TrainingSet
from gbm_pipeline.models.learner import FitOptions, Learner

RIDGE_ALPHA = 1.0


class Linear(Learner):
    """score = base + sum of weight x (value - centre). Each term is that feature's exact SHAP value."""

    slows_with_rows = False

    def __init__(self, saved: bytes, device: str = "cpu") -> None:
        model = json.loads(saved)
        self.base, self.weights, self.centre = model["base"], np.array(model["weights"]), np.array(model["centre"])

    @staticmethod
    def save(names: tuple[str, ...], base: float, weights: np.ndarray, centre: np.ndarray) -> tuple[bytes, np.ndarray]:
        model = {"features": names, "base": base, "weights": weights.tolist(), "centre": centre.tolist()}
        return json.dumps(model).encode(), np.abs(weights)

    def predict(self, values: np.ndarray) -> np.ndarray:
        return self.base + ((values - self.centre) * self.weights).sum(1)

    def explain(self, values: np.ndarray) -> np.ndarray:
        return np.column_stack([(values - self.centre) * self.weights, np.full(len(values), self.base)])


def _cross_products(data: TrainingSet, month: int) -> np.ndarray:
    """Of one month's features, label and a constant. They never change, so each month's are worked out once."""
    rows = data.rows(month, month)
    label = data.label[rows]
    block = np.column_stack([data.values[rows] - np.float64(NEUTRAL), label, np.ones(len(label))])
    return block.T @ block


class Ridge(Linear):
    @classmethod
    def fit(cls, data: TrainingSet, rows: slice, options: FitOptions) -> tuple[bytes, np.ndarray]:
        first, last = data.month[[rows.start, rows.stop - 1]]
        each = [data.cached(("products", m), partial(_cross_products, data, m)) for m in range(first, last + 1)]
        total = np.sum(each, axis=0)
        means = total[-1, :-1] / total[-1, -1]
        centred = total[:-1, :-1] - total[-1, -1] * np.outer(means, means)
        signs, free = np.array(options.recipe.signs(data.names)), np.arange(len(data.names))
        while True:  # A weight of a forbidden sign is held at zero, and the rest are fitted again.
            weights = np.zeros(len(signs))
            weights[free] = np.linalg.solve(
                centred[np.ix_(free, free)] + RIDGE_ALPHA * np.eye(len(free)), centred[free, -1]
            )
            if (weights * signs >= 0).all():
                break
            free = free[free != (weights * signs).argmin()]
        return cls.save(data.names, means[-1], weights, means[:-1] + NEUTRAL)


class Rule(Linear):
    """The mean of signed factor ranks."""

    @classmethod
    def fit(cls, data: TrainingSet, rows: slice, options: FitOptions) -> tuple[bytes, np.ndarray]:
        signs = np.array([options.signs.get(name, 0) for name in data.names], float)
        return cls.save(data.names, 0.0, signs / max(np.abs(signs).sum(), 1), np.full(len(signs), NEUTRAL))


class Noise(Learner):
    """Scores one month at a time. No feature contributes, so the whole score is base value."""

    def __init__(self, saved: bytes, device: str = "cpu") -> None:
        self.seed = json.loads(saved)["seed"]

    @classmethod
    def fit(cls, data: TrainingSet, rows: slice, options: FitOptions) -> tuple[bytes, np.ndarray]:
        return json.dumps({"seed": options.seed}).encode(), np.zeros(len(data.names))

    def predict(self, values: np.ndarray) -> np.ndarray:
        return np.random.default_rng(self.seed).random(len(values)) - 0.5

    def explain(self, values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.zeros(values.shape), self.predict(values)])
