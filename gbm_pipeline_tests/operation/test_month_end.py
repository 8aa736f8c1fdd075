"""The evening of a month's last trading day. July 2021's was Friday the 30th, and New York closed at 16:00."""

import os
from datetime import datetime, timedelta

import dagster as dg
import pandas as pd
import pytest
import time_machine

from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.assets.wiring import schedule
from gbm_pipeline.common import closes
from gbm_pipeline.common.sessions import sessions
from gbm_pipeline.results import Results
from gbm_pipeline.sources.live import is_due, prices, update
from gbm_pipeline.store.manifests import Store
from gbm_pipeline_tests.operation.helpers import (
    as_it_was,
    edit_prices,
    failure_of,
    load,
    quick_settings,
    run_requests,
    spoil,
    tick,
)
from gbm_pipeline_tests.support import assert_same_tables


@pytest.mark.parametrize(
    ("exchange", "time_in_new_york", "month"),
    [
        ("XNYS", "2021-07-29 23:00", "2021-06"),
        ("XNYS", "2021-07-30 17:59", "2021-06"),
        ("XNYS", "2021-07-30 18:00", "2021-07"),
        ("XNYS", "2021-08-01 00:01", "2021-07"),
        ("XNYS", "2019-11-29 15:00", "2019-11"),  # A half day, to 13:00.
        ("XNYS", "2024-03-28 18:00", "2024-03"),  # Before Good Friday.
        ("XBOM", "2021-07-30 07:59", "2021-06"),  # 15:30 in Mumbai is 06:00.
        ("XBOM", "2021-07-30 08:00", "2021-07"),
        ("XBOM", "2015-02-27 07:00", "2015-02"),  # Before a one-off Saturday session.
        ("XTAE", "2021-10-30 12:00", "2021-09"),  # Before a Sunday session like any other.
        ("NOWHERE", "2021-07-31 23:00", "2021-06"),
    ],
)
def test_a_month_counts_two_hours_after_its_last_close(set_clock, exchange, time_in_new_york, month):
    set_clock(time_in_new_york)
    assert closes.newest_closed(exchange) == month


@pytest.fixture
def july(tiny_source, tmp_path):
    return quick_settings(as_it_was(tiny_source, tmp_path / "source", "2021-07"), tmp_path / "data")


def test_prices_saved_during_the_last_day_never_make_a_month(july, set_clock, tmp_path):
    def last_month_if_saved_at(time):
        saved = set_clock(time).timestamp()
        os.utime(tmp_path / "source/prices.parquet", (saved, saved))
        set_clock("2021-08-05 12:00")
        return open_catalog(july).months[-1]

    assert last_month_if_saved_at("2021-07-30 15:30") == "2021-06"
    assert "saved before the close of 2021-07-30" in " ".join(open_catalog(july).source.profile.notes)
    assert last_month_if_saved_at("2021-07-30 16:20") == "2021-07"


def test_late_names_of_a_folder_are_waited_for_but_not_past_the_next_open(july, set_clock, tmp_path):
    def last_month_at(time):
        set_clock(time)
        return open_catalog(july).months[-1]

    assert [last_month_at("2021-07-30 15:00"), last_month_at("2021-07-30 18:00")] == ["2021-06", "2021-07"]
    edit_prices(tmp_path / "source", lambda rows: rows.drop(rows.index[rows["date"] == "2021-07-30"][:2]))
    assert [last_month_at("2021-07-30 18:00"), last_month_at("2021-07-31 04:00")] == ["2021-06", "2021-07"]


def test_a_fetch_that_began_before_the_close_does_not_store_the_day(feed, set_clock, monkeypatch, tmp_path):
    def slowly(*arguments, download=prices._download):
        replies = download(*arguments)
        set_clock("2021-07-30 18:30")
        return replies

    feed.today, settings = "2021-07-30", quick_settings("live", tmp_path / "data", live=feed.live)
    set_clock("2021-07-30 15:00")
    monkeypatch.setattr(prices, "_download", slowly)
    assert update(settings).through == "2021-06"
    assert is_due(settings)
    assert update(settings).through == "2021-07"


def test_a_feed_without_the_month_is_asked_ever_less_often(feed, set_clock, tmp_path):
    feed.today, asked = "2021-07-29", []
    settings = quick_settings("live", tmp_path / "data", live=feed.live | {"tickers": feed.live["tickers"][:1]})
    set_clock("2021-07-29 12:00")
    update(settings)
    for hours in range(10 * 24):
        set_clock(str(datetime(2021, 7, 30, 16, 5) + timedelta(hours=hours)))
        if is_due(settings):
            asked.append(hours)
            assert update(settings).through == "2021-06"
    assert asked[:3] == [2, 3, 5] and len(asked) < 25
    assert max(pd.Series(asked).diff().dropna()) <= 24


@pytest.mark.slow
def test_the_schedule_makes_a_live_book_on_the_evening_once_every_close_is_there(
    feed, set_clock, kept_instance, tmp_path
):
    settings, late = quick_settings("live", tmp_path / "data", live=feed.live), feed.live["tickers"][0]
    set_clock("2021-07-06 12:05")
    definitions = load(settings)
    assert tick(definitions, settings, kept_instance).success

    feed.today, feed.requests = "2021-07-30", []
    set_clock("2021-07-30 17:05")
    assert tick(definitions, settings, kept_instance) is None and not feed.requests

    feed.edits[late] = lambda bars: bars[:-1]
    set_clock("2021-07-30 18:05")
    assert "does not have the last closes of 2021-07 yet" in failure_of(tick(definitions, settings, kept_instance))
    assert Results.open(tmp_path / "data").scored_months[-1] == "2021-06"

    feed.recover()
    feed.requests.clear()
    set_clock("2021-07-30 19:05")
    assert tick(definitions, settings, kept_instance).success
    assert [request.path.rpartition("/")[2] for request in feed.asked("/chart/")] == [late]
    results = Results.open(tmp_path / "data")
    assert results.scored_months[-1] == "2021-07"
    assert (results.table("raw_prices")["date"].astype(str) == "2021-07-30").sum() == 12
    assert late not in " ".join(results.snapshot.source.notes)
    for time in ("2021-07-30 20:05", "2021-08-01 00:05"):
        set_clock(time)
        assert tick(definitions, settings, kept_instance) is None


@pytest.mark.slow
def test_the_evenings_book_from_a_folder_is_the_one_made_later(july, undisturbed, set_clock, kept_instance, tmp_path):
    set_clock("2021-07-30 17:05")
    definitions = load(july)
    set_clock("2021-07-30 18:05")
    with Store(july.data_dir).writer_lock():
        assert tick(definitions, july, kept_instance) is None
    assert tick(definitions, july, kept_instance).success
    results = Results.open(tmp_path / "data")
    assert results.scored_months[-1] == "2021-07"
    assert_same_tables(results, undisturbed, last="2021-07", tables=["oos_predictions", "holdings"])
    assert tick(definitions, july, kept_instance) is None


def test_a_run_that_keeps_failing_is_repeated_less_often_until_the_source_changes(
    july, set_clock, kept_instance, tmp_path
):
    definitions, asked = load(july), []

    def requests_at(hours):
        set_clock(str(datetime(2021, 8, 2) + timedelta(hours=hours)))
        return run_requests(definitions, kept_instance)

    for hours in range(13):
        for request in requests_at(hours):
            asked.append(hours)
            kept_instance.add_run(dg.DagsterRun(schedule.JOB, tags=request.tags, status=dg.DagsterRunStatus.FAILURE))
    assert asked == [0, 1, 2, 3, 4, 6, 8, 11]
    edit_prices(tmp_path / "source", spoil("2021-01"))
    assert requests_at(12)


def test_files_that_are_being_written_start_no_run(july, kept_instance, monkeypatch, tmp_path):
    monkeypatch.setattr(schedule.time, "sleep", lambda seconds: edit_prices(tmp_path / "source", lambda rows: rows))
    assert tick(load(july), july, kept_instance) is None


def test_the_calendar_keeps_up_with_a_process_that_has_run_for_years():
    for year, days in ((2021, 19), (2025, 20)):
        with time_machine.travel(datetime(year, 2, 1)):
            assert len(sessions(f"{year}-01", f"{year}-01")) == days
