"""`--model FILE.py:NAME` and `FILE.pkl`."""

import pickle

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.linear_model import Ridge

from gbm_pipeline.assets.graph import asset_graph, open_catalog
from gbm_pipeline.config.loading import validate
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.engine.settings import load_settings
from gbm_pipeline.errors import GbmError
from gbm_pipeline.models.catalogue import MODELS
from gbm_pipeline.results.audit import audit
from gbm_pipeline_tests.support import build_quickly, csv_of, gbm, invoke, settings_for

MINE = """
import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

linear = Ridge()
forest = RandomForestRegressor(4, max_depth=3, max_features=4, n_jobs=-1)
classifier = make_pipeline(StandardScaler(), LogisticRegression())
number = 3


def cat():
    from catboost import CatBoostRegressor

    return CatBoostRegressor(iterations=5, depth=2)


class First:
    def fit(self, X, y):
        X[:] = 0

    def predict(self, X):
        return X[:, 0] / X[:, 0].max() + X[:, 1].std()


class Blank(First):
    def predict(self, X):
        return np.where(X[:, 0] > 0.9, np.nan, 1)


class Wide(First):
    def predict(self, X):
        return X


class Broken(First):
    def fit(self, X, y):
        raise ValueError("no\\nluck")
"""
WITH_HELPER = """
from parts import tilt


class Tilted:
    def fit(self, X, y):
        pass

    def predict(self, X):
        return tilt.by() * X[:, 0]


def last(window):
    return tilt.by() * window.monthly_returns[-1]
"""


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path / "mine.py"


@pytest.fixture
def build(small_source, tmp_path):
    def built(*models, target="shap_values", **sections):
        sections = {"start": "2021-10", "model": {"vintages": 2, "survivor_proof": False}} | sections
        return build_quickly(settings_for(small_source, tmp_path / "data", models=models, **sections), target)[0]

    return built


def scores_of(results, model):
    return results.table("oos_predictions", model)["score"]


def test_files_are_relative_to_the_settings_and_go_by_name(tmp_path):
    (file := tmp_path / "gbm.toml").write_text('models = ["a/mine.py:Forest", "Ridge", "My scores.csv", "ridge.pkl"]')
    settings = load_settings(file, {"data_dir": tmp_path})
    assert settings.models == ("forest", "ridge", "my_scores", "my_ridge")
    chosen = load_settings(file, {"data_dir": tmp_path, "models": "forest"})
    assert (chosen.models, chosen.model_files["forest"]) == (("forest",), f"{tmp_path}/a/mine.py:Forest")
    assert not set(validate({"models": [f"{name}.csv" for name in MODELS]}).models) & set(MODELS)
    with pytest.raises(GbmError, match="would both be called 'model'"):
        validate({"models": ["a.py:model", "b.py:model"]})


@pytest.mark.slow
def test_scikit_learns_ridge_scores_as_the_built_in_one_from_a_file_or_a_pickle(build, mine, tmp_path):
    # What a pickled estimator has learned already is dropped.
    (tmp_path / "kept.pkl").write_bytes(cloudpickle.dumps(Ridge().fit([[0], [1]], [0, 1])))
    results = build(f"{mine}:linear", str(tmp_path / "kept.pkl"), "ridge")
    for model in ("linear", "kept"):
        np.testing.assert_allclose(scores_of(results, model), scores_of(results, "ridge"), atol=1e-9)
    assert results.trials == 3


@pytest.mark.slow
def test_a_forest_and_catboost_run_explain_and_pass_the_audit(build, mine, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    results = build(*(f"{mine}:{name}" for name in ("forest", "cat", "classifier", "First")), target=None)
    assert not capfd.readouterr().out and not (tmp_path / "catboost_info").exists()
    features, catalog = list(results.table("fits", "cat", "2021-12")["feature"]), open_catalog(results.settings)
    values = results.table("normalised_panel", first="2021-12")[features].fillna(0.5).to_numpy(np.float32)
    for model in ("forest", "cat"):
        fits = [catalog.fresh(Node("fits", model))[month].attachment for month in ("2021-11", "2021-12")]
        saved = [pickle.loads((tmp_path / "data" / file).read_bytes())[1] for file in fits]
        expected = np.mean([shap.TreeExplainer(each).shap_values(values) for each in saved], axis=0)
        np.testing.assert_allclose(results.table("shap_values", model, "2021-12")[features], expected, atol=1e-9)
        assert np.abs(expected).max() > 1e-3
    for model in results.settings.models:
        parts = results.table("shap_values", model).select_dtypes(float)
        np.testing.assert_allclose(parts.sum(axis=1), scores_of(results, model), atol=1e-6)
    own = values[:, 0] / values[:, 0].max() + values[:, 1].std()  # It sees one month, unharmed by its own fits.
    np.testing.assert_allclose(results.table("oos_predictions", "first", "2021-12")["score"], own, atol=1e-6)
    findings = list(audit(results, asset_graph(), 1, 9))
    assert [finding.status for finding in findings] == ["pass"] * 5, findings
    assert [line.partition(",")[0] for line in findings[1].details] == list(results.settings.models)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "message"),
    [
        (":Blank", r"^the model blank gave NaN or infinity for \d+ of \d+ rows"),
        (":Wide", "^the model wide must give one score a row"),
        (":Broken", r"^the model broken failed to fit [\d,]+ rows: ValueError: no luck$"),
        (":number", "needs fit"),
        (":absent", "defines no 'absent'"),
        ("", "as FILE.py:NAME"),
        ("x:forest", "No such file"),
    ],
)
def test_a_bad_estimator_gets_one_line(build, mine, name, message):
    with pytest.raises(GbmError, match=message):
        build(f"{mine}{name}", target="oos_predictions")


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["", "lib"])
def test_editing_an_imported_module_makes_models_and_features_stale(build, tmp_path, folder, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "restored afterwards")
    finds = f"import sys\nsys.path.insert(0, r'{tmp_path / folder}')" if folder else ""
    (file := tmp_path / "tilted.py").write_text(finds + WITH_HELPER)
    (parts := tmp_path / folder / "parts").mkdir(parents=True)
    (parts / "tilt.py").write_text("from .size import SIZE\ndef by(): return SIZE")
    found = []
    for size in (2, 4):
        (parts / "size.py").write_text(f"SIZE = {size}")
        model = build(f"{file}:Tilted", target="oos_predictions")
        panel = build("ridge", target="factor_panel", features={"functions": [f"{file}:last"]}).table("factor_panel")
        found.append((scores_of(model, "tilted"), panel["last"]))
    for before, after in zip(*found, strict=True):
        pd.testing.assert_series_equal(2 * before, after, atol=1e-8)
    assert model.trials == 2


@pytest.mark.slow
def test_a_pickled_function_is_a_feature_and_single_features_can_be_left_out(build, tmp_path):
    (tmp_path / "last.pkl").write_bytes(cloudpickle.dumps(lambda window: window.monthly_returns[-1]))
    features = {"functions": [str(tmp_path / "last.pkl")], "exclude": ["reversal_1m", "SIZE"]}
    results = build("ridge", target="oos_predictions", features=features)
    seen = set(results.table("fits")["feature"])
    assert {"last", "mom_12_1"} <= seen and not {"reversal_1m", "size"} & seen
    assert build("ridge", target="oos_predictions", features=features | {"exclude": []}).trials == 2
    with pytest.raises(GbmError, match=r"features\.exclude: unknown feature 'mom_12'; did you mean"):
        build("ridge", features={"exclude": ["mom_12"]})


@pytest.mark.slow
def test_the_commands_take_a_file_or_its_name(small_source, mine, tmp_path, monkeypatch):
    (tmp_path / "gbm.toml").write_text(
        f"source = '{small_source}'\nstart = '2021-10'\nmodels = ['ridge', 'mine.py:linear']\nmodel.vintages = 1"
    )
    gbm("run", cwd=tmp_path)
    monkeypatch.chdir(tmp_path)
    by_name = csv_of("picks", "--model", "linear")
    pd.testing.assert_frame_equal(csv_of("picks", "--model", "mine.py:linear"), by_name)
    pd.testing.assert_frame_equal(csv_of("picks", "--model", "mine.py:linear", "--published"), by_name)
    assert "linear" in invoke("explain", by_name["ticker"][0], "--model", "linear").stdout
    assert "stale" not in invoke("status").stdout
    mine.write_text(MINE.replace("Ridge()", "Ridge(1e4)"))
    assert "stale" in invoke("status").stdout
    assert "were made: mine.py." in invoke("picks", "--model", "linear").stderr
    assert not csv_of("picks", "--model", "mine.py:linear").equals(by_name)
