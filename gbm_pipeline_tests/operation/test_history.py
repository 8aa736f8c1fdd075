"""What Dagster's history says of each month is what the store holds."""

import shutil

import dagster as dg
import pytest

from gbm_pipeline.assets.run import run
from gbm_pipeline.assets.wiring.home import dagster_home
from gbm_pipeline.common import months
from gbm_pipeline.errors import DataCheckError
from gbm_pipeline.results import Results
from gbm_pipeline_tests.operation.helpers import (
    FIRST,
    LAST,
    check_results,
    failure_of,
    load,
    materialise,
    quick_settings,
    spoil,
)
from gbm_pipeline_tests.support import assert_same_tables, edit_prices

pytestmark = pytest.mark.slow
BAD = "2021-09"
PRICES_CHECK = dg.AssetCheckKey(dg.AssetKey("raw_prices"), "possible_prices")


@pytest.fixture
def instance(tmp_path):
    with dg.DagsterInstance.from_config(str(dagster_home(tmp_path / "data"))) as instance:
        yield instance


def red_months(definitions, instance):
    found = {}
    for spec in definitions.resolve_all_asset_specs():
        statuses = instance.get_status_by_partition(
            spec.key, spec.partitions_def.get_partition_keys(), spec.partitions_def
        )
        found[spec.key.path[0]] = sorted(
            key[:7] for key, status in (statuses or {}).items() if status and status.name == "FAILED"
        )
    return {asset: red for asset, red in found.items() if red}


def red_checks(definitions, instance):
    keys = list(definitions.resolve_asset_graph().asset_check_keys)
    results = instance.event_log_storage.get_asset_check_partition_info(keys)
    return [(r.check_key.name, r.partition_key[:7]) for r in results if r.latest_execution_status.name == "FAILED"]


def test_one_bad_month_stays_red_until_it_is_mended(source, tmp_path, instance):
    definitions = load(settings := quick_settings(source, tmp_path / "data"))
    run(settings)
    sound = shutil.copy2(source / "prices.parquet", tmp_path)
    edit_prices(source, spoil(BAD))

    def assert_only_it_is_red():
        red = red_months(definitions, instance)
        assert red["raw_prices"] == [BAD] and red["portfolio_report"] == months.span(BAD, LAST)
        assert min(map(min, red.values())) == BAD and "macro" not in red
        assert red_checks(definitions, instance) == [("possible_prices", BAD)]
        assert not instance.get_latest_asset_check_evaluation_record(PRICES_CHECK).evaluation.passed

    # The run's own range is the newest month only.
    with pytest.raises(DataCheckError):
        run(settings)
    assert_only_it_is_red()
    failed = instance.get_latest_asset_check_evaluation_record(PRICES_CHECK).evaluation.metadata
    assert failed["value"].value == pytest.approx(7 / 21, abs=0.02) and failed["limit"].value == 0.2

    for good in ("2021-03", "2021-04"):
        assert materialise(load(settings), good, good, "raw_prices", instance).success
        assert_only_it_is_red()
    # Publishing needs the later months, so this run fails, though its own month is good.
    assert BAD in failure_of(materialise(load(settings), "2021-07", "2021-07", "portfolio_report", instance))
    assert_only_it_is_red()

    shutil.copy2(sound, source)
    run(settings)
    assert (red_months(definitions, instance), red_checks(definitions, instance)) == ({}, [])
    assert instance.get_latest_asset_check_evaluation_record(PRICES_CHECK).evaluation.passed


def test_a_month_of_scores_says_what_was_fitted_and_can_be_refitted(tiny_source, data_dir, undisturbed):
    settings, force = quick_settings(tiny_source, data_dir), {"oos_predictions": {"config": {"force": True}}}
    with dg.DagsterInstance.from_config(str(dagster_home(data_dir))) as instance:
        for ops, work, outcome in (
            ({}, f"reused 2021-06 to {BAD}", "reused"),
            (force, f"fitted {BAD}; reused 2021-06 to 2021-08", "built"),
        ):
            result = materialise(load(settings), BAD, BAD, "oos_predictions", instance, ops=ops)
            log = [entry.user_message for entry in instance.all_logs(result.run_id)]
            assert f"fits (ridge): {work}" in log
            made = result.asset_materializations_for_node("oos_predictions")
            (own,) = [
                event for event in made if (event.asset_key.path, event.partition) == (["oos_predictions"], f"{BAD}-01")
            ]
            assert own.metadata["outcome"].value == outcome
            checks = {r.check_name: r for r in check_results(instance, result) if r.asset_key == own.asset_key}
            scores = undisturbed.table("oos_predictions", first=BAD, last=BAD)["score"]
            assert checks["varied_scores"].metadata["ridge/value"].value == pytest.approx(scores.max() - scores.min())
            assert all("ridge/value" in checks[name].metadata for name in ("score_coverage", "training_ends_in_time"))
    assert_same_tables(Results.open(data_dir), undisturbed)


def test_materialising_everything_between_start_and_end_gives_the_tables_of_gbm_run(tiny_source, tmp_path, instance):
    window = {"start": "2021-08", "end": "2021-11"}
    definitions = load(quick_settings(tiny_source, tmp_path / "data", **window))
    keys = definitions.resolve_all_asset_specs()[0].partitions_def.get_partition_keys()
    assert (keys[0], keys[-1]) == (f"{FIRST}-01", "2021-11-01")
    assert materialise(definitions, FIRST, "2021-11", "*", instance).success
    expected = run(quick_settings(tiny_source, tmp_path / "other", **window)).snapshot
    assert expected.months("oos_predictions") == months.span("2021-08", "2021-11")
    built = [table for table in expected.columns if expected.months(table)]
    assert_same_tables(Results.open(tmp_path / "data"), Results(expected), tables=built)


def test_a_return_to_stored_settings_shows_their_numbers_again(tiny_source, data_dir, undisturbed):
    key, costly = dg.AssetKey("portfolio_report"), {"settings": {"config": {"costs": {"spread_bps": 100}}}}
    settings, shown = quick_settings(tiny_source, data_dir), []
    with dg.DagsterInstance.from_config(str(dagster_home(data_dir))) as instance:
        for resources in (costly, {}):
            assert materialise(load(settings), LAST, LAST, instance=instance, resources=resources).success
            (last,) = instance.fetch_materializations(dg.AssetRecordsFilter(key, [f"{BAD}-01"]), limit=1).records
            shown.append(last.asset_materialization.metadata["ridge/net_return"].value)
    assert shown[0] < shown[1] == undisturbed.table("portfolio_report", first=BAD, last=BAD)["net_return"].item()


@pytest.mark.parametrize(
    ("config", "words"),
    [({"costs": {"spread_bps": -1}}, "costs.spread_bps = -1"), ({"models": ["rigde"]}, "did you mean 'ridge'?")],
)
def test_a_bad_value_in_the_run_config_gets_one_line(config, words, tiny_source, tmp_path):
    resources = {"settings": {"config": config}}
    result = materialise(load(quick_settings(tiny_source, tmp_path)), LAST, LAST, "holdings", resources=resources)
    assert words in failure_of(result) and "\n" not in failure_of(result)
    assert not (tmp_path / "manifests").exists()
