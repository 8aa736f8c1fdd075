"""`model.max_rows`: what a fit sees of a large panel."""

import numpy as np
import pytest

from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.config.research import Model
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.models.data import TrainingSet
from gbm_pipeline.models.walk_forward import FitJob, fit_month
from gbm_pipeline_tests.support import build_quickly, settings_for


def test_trees_see_a_sample_that_no_later_month_changes_and_ridge_sees_every_row(small_source, tmp_path):
    chosen = {"models": ["lightgbm", "ridge"], "start": "2021-09", "model": {"max_rows": 1000, "vintages": 2}}
    whole = settings_for(small_source, tmp_path / "whole", **chosen)
    early = settings_for(small_source, tmp_path / "early", end="2021-09", **chosen)
    scores = [
        build_quickly(each, "oos_predictions")[0].table("oos_predictions", last="2021-09") for each in (whole, early)
    ]
    assert len(scores[0]) and scores[0].equals(scores[1])
    trees, ridge = (open_catalog(whole).fresh(Node("fits", model))["2021-12"].metadata for model in chosen["models"])
    assert 950 < trees["training_rows"] <= 1000 < ridge["training_rows"]


def panel(months, names=400):
    rng = np.random.default_rng(0)
    values = rng.random((60 * names, 4), np.float32)
    label = (values[:, 0] * values[:, 1] + rng.normal(size=len(values))).astype(np.float32)
    parts = values, np.repeat(np.arange(60), names), label, label
    return TrainingSet(tuple("abcd"), *(part[: months * names] for part in parts), 1)


@pytest.mark.parametrize("model", ["xgboost", "lightgbm"])
@pytest.mark.parametrize(
    "chosen",
    [{"max_rows": 5000}, {"max_rows": 5000, "window": 24}, {"window": 24}, {"window": 24, "recipe": "classic"}],
)
def test_a_fit_on_rows_binned_for_other_months_is_the_fit_made_alone(model, chosen):
    settings, shared = Model(vintages=3, trees=5, **chosen), panel(60)
    for month in range(30, 42):
        job = FitJob(model, month, settings)
        assert fit_month(shared, job).saved == fit_month(panel(month), job).saved


def test_a_sample_leaves_no_name_out_when_the_golden_step_fits_their_number():
    drawn = panel(60, 987).sample(slice(0, 60 * 987), 15_000, 0).drawn(slice(None)).rows
    assert len(set(drawn % 987)) == 987


def test_the_fits_of_one_score_share_the_rows_out():
    data = panel(60)
    samples = [data.sample(slice(0, 24_000), 2000, turn / 12) for turn in range(12)]
    seen = np.concatenate([sample.drawn(slice(None)).rows for sample in samples])
    assert len(set(seen)) == len(seen) > 23_800
    assert all(30 <= count <= 36 for sample in samples for count in np.bincount(sample.month)[1:])
