"""Any order, range or worker count gives the same numbers, and only what is stale is redone."""

import os
import random
from contextlib import closing

import pandas as pd
import pytest

from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.assets.run import run as run_pipeline
from gbm_pipeline.engine.build import Build
from gbm_pipeline.engine.plan import plan
from gbm_pipeline.engine.publish import take_snapshot
from gbm_pipeline.results import Results
from gbm_pipeline_tests.support import assert_same_tables, build_quickly, settings_for

QUICK = {"models": ["lightgbm"], "start": "2021-09", "model": {"vintages": 3}}


def redone(computed):
    return {node.table for node, made in computed.items() if made}


@pytest.mark.slow
def test_month_by_month_in_any_order_on_one_thread_equals_one_range(small, small_source, tmp_path):
    catalog = open_catalog(settings_for(small_source, tmp_path, compute={"workers": 1}))
    months = [month for month in catalog.months if month <= "2020-12"]
    for asset in plan(catalog).assets:
        for month in random.Random(asset).sample(months, len(months)):
            with closing(Build(catalog)) as build:
                build.run(plan(catalog, [asset], month, month))
    assert_same_tables(small, Results(take_snapshot(catalog)), "2020-12")


def test_start_never_changes_a_score(small, small_source, tmp_path):
    late, _ = build_quickly(settings_for(small_source, tmp_path, start="2021-10", models=["ensemble"]))
    for table in ("oos_predictions", "shap_values"):
        pd.testing.assert_frame_equal(late.table(table), small.table(table, "ensemble", "2021-10"), check_exact=True)
    assert [f"{month:%Y-%m}" for month in late.monthly()["month"]] == ["2021-11", "2021-12"]


def test_a_second_run_refits_nothing(small):
    outcome = run_pipeline(small.settings, activate=False)
    assert outcome.computed == {}
    assert outcome.snapshot.tables == small.snapshot.tables


def test_a_changed_setting_redoes_just_what_depends_on_it(small_source, tmp_path):
    first, _ = build_quickly(settings_for(small_source, tmp_path, **QUICK))
    reports = {"portfolio_report", "baseline_report", "monitors", "track_record"}
    books = {"holdings", "floored_holdings", "baseline_holdings", *reports}
    scores = {"fits", "oos_predictions", "shap_values", *books}
    panels = {"factor_panel", "normalised_panel", "feature_ic", "risk_model", "factor_covariance"}
    for change, expected in [
        ({"costs": {"spread_bps": 30}}, books),
        ({"portfolio": {"top_n": 4}}, books),
        ({"portfolio": {"top_n": 4}, "costs": {"spread_bps": 30}}, reports),
        ({"model": {"vintages": 3, "trees": 5}}, scores - {"baseline_report", "baseline_holdings"}),
        ({"universe": {"min_price": 20}}, panels | scores),
        ({"compute": {"workers": 1}}, set()),
    ]:
        assert redone(build_quickly(settings_for(small_source, tmp_path, **QUICK | change))[1]) == expected

    again, computed = build_quickly(settings_for(small_source, tmp_path, **QUICK))
    assert computed == {}
    assert again.snapshot.tables == first.snapshot.tables


def test_a_changed_price_redoes_its_month_and_later_ones_only(source_copy, tmp_path):
    settings = settings_for(source_copy, tmp_path / "data", **QUICK)
    build_quickly(settings)
    os.utime(source_copy / "prices.parquet")
    assert redone(build_quickly(settings)[1]) == {"raw_prices"}

    prices = pd.read_parquet(source_copy / "prices.parquet")
    prices.loc[prices.index[prices["date"].astype(str) == "2021-11-30"][:5], "adj_close"] *= 1.2
    prices.to_parquet(source_copy / "prices.parquet", index=False)
    results, computed = build_quickly(settings)
    assert {month for node, made in computed.items() if node.table != "raw_prices" for month in made} == {
        "2021-11",
        "2021-12",
    }
    assert_same_tables(results, build_quickly(settings_for(source_copy, tmp_path / "fresh", **QUICK))[0])


def test_a_plan_holds_just_the_upstream_months_that_are_read(small_source, tmp_path):
    planned = plan(open_catalog(settings_for(small_source, tmp_path)), ["monthly_returns"], "2020-03", "2020-03")
    assert planned.assets == ["raw_prices", "listings", "monthly_returns"]
    assert [len(planned.due(asset)) for asset in planned.assets] == [7, 1, 1]


def test_warm_up_months_are_empty_and_the_newest_month_is_scored(small):
    assert small.snapshot.months("factor_panel")[0] == "2019-09"
    assert (small.scored_months[0], small.scored_months[-1]) == ("2020-09", "2021-12")
    assert f"{small.monthly()['month'].min():%Y-%m}" == "2020-10"


def test_an_unfinished_month_is_no_partition(source_copy, tmp_path):
    prices = pd.read_parquet(source_copy / "prices.parquet")
    prices[prices["date"].astype(str) < "2021-12-31"].to_parquet(source_copy / "prices.parquet", index=False)
    assert open_catalog(settings_for(source_copy, tmp_path)).months[-1] == "2021-11"


def test_a_hold_out_hides_returns_but_not_scores(small):
    hidden = small.settings.model_copy(
        update={"evaluation": small.settings.evaluation.model_copy(update={"holdout": "2021-07"})}
    )
    results = Results(take_snapshot(open_catalog(hidden)))
    assert results.scored_months[-1] == "2021-12"
    for frame in (results.table("portfolio_report"), results.table("baseline_report"), results.what_if(hidden)):
        assert f"{frame['month'].max():%Y-%m}" == "2021-06"
