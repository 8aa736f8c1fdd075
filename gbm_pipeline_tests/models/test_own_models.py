"""Users' own models: a learner with only `fit` and `predict`, and a factor that fits one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gbm_pipeline.models.learner import Learner
from gbm_pipeline_tests.support import csv_of, gbm

pytestmark = pytest.mark.slow
OWN_FACTOR = """
import lightgbm
import numpy as np


def fitted(window):
    before, last = np.nan_to_num(window.monthly_returns[-2:])
    model = lightgbm.LGBMRegressor(n_estimators=3, min_child_samples=3, n_jobs=1, verbose=-1)
    return model.fit(before[:, None], last).predict(last[:, None])
"""


class Curved(Learner):
    @classmethod
    def fit(cls, data, rows, options):
        return b"2", np.ones(5)

    def predict(self, values):
        a, b, c, d, _ = values.astype(float).T
        return float(self.saved) * a + b * c * d


def test_a_learner_needs_only_fit_and_predict():
    learner, values = Curved(b"2"), np.random.default_rng(0).random((40, 5), np.float32)
    values[3] = 0.5
    found = learner.explain(values)
    np.testing.assert_allclose(found.sum(1), learner.predict(values), atol=1e-9)
    np.testing.assert_allclose(found[:, 0], 2 * (values[:, 0] - 0.5), atol=1e-6)
    np.testing.assert_allclose(found[:, 4:], [[0, 1.125]] * 40, atol=1e-9)
    with ThreadPoolExecutor(2) as threads:
        halves = list(threads.map(learner.explain, [values[:1], values[1:]]))
    np.testing.assert_array_equal(np.vstack(halves), found)


def test_a_factor_can_use_lightgbms_scikit_learn_interface(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_FACTOR)
    settings = ["demo.stocks=30", "demo.months=18", "model.min_months=3", "features.functions=mine.py:fitted"]
    gbm("run", "--source", "demo", "--model", "lightgbm", *(f"--set={each}" for each in settings), cwd=tmp_path)
    found = csv_of("query", "SELECT count(DISTINCT fitted) AS n FROM factor_panel", "--data-dir", tmp_path / "data")
    assert found["n"][0] > 5
