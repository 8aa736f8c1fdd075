import pytest

from gbm_pipeline.common import months
from gbm_pipeline.results import Results
from gbm_pipeline_tests.operation.helpers import (
    FIRST,
    LAST,
    as_it_was,
    edit_prices,
    load,
    months_reported,
    quick_settings,
    tick,
)
from gbm_pipeline_tests.support import assert_same_tables, build_quickly


def test_starts_switched_off_and_looks_every_hour(tiny_source, tmp_path):
    schedule = load(quick_settings(tiny_source, tmp_path)).get_repository_def().get_schedule_def("monthly")
    assert (schedule.cron_schedule, schedule.default_status.value) == ("5 * * * *", "STOPPED")


@pytest.mark.slow
def test_catches_up_on_months_that_came_after_loading(tiny_source, undisturbed, tmp_path, instance):
    source = as_it_was(tiny_source, tmp_path / "source", "2021-09")
    settings = quick_settings(source, tmp_path / "data")
    definitions = load(settings)
    assert months_reported(tick(definitions, settings, instance), "raw_prices") == months.span(FIRST, "2021-09")
    assert Results.open(tmp_path / "data").scored_months[-1] == "2021-09"
    assert tick(definitions, settings, instance) is None

    as_it_was(tiny_source, source, LAST)
    result = tick(definitions, settings, instance)
    assert result.success
    assert set(months_reported(result, "portfolio_report")) >= {"2021-10", "2021-11", "2021-12"}
    assert_same_tables(Results.open(tmp_path / "data"), undisturbed)
    assert sorted(path.name for path in (tmp_path / "data/published/demo").iterdir()) == months.span("2021-09", LAST)


@pytest.mark.slow
def test_redoes_stale_history_before_start(source, tmp_path, instance):
    settings = quick_settings(source, tmp_path / "data", start="2021-09")
    definitions = load(settings)
    first = tick(definitions, settings, instance)
    assert months_reported(first, "factor_panel") == months.span(FIRST, LAST)
    assert months_reported(first, "oos_predictions") == months.span("2021-09", LAST)
    before = Results.open(tmp_path / "data").table("oos_predictions")

    def revise(prices):
        prices.loc[(prices["ticker"] == prices["ticker"][0]) & (prices["date"] < "2021-02-10"), "adj_close"] *= 0.7
        return prices

    edit_prices(source, revise)
    assert "2021-02" in months_reported(tick(definitions, settings, instance), "raw_prices")
    after = Results.open(tmp_path / "data")
    assert not after.table("oos_predictions").equals(before)
    assert_same_tables(after, build_quickly(quick_settings(source, tmp_path / "fresh", start="2021-09"))[0])


@pytest.mark.parametrize("scheduled", [False, True])
def test_forecasts_are_scheduled_only_on_request(scheduled, tiny_source, tmp_path):
    definitions = load(quick_settings(tiny_source, tmp_path, forecasts={"scheduled": scheduled}))
    assets = {key.path[0] for key in definitions.resolve_job_def("monthly_update").asset_layer.selected_asset_keys}
    assert {"raw_prices", "shap_values", "portfolio_report"} <= assets
    assert ("fundamental_forecasts" in assets, "price_forecasts" in assets) == (scheduled, scheduled)
