"""The regress-then-rank neural baseline: one hidden layer, fitted by scikit-learn and saved as JSON."""

import json

import numpy as np
from sklearn.neural_network import MLPRegressor

from gbm_pipeline.models.data import NEUTRAL, TrainingSet
from gbm_pipeline.models.learner import FitOptions, Learner

HIDDEN = 16
BATCH_ROWS = 512
FEWEST_STEPS = 300
INPUT_SCALE = 3.5
"""Gives uniform ranks about unit variance."""
ORDERINGS = 4


class Mlp(Learner):
    def __init__(self, saved: bytes, device: str = "cpu") -> None:
        model = json.loads(saved)
        self.inner, self.bias, self.outer = (np.array(model[name]) for name in ("inner", "bias", "outer"))
        self.base = model["base"]

    @classmethod
    def fit(cls, data: TrainingSet, rows: slice, options: FitOptions) -> tuple[bytes, np.ndarray]:
        inputs, label = (data.values[rows] - NEUTRAL) * INPUT_SCALE, data.label[rows]
        scale, batch = float(label.std()) or 1.0, min(BATCH_ROWS, len(label))
        network = MLPRegressor(
            hidden_layer_sizes=(HIDDEN,),
            alpha=1.0,
            batch_size=batch,
            learning_rate_init=0.01,
            random_state=options.seed,
        )
        for _ in range(-(-FEWEST_STEPS * batch // len(label))):
            network.partial_fit(inputs, label / scale)
        (inner, outer), (bias, base) = network.coefs_, network.intercepts_
        return cls.save(data.names, data.values[rows], inner, bias, outer[:, 0] * scale, float(base[0]) * scale)

    @staticmethod
    def save(
        names: tuple[str, ...], seen: np.ndarray, inner: np.ndarray, bias: np.ndarray, outer: np.ndarray, base: float
    ) -> tuple[bytes, np.ndarray]:
        """From weights that were fitted on the values `seen`, centred and multiplied by `INPUT_SCALE`."""
        # A feature that never varied keeps its random starting weights, which must not act on later data.
        inner = inner * INPUT_SCALE * (seen != NEUTRAL).any(0)[:, None]
        model = {
            "features": names,
            "inner": inner.tolist(),
            "bias": bias.tolist(),
            "outer": outer.tolist(),
            "base": base,
        }
        return json.dumps(model).encode(), np.abs(inner * outer).sum(1)

    def predict(self, values: np.ndarray) -> np.ndarray:
        return self._output(self.bias + np.einsum("nf,fh->nh", values - np.float64(NEUTRAL), self.inner))

    def explain(self, values: np.ndarray) -> np.ndarray:
        """Shapley values against the all-neutral stock, sampled over fixed orderings. They add up exactly."""
        count, features = values.shape
        centred = values - np.float64(NEUTRAL)
        result = np.zeros((features + 1, count))
        result[-1] = self._output(self.bias[None, :])
        rng = np.random.default_rng(0)
        for order in (rng.permutation(features) for _ in range(ORDERINGS // 2)):
            for direction in (order, order[::-1]):
                hidden, before = np.tile(self.bias, (count, 1)), result[-1]
                for feature in direction:
                    hidden += centred[:, feature, None] * self.inner[feature]
                    after = self._output(hidden)
                    result[feature] += (after - before) / ORDERINGS
                    before = after
        return result.T

    def _output(self, hidden: np.ndarray) -> np.ndarray:
        return self.base + np.einsum("nh,h->n", np.maximum(hidden, 0), self.outer)
