"""gbm init, gbm fetch and gbm run --source live, as a user types them."""

import re
import subprocess
import sys
import time
import tomllib
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from gbm_pipeline.cli.app import app
from gbm_pipeline.common import months
from gbm_pipeline.config import Settings
from gbm_pipeline.config.loading import setting_names, validate
from gbm_pipeline.engine.settings import load_settings
from gbm_pipeline.errors import GbmError
from gbm_pipeline.results import Results
from gbm_pipeline.sources.live import is_due
from gbm_pipeline.sources.opening import open_source
from gbm_pipeline.sources.source import PARTS
from gbm_pipeline_tests.live.helpers import AUGUST
from gbm_pipeline_tests.live.services import QUICK
from gbm_pipeline_tests.operation.helpers import load, materialise
from gbm_pipeline_tests.support import ROOT

HURRY = [f"--set=live.{key}={value}" for key, value in QUICK.items()]


def gbm(*arguments):
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False).output


def test_init_writes_every_setting_at_its_default_and_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gbm("init", "--tickers", "AAPL,BRK.B")
    assert (load_settings().source, load_settings().live.tickers) == ("live", ("AAPL", "BRK.B"))
    (tmp_path / ".env.example").write_text("mine")
    (tmp_path / "gbm.toml").unlink()
    assert ".env.example exists" in gbm("init")
    assert (tmp_path / ".env.example").read_text() == "mine"
    text = (tmp_path / "gbm.toml").read_text()
    assert len(re.findall(r"(?m)^# \w+ =", text)) == len(setting_names())
    assert validate(tomllib.loads(re.sub(r"(?m)^# (\w+ = .)", r"\1", text))) == Settings()


def test_a_fetch_is_remembered_and_only_a_new_month_is_due(services, names):
    quiet = ["--set", "live.filings=false", "--set", "live.macro=[]", *HURRY]
    assert "2 tickers through 2021-06" in gbm(
        "fetch", "--tickers", ",".join(names[:2]), "--start", "2021-01-15", *quiet
    )
    plain = load_settings(flags={"source": "live"})
    assert not is_due(plain)
    assert "Nothing new" in gbm("fetch")
    assert len(services.asked("/chart/")) == 2
    services.today = AUGUST
    assert "2 tickers through 2021-07" in gbm("fetch", *HURRY)
    assert open_source(plain).profile.first == "2021-01"


@pytest.mark.slow
def test_definitions_load_without_a_request_and_the_first_run_downloads(user, services):
    definitions = load(user.settings)
    assert definitions.resolve_schedule_def("monthly") and not services.requests
    assert materialise(definitions, "2021-01", "2021-02", "raw_prices").success
    assert open_source(user.settings).last_month == "2021-06"


def test_a_damaged_record_of_the_fetch_deletes_nothing(user):
    user.fetch()
    folder = user.folder.path
    (user.data_dir / "live/current.json").write_text("{")
    with pytest.raises(GbmError, match="damaged"):
        user.fetch()
    assert (folder / "prices.parquet").exists()


@pytest.mark.slow
def test_one_command_gives_scores_and_then_all_works_offline(services, names, monkeypatch, tmp_path):
    run = ["run", "--source", "live", "--model", "ridge", *HURRY]
    assert "Report:" in gbm(*run, "--set", f"live.tickers={','.join(names[:12])}")
    services.requests.clear()
    assert "up to date" in gbm(*run)
    assert not services.requests

    # The last run's settings must not undo a later fetch.
    gbm("fetch", "--tickers", ",".join(names[:13]))
    assert not is_due(load_settings())
    scores = Results.open(tmp_path / "data").table("oos_predictions")

    services.today, services.requests = AUGUST, []
    tomorrow = months.today() + timedelta(days=1)
    monkeypatch.setattr(months, "today", lambda: tomorrow)
    gbm("picks", "--set", "costs.spread_bps=5")
    assert not services.requests
    services.fail("/", "dropped")
    assert "Going on with the data stored through 2021-06" in gbm(*run)
    services.recover()
    assert "13 tickers through 2021-07" in gbm(*run)
    results = Results.open(tmp_path / "data")
    assert results.table("oos_predictions", last="2021-06").equals(scores)
    assert names[12] in set(results.table("oos_predictions", first="2021-07")["ticker"])


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["chart/{last}", "companyfacts/CIK{cik:010d}", "series/observations"])
def test_a_killed_fetch_resumes_to_the_same_folder(user, services, names, tmp_path, monkeypatch, moment):
    user.live |= {"filings": True, "macro": ["DGS3MO"]}
    user.fetch()
    options = ["--tickers", ",".join(names[:3]), "--start", "2021-01", "--set=live.macro=DGS3MO", *HURRY]
    command = [sys.executable, "-m", "gbm_pipeline", "fetch", "--data-dir=killed", "--set=live.connections=1", *options]
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    services.requests.clear()
    services.fail(moment := moment.format(last=names[2], cik=services.ciks[names[2]]), "hang", times=1)
    with subprocess.Popen(command) as fetch:
        while not services.asked(moment) and fetch.poll() is None:
            time.sleep(0.05)
        fetch.kill()
    services.requests.clear()
    subprocess.run(command, check=True)
    assert not services.asked(f"chart/{names[0]}")
    whole = open_source(user.settings).signature(*PARTS)
    user.data_dir = tmp_path / "killed"
    assert open_source(user.settings).signature(*PARTS) == whole
