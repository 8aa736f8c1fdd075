"""`model.max_rows`, through a build."""

from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.engine.needs import Node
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
    assert trees["training_rows"] == 1000 < ridge["training_rows"]
