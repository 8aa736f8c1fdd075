from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from scipy.stats import median_abs_deviation, rankdata, spearmanr, zscore
from sklearn.linear_model import LinearRegression, Ridge

from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.config.research import Model
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.models.catalogue import MODELS
from gbm_pipeline.models.data import TrainingSet
from gbm_pipeline.models.labels import training_set
from gbm_pipeline.models.recipes import recipe_for
from gbm_pipeline.models.selection import stable_features
from gbm_pipeline.models.tuning import purged_folds, search
from gbm_pipeline.models.walk_forward import FitJob, fit_month

MONTHS, NAMES = 30, 200


@pytest.fixture(scope="module")
def data():
    """Feature 0 helps, feature 1 hurts, features 2 and 3 matter together, feature 4 is noise."""
    rng = np.random.default_rng(0)
    values = (rng.integers(1, 65, (MONTHS * NAMES, 5)) / 64).astype(np.float32)  # Many fall exactly on bin edges.
    x = values - 0.5
    returns = x[:, 0] - x[:, 1] + 3 * x[:, 2] * x[:, 3] + rng.normal(0, 0.7, len(x))
    month = np.repeat(np.arange(MONTHS), NAMES)
    percentile = ((pd.Series(returns).groupby(month).rank() - 0.5) / NAMES).to_numpy(np.float32)
    return TrainingSet(tuple("abcde"), values, month, percentile - 0.5, percentile, 1)


def fitted(data, model, **settings):
    if package := MODELS[model].extra_package:
        pytest.importorskip(package)
    return MODELS[model].learner(fit_month(data, FitJob(model, MONTHS - 5, Model(**settings))).saved)


@pytest.mark.parametrize("model", ["lightgbm", "xgboost", "lightgbm_rank", "xgboost_rank"])
@pytest.mark.parametrize(
    "settings",
    [{}, {"recipe": "classic", "trees": 60}, {"depth": 1}, {"depth": 6, "leaf_rows": 5}, {"depth": 8, "leaf_rows": 5}],
    ids=str,
)
def test_tree_shap_equals_the_shap_librarys(data, model, settings):
    learner, values = fitted(data, model, **settings), data.values[-300:]
    expected = shap.TreeExplainer(learner.booster)(values)
    ours = learner.explain(values)
    np.testing.assert_allclose(ours[:, :-1], expected.values, atol=2e-6)
    np.testing.assert_allclose(ours[:, -1], np.ravel(expected.base_values), atol=2e-6)
    assert np.abs(ours[:, :-1]).max() > 0.01


@pytest.mark.parametrize("model", ["lightgbm", "xgboost"])
def test_trees_that_never_split_are_explained(data, model):
    flat = replace(data, label=np.full_like(data.label, 0.25))
    np.testing.assert_allclose(fitted(flat, model).explain(data.values[:3]), [[0, 0, 0, 0, 0, 0.25]] * 3, atol=1e-7)


@pytest.mark.parametrize("model", [name for name, spec in MODELS.items() if spec.fitted and not spec.members])
def test_each_learner_learns_both_ends_and_its_shap_adds_up(data, model):
    learner, unseen = fitted(data, model), data.rows(MONTHS - 5, MONTHS)
    values, outcome = data.values[unseen], data.percentile[unseen]
    scores = learner.predict(values)
    np.testing.assert_allclose(learner.explain(values).sum(1), scores, atol=1e-5)
    np.testing.assert_array_equal(learner.predict(values[7:20]), scores[7:20])
    assert spearmanr(scores, outcome).statistic > 0.35
    ordered = outcome[np.argsort(scores)] - 0.5
    assert -ordered[:100].mean() == pytest.approx(ordered[-100:].mean(), rel=0.35)


def test_ridge_equals_scikit_learns(data):
    rows = data.rows(0, MONTHS - 6)
    expected = Ridge(alpha=1).fit(data.values[rows].astype(float), data.label[rows].astype(float))
    ours = fitted(data, "ridge")
    np.testing.assert_allclose(ours.predict(data.values), expected.predict(data.values.astype(float)), atol=1e-9)
    masker = shap.maskers.Independent(data.values[rows].astype(float), max_samples=rows.stop)
    linear = shap.LinearExplainer(expected, masker).shap_values(data.values[:50].astype(float))
    np.testing.assert_allclose(ours.explain(data.values[:50])[:, :-1], linear, atol=1e-9)


def test_stored_scores_and_shap_are_the_mean_over_the_twelve_saved_models(small):
    month, catalog = "2021-12", open_catalog(small.settings)
    features = list(small.table("fits", "lightgbm", month)["feature"])
    values = small.table("normalised_panel", first=month)[features].fillna(0.5).to_numpy(np.float32)
    means = []
    for model, load in (("lightgbm", lightgbm.Booster), ("xgboost", xgboost.Booster)):
        files = [fit.attachment for key, fit in catalog.fresh(Node("fits", model)).items() if key >= "2021-01"]
        assert len(files) == 12
        explained = [shap.TreeExplainer(load(model_file=str(small.snapshot.root / file)))(values) for file in files]
        means.append(np.mean([each.values for each in explained], axis=0))
        np.testing.assert_allclose(small.table("shap_values", model, month)[features], means[-1], atol=1e-6)
        scores = means[-1].sum(1) + np.mean([each.base_values for each in explained], axis=0)
        np.testing.assert_allclose(small.table("oos_predictions", model, month)["score"], scores, atol=1e-6)
    np.testing.assert_allclose(small.table("shap_values", "ensemble", month)[features], np.mean(means, 0), atol=1e-6)
    assert {"mom_1m", "reversal_1m"} & set(features) == {"reversal_1m"}


def test_thirty_stocks_get_distinct_scores(data):
    rows = np.flatnonzero(np.arange(len(data.month)) % NAMES < 30)[: 12 * 30]
    few = TrainingSet(data.names, data.values[rows], data.month[rows], data.label[rows], data.percentile[rows], 1)
    for model in ("lightgbm", "xgboost"):
        assert len(set(fitted(few, model).predict(data.values[-30:]))) > 25


def winsorised(series):
    return series.clip(series.mean() - 3 * series.std(), series.mean() + 3 * series.std())


@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("target", ["raw", "rank", "standardised"])
def test_labels_are_the_coming_months_returns(small, horizon, target):
    panel, returns = small.table("normalised_panel"), small.table("monthly_returns")
    panel["sector"] = panel["sector"].replace({"Energy": "Materials", "Consumer": "Materials"})
    found = training_set(panel, returns, ["mom_3m"], recipe_for(Model(target=target), "ridge"), horizon)
    growth = 1 + returns.pivot(index="month", columns="ticker", values="total_return").fillna(0)
    rows = panel[panel["month"] == "2021-02-01"]
    forward = (growth.loc["2021-03-01":].head(horizon).prod() - 1)[rows["ticker"]].reset_index(drop=True)
    sector = rows["sector"].where(rows["sector"].map(rows["sector"].value_counts()) >= 10, "pooled").to_numpy()
    assert {"Materials", "pooled"} <= set(sector)
    over = forward - winsorised(forward).groupby(sector).transform("mean")
    clipped = winsorised(over)
    expected = {
        "raw": over,
        "rank": (over.rank() - 0.5) / len(over) - 0.5,
        "standardised": (clipped - clipped.mean()) / clipped.std(ddof=0),
    }
    volatility = rows[["realized_vol", "idio_vol"]]
    explained = LinearRegression().fit(volatility, expected[target]).predict(volatility) - expected[target].mean()
    label = expected[target] - explained / 2
    sizes = np.hstack([rows[["dollar_volume", "size"]].fillna(0.5) ** power for power in (1, 2, 3)])
    label -= LinearRegression().fit(sizes, label).predict(sizes) - label.mean()
    np.testing.assert_allclose(found.label[found.rows(613, 613)], label, atol=1e-6)
    assert found.month.max() == 623 - horizon


def test_the_default_label_is_the_clipped_return_plus_a_prior_that_judges_nothing(small):
    panel, returns = small.table("normalised_panel"), small.table("monthly_returns")
    rows = panel[panel["month"] == "2021-02-01"].set_index("ticker").fillna(0.5)
    next_month = returns["month"] == "2021-03-01"
    returns.loc[next_month & (returns["ticker"] == rows.index[0]), "total_return"] = 2620.0  # A false price.
    plain = Model(sector_neutral=False, volatility_neutral=0, survivor_proof=False)
    names = ["mom_12_1", "idio_vol", "dollar_volume", "lottery"]
    found = training_set(panel, returns, names, recipe_for(plain, "ridge"), 1)
    forward = returns[next_month].set_index("ticker")["total_return"][rows.index]
    limit = 5 * median_abs_deviation(forward)
    earned = zscore(forward.clip(forward.median() - limit, forward.median() + limit))
    prior = zscore(rows["mom_12_1"] - rows["idio_vol"])
    np.testing.assert_allclose(found.label[found.rows(613, 613)], earned + 0.02 * prior, atol=1e-6)
    np.testing.assert_allclose(found.percentile[found.rows(613, 613)] * len(rows) + 0.5, rankdata(earned), 1e-6)


def test_selection_keeps_stable_features_and_the_fit_ignores_the_rest(data):
    assert list(stable_features(data, np.arange(MONTHS), min_t=3)) == [True, True, False, False, False]
    for model in ("lightgbm", "ridge", "mlp"):
        explained = fitted(data, model, select=True, select_min_t=3).explain(data.values[:200])
        assert np.abs(explained[:, 2:5]).max() < 1e-12 < np.abs(explained[:, :2]).max()


def test_inner_folds_are_purged():
    folds = purged_folds(np.arange(48), horizon=6)
    assert [(train[-1], test[0], test[-1]) for train, test in folds] == [(18, 24, 31), (26, 32, 39), (34, 40, 47)]


def test_a_search_records_every_trial_and_prefers_trees_deep_enough_for_the_interaction(data):
    trials = pd.DataFrame(search(data, FitJob("lightgbm", MONTHS, Model(tune="grid", depth=3))))
    assert len(trials.drop_duplicates(["rate", "trees", "depth"])) == 8
    assert trials.loc[trials["chosen"], ["depth", "rank_ic"]].to_numpy().tolist() == [[3, trials["rank_ic"].max()]]


@pytest.mark.parametrize("settings", [{}, {"recipe": "classic", "trees": 20}])
def test_xgboosts_spare_rows_leave_no_trace(data, settings):
    job = FitJob("xgboost", 20, Model(**settings))
    alone = data.keeping(data.rows(0, 19), np.ones(5, bool))
    assert fit_month(data, job).saved == fit_month(alone, job).saved


@pytest.mark.parametrize("model", ["lightgbm", "xgboost", "ridge", "lightgbm_rank", "xgboost_rank"])
def test_being_small_or_volatile_never_raises_a_score(model):
    values = np.random.default_rng(0).random((6000, 3), np.float32)
    label = values[:, 1] - values[:, 0] + values[:, 2] - 0.5
    month, percentile = np.repeat(np.arange(20), 300), (label.argsort().argsort() + 0.5) / len(label)
    data = TrainingSet(("size", "realized_vol", "mom_3m"), values, month, label, percentile, 1)
    learner = MODELS[model].learner(fit_month(data, FitJob(model, 20, Model())).saved)
    for column, moved in enumerate([0.01, 0.99]):
        changed = np.where(np.arange(3) == column, np.float32(moved), values)
        assert (learner.predict(changed) <= learner.predict(values) + 1e-9).all()
    assert np.corrcoef(learner.predict(values), values[:, 2])[0, 1] > 0.8
