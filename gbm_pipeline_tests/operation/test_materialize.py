"""Dagster's own ways in give the numbers that `gbm run` gives."""

import shutil
import subprocess

import dagster as dg
import pandas as pd
import pytest

from gbm_pipeline.assets.wiring.launch import QUIET
from gbm_pipeline.assets.wiring.session import range_tags
from gbm_pipeline.assets.wiring.ui import settings_environment
from gbm_pipeline.common import months
from gbm_pipeline.results import Results
from gbm_pipeline_tests.operation.helpers import (
    FIRST,
    LAST,
    edit_prices,
    environment,
    failure_of,
    load,
    materialise,
    quick_settings,
)
from gbm_pipeline_tests.support import ROOT, assert_same_tables

MATERIALIZE = "dagster asset materialize -m gbm_pipeline.definitions"


def shell(command, folder, **variables):
    return subprocess.run(command, shell=True, cwd=folder, env=environment(**variables), capture_output=True, text=True)


def test_assets_are_described_and_partitioned_by_month(tiny_source, tmp_path):
    specs = load(quick_settings(tiny_source, tmp_path)).resolve_all_asset_specs()
    assert {"raw_prices", "oos_predictions", "portfolio_report", "report"} <= {spec.key.path[0] for spec in specs}
    for spec in (spec for spec in specs if spec.group_name != "report"):
        assert all(column.description for column in spec.metadata["dagster/column_schema"].columns)
        assert "Synthetic data. One row per" in spec.description and spec.group_name != "default"
        assert spec.metadata["dagster/column_schema"].columns[0].name == "month"
        assert spec.partitions_def.get_partition_keys() == [f"{month}-01" for month in months.span(FIRST, LAST)]


@pytest.mark.slow
def test_each_month_carries_its_own_numbers(tiny_source, data_dir, undisturbed):
    result = materialise(load(quick_settings(tiny_source, data_dir)), "2021-10", LAST, select="portfolio_report")
    made = sorted(result.asset_materializations_for_node("portfolio_report"), key=lambda event: event.partition)
    events = [event for event in made if event.asset_key.path == ["portfolio_report"] and event.partition > "2021-10"]
    returns = undisturbed.table("portfolio_report", first="2021-10")["net_return"]
    assert [event.metadata["ridge/net_return"].value for event in events] == list(returns)
    assert (data_dir / "report.html").exists()


def test_a_reversed_range_is_refused(tiny_source, tmp_path):
    result = materialise(load(quick_settings(tiny_source, tmp_path)), LAST, FIRST, select="raw_prices")
    assert "is reversed" in failure_of(result)
    assert not (tmp_path / "manifests").exists()


def test_an_unfinished_month_is_no_partition(source, tmp_path):
    edit_prices(source, lambda prices: prices[prices["date"] < f"{LAST}-31"])
    definitions = load(quick_settings(source, tmp_path / "data"))
    assert definitions.resolve_all_asset_specs()[0].partitions_def.get_last_partition_key() == "2021-11-01"
    assert "2021-12 is outside" in failure_of(materialise(definitions, LAST, LAST, select="raw_prices"))


def test_a_partial_run_under_other_settings_leaves_readers_the_whole_result(tiny_source, data_dir, undisturbed):
    settings = quick_settings(tiny_source, data_dir, portfolio={"quantiles": 3})
    assert materialise(load(settings), FIRST, FIRST, select="holdings").success
    assert_same_tables(Results.open(data_dir), undisturbed, tables=["holdings", "portfolio_report"])


@pytest.mark.slow
def test_a_backfill_fills_the_inputs_of_months_it_was_widened_to(tiny_source, tmp_path, undisturbed, instance):
    job = load(quick_settings(tiny_source, tmp_path)).resolve_implicit_global_asset_job_def()
    key = dg.AssetKey("portfolio_report")
    job.execute_in_process(
        QUIET, instance, tags=range_tags(LAST, LAST) | {"dagster/backfill": "b"}, asset_selection=[key]
    )
    assert_same_tables(Results.open(tmp_path), undisturbed, tables=["oos_predictions", "holdings"])
    assert len(instance.get_materialized_partitions(dg.AssetKey("raw_prices"))) == len(months.span(FIRST, LAST))
    check = dg.AssetCheckKey(dg.AssetKey("raw_prices"), "price_coverage")
    assert instance.get_latest_asset_check_evaluation_record(check).evaluation.passed


@pytest.mark.slow
def test_a_gap_upstream_is_filled_and_single_months_follow(tiny_source, tmp_path, undisturbed):
    variables = settings_environment(quick_settings(tiny_source, tmp_path / "my data"))
    filled = shell(f"{MATERIALIZE} --select portfolio_report --partition 2021-10-01", tmp_path, **variables)
    assert filled.returncode == 0, filled.stderr[-3000:]
    for month in ("2021-11", LAST):
        done = shell(f"{MATERIALIZE} --select '*portfolio_report' --partition {month}-01", tmp_path, **variables)
        assert done.returncode == 0, done.stderr[-3000:]
        assert Results.open(tmp_path / "my data").scored_months[-1] == month
    assert_same_tables(Results.open(tmp_path / "my data"), undisturbed)


@pytest.mark.slow
def test_the_whole_graph_builds_on_prices_alone(tiny_source, tmp_path):
    (tmp_path / "source").mkdir()
    shutil.copy(tiny_source / "prices.parquet", tmp_path / "source")
    (tmp_path / "quick.toml").write_text('models = ["ridge"]\n[model]\nmin_months = 3\n')
    shutil.copy(ROOT / "dagster.yaml", tmp_path)
    variables = {"GBM_CONFIG": "quick.toml", "GBM_SOURCE": "source", "GBM_DATA_DIR": "store"}
    done = shell(f"{MATERIALIZE} --select '*' --partition-range {FIRST}-01...{LAST}-01", tmp_path, **variables)
    assert done.returncode == 0, done.stderr[-3000:]
    assert Results.open(tmp_path / "store").monthly()["month"].max() == pd.Timestamp(LAST)


@pytest.mark.slow
def test_the_workspace_validates(tmp_path):
    done = shell(f"dagster definitions validate -w '{ROOT}/workspace.yaml'", tmp_path)
    assert done.returncode == 0 and "Validation successful" in done.stdout + done.stderr
    assert not (tmp_path / "data").exists()
