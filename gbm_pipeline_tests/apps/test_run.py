"""`gbm_pipeline.run`, with frames and objects as a notebook has them."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import gbm_pipeline
from gbm_pipeline.apps.pickles import means_the_same, pickled
from gbm_pipeline.errors import GbmError
from gbm_pipeline_tests.support import ROOT, assert_same_tables, gbm

CELL = """
import numpy as np
from sklearn.base import BaseEstimator

DAYS, UNUSED, KINDS = 63, 1, {"one", "two", "three"}

def helper(returns):
    return np.nanmean(returns > 0, axis=0)

def up_days(window):
    return helper(window.returns[-DAYS:]) * len(KINDS)

class Linear(BaseEstimator):
    def __init__(self, shrink=1.0):
        super().__init__()
        self.shrink = shrink

    def fit(self, x, y):
        x = np.nan_to_num(np.asarray(x, float) - 0.5)
        self.weights_ = np.linalg.solve(x.T @ x + self.shrink * DAYS * np.eye(x.shape[1]), x.T @ np.asarray(y))
        return self

    def predict(self, x):
        return np.nan_to_num(np.asarray(x, float) - 0.5) @ self.weights_
"""


def cell(text=CELL, file="<cell 1>"):
    defined = {"__name__": "__main__"}
    exec(compile(text, file, "exec"), defined)
    return defined


@pytest.fixture
def frames(small_source):
    tables = {name: pd.read_csv(small_source / f"{name}.csv") for name in ("securities", "splits")}
    return {"prices": pd.read_parquet(small_source / "prices.parquet"), **tables}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "function_changes", "class_changes"),
    [
        ("\ndef helper", "\n\n# A remark.\ndef helper", False, False),
        ("63, 1,", "63, 2,", False, False),
        ("63, 1,", "21, 1,", True, True),
        ("returns > 0", "returns < 0", True, False),
        ("shrink=1.0", "shrink=2.0", False, True),
        ("@ self.weights_", "@ -self.weights_", False, True),
    ],
)
def test_an_object_changes_with_its_meaning_only(old, new, function_changes, class_changes):
    before, after = cell(), cell(CELL.replace(old, new), "<cell 2>")
    for make, changes in ((lambda c: c["up_days"], function_changes), (lambda c: c["Linear"](), class_changes)):
        assert means_the_same(pickled(make(before), "it"), pickled(make(after), "it")) != changes


def test_loading_a_class_leaves_the_notebooks_own_as_it_is():
    defined = cell()
    first = pickled(defined["Linear"](), "it")
    pickle.loads(first)
    defined["DAYS"] = 5
    assert not means_the_same(first, pickled(defined["Linear"](), "it"))


def test_a_local_module_is_saved_whole(tmp_path, monkeypatch):
    (tmp_path / "my_tools.py").write_text("def scale(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    function = cell("import my_tools\ndef f(x):\n    return my_tools.scale(x)")["f"]
    first = pickled(function, "f")
    sys.modules["my_tools"].scale = abs
    assert not means_the_same(first, pickled(function, "f"))
    del sys.modules["my_tools"]
    (tmp_path / "my_tools.py").unlink()
    assert pickle.loads(first)(3) == 6


PRICES = pd.DataFrame({"ticker": "A", "date": pd.bdate_range("2020-01-02", periods=3), "close": 1.0})


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"price": PRICES}, "did you mean 'prices'"),
        ({"prices": PRICES, "spread_bps": 5}, "did you mean 'costs.spread_bps'"),
        ({"prices": PRICES, "costs": {"spread_bps": -5}}, "costs.spread_bps = -5"),
        ({"prices": PRICES, "source": "demo"}, "not both"),
        ({"securities": PRICES}, "give prices too"),
        ({"prices": [1, 2]}, "must be a DataFrame"),
        ({"prices": PRICES.assign(close=[1, "x", None])}, "one type"),
        ({"prices": PRICES.drop(columns="close")}, "no column 'close'"),
        ({"prices": PRICES, "models": [3]}, "not int"),
        ({"prices": PRICES, "models": []}, "models is empty"),
        ({"prices": PRICES, "models": [cell()["Linear"](1), cell()["Linear"](2)]}, "both named Linear"),
        ({"prices": PRICES, "factors": {"../up": abs}}, "cannot be a name"),
        ({"prices": PRICES, "factors": {"up": lambda window, held=(n for n in "a"): 0}}, "up cannot be saved"),
    ],
)
def test_a_mistake_is_named(keywords, words):
    with pytest.raises(GbmError, match=words):
        gbm_pipeline.run(**keywords)


@pytest.mark.slow
def test_frames_give_what_the_folder_gives_and_only_a_change_refits(frames, small, small_source, tmp_path):
    others = {"companyfacts": small_source / "companyfacts.zip", "macro": small_source / "macro"}

    def run(prices, **more):
        return gbm_pipeline.run(**frames | others | {"prices": prices} | more, synthetic=True, models="ridge")

    first = run(frames["prices"].set_index(["date", "ticker"]))
    pd.testing.assert_frame_equal(first.monthly(), small.monthly("ridge"))
    assert_same_tables(first, small, tables=["factor_panel", "monthly_returns"])
    assert first.built["fits"] > 12 and "Synthetic data" in first._repr_html_()
    assert not run(frames["prices"].set_index(["date", "ticker"])).built

    late = pd.to_datetime(frames["prices"]["date"]) >= "2021-11-10"
    moved = frames["prices"].copy()
    moved.loc[late & (moved["ticker"] == moved["ticker"][late].iloc[0]), ["close", "adj_close"]] *= 1.1
    assert 0 < run(moved).built["fits"] <= 2
    assert "sectors" not in run(moved, securities=None).snapshot.source.provides
    pd.testing.assert_frame_equal(first.table("monthly_returns"), small.table("monthly_returns"))


@pytest.mark.slow
def test_objects_refit_only_when_redefined_and_the_commands_can_load_them(frames, tmp_path):
    short = {"end": "2020-12", "data_dir": tmp_path / "data", "progress": False}

    def run(defined):
        return gbm_pipeline.run(frames["prices"], models=defined["Linear"](), factors=defined["up_days"], **short)

    first = run(cell())
    assert first.model() == "linear" and "up_days" in first.attribution().shap
    frames["prices"].to_parquet(tmp_path / "prices.parquet")
    again = f"""{CELL}
import gbm_pipeline, pandas
study = gbm_pipeline.run(pandas.read_parquet("prices.parquet"), models=Linear(), factors=up_days, end="2020-12")
assert not study.built and study.trials == 1, study.built
"""
    subprocess.run([sys.executable, "-c", again], env={**os.environ, "PYTHONPATH": str(ROOT)}, check=True)

    second = run(cell(CELL.replace("returns > 0", "returns < 0")))
    assert second.built["fits"] >= len(second.scored_months) and second.trials == 2
    ups, downs = (study.table("factor_panel")["up_days"] for study in (first, second))
    assert np.corrcoef(ups, downs)[0, 1] < -0.9
    third = run(cell(CELL.replace("returns > 0", "returns < 0").replace("@ self.weights_", "@ -self.weights_")))
    assert "factor_panel" not in third.built
    assert third.table("oos_predictions")["score"].corr(second.table("oos_predictions")["score"]) < -0.9
    assert "up_days" in gbm("factor", "up_days", cwd=tmp_path).stdout


@pytest.mark.slow
def test_a_factor_is_judged_from_frames_with_no_run(frames, small):
    sheet = gbm_pipeline.factor("mom_12_1", cell()["up_days"], **frames, evaluation={"holdout": "2021-06"})
    expected = gbm_pipeline.open(small.snapshot.root).scenario(last="2021-05").factor("mom_12_1").monthly["rank_ic"]
    assert sheet.monthly.query("factor == 'mom_12_1'")["rank_ic"].tolist() == expected.tolist()
    assert sheet.names == ["mom_12_1", "up_days"] and sheet.beyond_score is None


@pytest.mark.slow
def test_a_frame_of_scores_is_judged_like_the_model_that_made_it(small, small_source):
    scores = small.table("oos_predictions", "ridge")
    given = scores[["ticker", "score"]].assign(date=scores["month"] + pd.offsets.MonthEnd())
    study = gbm_pipeline.run(small_source, models={"mine": given}, progress=False)
    assert study.monthly("mine")["rank_ic"].to_numpy() == pytest.approx(small.monthly("ridge")["rank_ic"])
