import dagster as dg
import pytest
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as Target,
)

from gbm_pipeline.assets.event_log import FastEventLogStorage
from gbm_pipeline.assets.wiring.home import dagster_home
from gbm_pipeline.assets.wiring.session import range_tags

MONTHS = dg.MonthlyPartitionsDefinition("2020-01-01", end_date="2020-07-01")


def history(instance):
    check = dg.AssetCheckSpec("even", asset="first", partitions_def=MONTHS)

    @dg.asset(
        partitions_def=MONTHS, backfill_policy=dg.BackfillPolicy.single_run(), code_version="1", check_specs=[check]
    )
    def first(context):
        for number, key in enumerate(context.partition_keys):
            context.add_asset_metadata({"number": number}, partition_key=key)
        yield dg.MaterializeResult()
        made = instance.fetch_materializations(check.asset_key, limit=99).records
        about = {r.partition_key: Target(storage_id=r.storage_id, run_id=r.run_id, timestamp=r.timestamp) for r in made}
        # One month was not planned, one is told twice, and May is planned but never told.
        for number in (1, 2, 3, 4, 3):
            key = f"2020-0{number}-01"
            context.log_event(
                dg.AssetCheckEvaluation(
                    check.asset_key, "even", number % 2 == 0, {"n": number}, about.get(key), partition=key
                )
            )
        yield dg.Output(None, "first_even")

    @dg.asset(partitions_def=MONTHS, backfill_policy=dg.BackfillPolicy.single_run(), deps=[first])
    def second() -> None:
        raise dg.Failure("on purpose")

    tags = range_tags("2020-02", "2020-05")
    run = dg.materialize([first, second], instance=instance, tags=tags, raise_on_error=False)
    instance.report_runless_asset_event(dg.AssetMaterialization("third"))
    # Another process, as the web server is, must see it all.
    with dg.DagsterInstance.from_ref(instance.get_ref()) as reader:
        events = [entry.dagster_event for entry in reader.all_logs(run.run_id) if entry.dagster_event]
        stored = reader.fetch_materializations(first.key, limit=99).records
        storage = reader.event_log_storage
        return {
            "events": [(event.event_type_value, event.asset_key, event.partition) for event in events],
            "metadata": [(r.partition_key, r.asset_materialization.metadata["number"].value) for r in stored],
            "tags": sorted(map(str, reader.get_event_tags_for_asset(first.key))),
            "latest": reader.get_latest_materialization_event(first.key).dagster_event.partition,
            "statuses": [
                reader.get_status_by_partition(a.key, MONTHS.get_partition_keys(), MONTHS) for a in (first, second)
            ],
            "checks": sorted(
                (r.partition, r.status.name, r.status.name == "PLANNED" or r.evaluation.metadata["n"].value)
                for r in storage.get_asset_check_execution_history(check.key, limit=99)
            ),
            "months checked": sorted(
                (r.partition_key, r.latest_execution_status.name, r.is_current)
                for r in storage.get_asset_check_partition_info([check.key])
            ),
            "assets": sorted(reader.all_asset_keys()),
        }


@pytest.mark.filterwarnings("ignore::dagster.BetaWarning", "ignore::dagster.PreviewWarning")
def test_the_fast_event_log_records_what_dagsters_own_does(tmp_path):
    with dg.DagsterInstance.from_config(str(dagster_home(tmp_path))) as fast, dg.instance_for_test() as stock:
        assert isinstance(fast.event_log_storage, FastEventLogStorage) and not fast.telemetry_enabled
        ours, expected = history(fast), history(stock)
    assert sorted(map(str, ours.pop("events"))) == sorted(map(str, expected.pop("events")))
    assert ours == expected and len(ours["metadata"]) == 4 and len(ours["checks"]) == 5
