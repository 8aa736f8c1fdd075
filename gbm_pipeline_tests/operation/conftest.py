import shutil
from datetime import datetime
from zoneinfo import ZoneInfo

import dagster as dg
import pytest

from gbm_pipeline.assets.wiring import schedule
from gbm_pipeline.assets.wiring.home import dagster_home
from gbm_pipeline.common import closes, months
from gbm_pipeline.config.data import Demo
from gbm_pipeline.results import Results
from gbm_pipeline.sources.demo import write_demo
from gbm_pipeline.store.record import put_on_record
from gbm_pipeline_tests.live.services import QUICK as QUICK_LIVE
from gbm_pipeline_tests.live.services import Services
from gbm_pipeline_tests.operation.helpers import FIRST, TINY_DEMO, quick_settings
from gbm_pipeline_tests.support import build_quickly


@pytest.fixture(scope="session")
def tiny_source(made_once):
    return made_once("tiny_source", lambda folder: write_demo(Demo(**TINY_DEMO), folder))


@pytest.fixture(scope="session")
def undisturbed(made_once, tiny_source):
    """The numbers that every way of running must end with."""

    def make(folder):
        snapshot = build_quickly(quick_settings(tiny_source, folder))[0].snapshot
        put_on_record(snapshot)
        snapshot.save()

    return Results.open(made_once("undisturbed", make))


@pytest.fixture
def data_dir(undisturbed, tmp_path):
    """A copy of the undisturbed store."""
    return shutil.copytree(undisturbed.snapshot.root, tmp_path / "data")


@pytest.fixture
def source(tiny_source, tmp_path):
    return shutil.copytree(tiny_source, tmp_path / "source")


@pytest.fixture
def set_clock(monkeypatch):
    """Sets the pipeline's and Dagster's clocks to a time in New York."""

    def set_to(text):
        moment = datetime.fromisoformat(text).replace(tzinfo=ZoneInfo("America/New_York"))
        monkeypatch.setattr(closes, "now", lambda: moment)
        monkeypatch.setattr(months, "today", moment.date)
        monkeypatch.setattr("dagster._time._mockable_get_current_datetime", lambda: moment)
        monkeypatch.setattr("dagster._time._mockable_get_current_timestamp", moment.timestamp)
        return moment

    return set_to


@pytest.fixture
def feed(tiny_source, monkeypatch, tmp_path):
    """The tiny source behind the live services. `feed.live` holds the settings that download its prices."""
    with Services(tiny_source, "2021-07-06") as services:
        services.redirect(monkeypatch)
        monkeypatch.chdir(tmp_path)
        longest = max(map(len, services.prices.values()))
        names = [ticker for ticker, bars in services.prices.items() if len(bars) == longest][:12]
        services.live = QUICK_LIVE | {"tickers": names, "history_start": FIRST, "filings": False, "macro": []}
        yield services


@pytest.fixture(autouse=True)
def impatient_schedule(monkeypatch):
    monkeypatch.setattr(schedule, "STILL_SECONDS", 0)


@pytest.fixture
def kept_instance(tmp_path):
    """The data directory's own, whose earlier runs a tick can see."""
    with dg.DagsterInstance.from_config(str(dagster_home(tmp_path / "data"))) as instance:
        yield instance


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance
