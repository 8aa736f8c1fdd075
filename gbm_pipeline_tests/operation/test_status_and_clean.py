import os
import threading

import pytest
from filelock import FileLock
from typer.testing import CliRunner

from gbm_pipeline.assets.graph import asset_graph, open_catalog
from gbm_pipeline.cli.app import app
from gbm_pipeline.common import months
from gbm_pipeline.engine.clean import clean
from gbm_pipeline.engine.publish import publish
from gbm_pipeline.engine.status import asset_statuses
from gbm_pipeline.errors import GbmError
from gbm_pipeline.results import Results
from gbm_pipeline.sources.demo.source import DemoSource
from gbm_pipeline.store.record import first_published
from gbm_pipeline_tests.operation.helpers import (
    FIRST,
    LAST,
    edit_prices,
    quick_flags,
    quick_settings,
    wait_until,
)
from gbm_pipeline_tests.support import assert_same_tables, build_quickly

HOUR = 3600
ALL = months.span(FIRST, LAST)


def printed(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def states(settings):
    return {status.asset: status.months for status in asset_statuses(open_catalog(settings))}


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def age(folder):
    for path in folder.rglob("*"):
        os.utime(path, (0, 0))


def test_status_and_clean_leave_an_empty_directory_alone(tmp_path):
    assert "2013-01 to 2024-12 missing" in printed("status", "--data-dir", tmp_path)
    assert printed("clean", "--data-dir", tmp_path) == "Nothing to free.\n"
    assert not list(tmp_path.iterdir())


def test_status_says_what_is_built_missing_and_stale(tiny_source, data_dir):
    assert "Every month is up to date." in printed("status", "--data-dir", data_dir)
    dearer = ["--data-dir", data_dir, "--set", "costs.spread_bps=20"]
    assert "other settings: costs.spread_bps." in printed("status", *dearer)
    found = states(quick_settings(tiny_source, data_dir, models=["ridge", "lightgbm"]))
    assert (found["normalised_panel"], found["oos_predictions"]) == ({"built": ALL}, {"missing (lightgbm)": ALL})

    next((data_dir / "manifests/normalised_panel").glob("*/2021-10.json")).unlink()
    found = states(quick_settings(tiny_source, data_dir))
    assert found["normalised_panel"]["missing"] == ["2021-10"]
    assert found["oos_predictions"]["built"] == months.span(FIRST, "2021-09")
    assert found["oos_predictions"]["stale: normalised_panel is not up to date"][0] == "2021-10"


def test_status_notices_a_changed_source(source, tmp_path):
    settings = quick_settings(source, tmp_path / "data")
    build_quickly(settings, "raw_prices")
    edit_prices(source, lambda prices: prices[1:])
    assert states(settings)["raw_prices"] == {"stale: the source files changed": ALL}


def test_clean_deletes_only_what_it_made_and_nothing_needs(tiny_source, data_dir):
    settings = quick_settings(tiny_source, data_dir)
    waste = [f"objects/fits/{'a' * 24}.parquet", f"objects/fits/.{'b' * 32}.tmp", f"demo/{'c' * 24}/prices.parquet"]
    precious = ["objects/fits/notes.txt", "demo/mine/prices.csv", f"live/raw/{'d' * 24}.gz", f"live/.{'e' * 32}.tmp"]
    for name in waste + precious:
        (data_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (data_dir / name).write_text("12345")
    (data_dir / "writer.lock").touch()
    age(data_dir)
    before = files_in(data_dir)
    assert "Would free 5 bytes: unreferenced files (1)." in printed("clean", "--data-dir", data_dir, "--dry-run")
    assert files_in(data_dir) == before
    clean(asset_graph(), settings, HOUR)
    assert before - files_in(data_dir) - {data_dir / "writer.lock"} == {data_dir / name for name in waste}


def test_clean_keeps_the_demo_in_use(tmp_path):
    settings = quick_settings("demo", tmp_path)
    DemoSource(settings).path.mkdir(parents=True)
    assert not clean(asset_graph(), settings, 0).freed


def test_clean_spares_a_recent_reader_and_always_the_record(tiny_source, data_dir, undisturbed):
    reader = Results.open(data_dir)
    other = quick_settings(tiny_source, data_dir, portfolio={"quantiles": 3})
    build_quickly(other)
    age(data_dir)
    publish(open_catalog(other))
    trials = files_in(data_dir / "trials")

    assert clean(asset_graph(), other, HOUR, other_settings=True).spared
    assert_same_tables(reader, undisturbed, tables=["holdings", "portfolio_report"])

    assert clean(asset_graph(), other, 0).freed["unreferenced files"]
    assert not reader.snapshot.files("portfolio_report")[0].exists()
    first_book = Results(first_published(Results.open(data_dir).snapshot, LAST))
    assert first_book.table("holdings").equals(undisturbed.table("holdings", first=LAST))
    assert files_in(data_dir / "trials") == trials
    assert build_quickly(other)[1] == {}


def test_clean_keeps_other_settings_unless_asked(tiny_source, data_dir):
    age(data_dir)
    assert not clean(asset_graph(), quick_settings(tiny_source, data_dir, portfolio={"quantiles": 3}), 0).freed


def test_clean_stops_at_a_damaged_record(tiny_source, data_dir):
    for entry_or_spare in data_dir.glob("published/*/*/*"):
        entry_or_spare.write_text("")
    with pytest.raises(GbmError, match="is damaged"):
        clean(asset_graph(), quick_settings(tiny_source, data_dir), 0)


def test_clean_waits_for_a_writer(tiny_source, data_dir, caplog):
    uncommitted = data_dir / f"objects/fits/{'a' * 24}.parquet"
    uncommitted.write_text("about to be committed")
    cleaner = threading.Thread(target=clean, args=(asset_graph(), quick_settings(tiny_source, data_dir), 0))
    with FileLock(data_dir / "writer.lock"):
        assert "A run is in progress." in printed("status", *quick_flags(tiny_source, data_dir))
        cleaner.start()
        wait_until(lambda: "Waiting for another run" in caplog.text)
        assert uncommitted.exists()
    cleaner.join()
    assert not uncommitted.exists()
