"""A data directory made by the first release's own code opens whole, and that release's manual still holds."""

import io
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tomllib
from datetime import date
from pkgutil import resolve_name

import dagster as dg
import pandas as pd
import pytest
from typer.main import get_command

import gbm_pipeline
from gbm_pipeline.cli.app import app
from gbm_pipeline.common import months
from gbm_pipeline.config.loading import setting_names, validate
from gbm_pipeline.results.findings import stored_audit
from gbm_pipeline.sources.live import macro
from gbm_pipeline_tests.live.services import QUICK, Services
from gbm_pipeline_tests.operation.helpers import environment
from gbm_pipeline_tests.support import ROOT, csv_of, invoke

RELEASE = "482fc2e"
pytestmark = pytest.mark.slow
HURRY = [f"--set=live.{key}={value}" for key, value in QUICK.items()]
RETURNS = "SELECT month, net_return FROM portfolio_report ORDER BY 1"
# One process plays the release's user, and notes what it showed.
USER = """
import shlex, sys
from pathlib import Path
from typer.testing import CliRunner
import gbm_pipeline
from gbm_pipeline import months
from gbm_pipeline.cli.app import app
from gbm_pipeline.sources.live import macro

assert gbm_pipeline.__file__.startswith(sys.argv[1])
months.newest_finished, macro.REQUESTS_A_SECOND = lambda: "2021-10", 1000
for command in sys.argv[2:]:
    command, _, file = command.partition(" > ")
    done = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert done.exit_code == 0 or command.startswith("audit"), done.output
    Path(file or "last.txt").write_text(done.stdout)
gbm_pipeline.open().scenario(costs={"spread_bps": 30}).monthly().to_csv("scenario.csv")
"""


@pytest.fixture(scope="session")
def release(made_once):
    def unpack(folder):
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
        if archive.returncode:
            pytest.skip(f"this checkout lacks the commit {RELEASE}")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")

    return made_once("release", unpack)


@pytest.fixture
def services(small_source, monkeypatch):
    with Services(small_source, "2021-11-04") as services:
        services.redirect(monkeypatch)
        monkeypatch.setattr(months, "today", lambda: date.fromisoformat(services.today))
        monkeypatch.setattr(macro, "REQUESTS_A_SECOND", 1000)
        yield services


@pytest.fixture
def project(release, services, made_once, tmp_path, monkeypatch):
    """A copy of a live project with two trials, two books for 2021-10, a hidden hold-out and an audit."""

    def make(folder):
        folder.mkdir()
        longest = max(map(len, services.prices.values()))
        tickers = ",".join([name for name, bars in services.prices.items() if len(bars) == longest][:20])
        commands = [
            f"fetch --tickers {tickers} --start 2019-09-01 {' '.join(HURRY)}",
            "run --source live --model ridge --set model.min_months=3 --set evaluation.holdout=2021-09",
            "picks --csv > first.csv",
            "run --set portfolio.quantiles=4",
            "audit --samples 1 --permutations 9",
            "picks --csv > second.csv",
            f"query '{RETURNS}' --csv > returns.csv",
            "init",
        ]
        command = [sys.executable, "-c", USER, release, *commands]
        done = subprocess.run(command, cwd=folder, env=environment(PYTHONPATH=str(release)), capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        (folder / "gbm.toml").rename(folder / "template.toml")

    monkeypatch.chdir(shutil.copytree(made_once("released_project", make), tmp_path / "project"))
    services.requests.clear()
    return tmp_path / "project"


def assert_same_book(file, *flags):
    book = ["ticker", "weight", "score"]
    pd.testing.assert_frame_equal(csv_of("picks", "--month", "2021-10", *flags)[book], pd.read_csv(file)[book])


def assert_whole():
    """The first published book, the hidden hold-out and the count of trials are as the release left them."""
    assert_same_book("first.csv", "--published")
    assert csv_of("query", RETURNS)["month"].max() == "2021-08-01"
    assert gbm_pipeline.open().trials == 2


def dagster_runs(project):
    with dg.DagsterInstance.from_config(str(project / "data/dagster")) as instance:
        return {run.run_id: len(instance.all_logs(run.run_id)) for run in instance.get_runs()}


def test_every_reader_opens_it_and_changes_nothing(project, services):
    before = (project / "data/active.json").read_bytes()
    assert_whole()
    assert_same_book("second.csv")
    pd.testing.assert_frame_equal(csv_of("query", RETURNS), pd.read_csv("returns.csv"))
    study = gbm_pipeline.open()
    ticker = study.picks()["ticker"].iloc[0]
    for command in ("stats", "decay", "interactions", "status", "clean --grace 0", f"explain {ticker}"):
        assert invoke(*command.split()).stdout
    for table in study.snapshot.columns:
        assert csv_of("query", f"SELECT count(*) AS n FROM {table}")["n"][0] == len(study.table(table))
    assert [finding.test for finding in stored_audit(study.snapshot)][:2] == ["Truncation", "Permutation"]
    for call in "scores monthly baselines summary verdict differences decay ic_breakdown limits alphalens".split():  # noqa: SIM905
        assert getattr(study, call)() is not None
    for tab in ("overview", "shap", "deciles", "ic", "equity", "decay", "models", "audit"):
        assert study.figures(tab)
    assert study.stock_figures(ticker) and len(study.attribution().importance())
    dear = study.scenario(costs={"spread_bps": 30}).monthly()["net_return"]
    assert dear.tolist() == pytest.approx(pd.read_csv("scenario.csv")["net_return"].tolist())
    assert study.scenario(portfolio={"side": "long_only", "top_n": 3}).summary().net.sharpe
    assert (project / "data/active.json").read_bytes() == before and not services.requests


def test_its_next_runs_work_and_count_no_new_trial(project, services):
    history = dagster_runs(project)
    invoke("run")
    assert not services.requests
    assert_whole()
    assert "Every month is up to date." in invoke("status").stdout
    assert history and all(history.values()) and history.items() < dagster_runs(project).items()
    invoke("run", "--set", "portfolio.quantiles=10")  # The release's first trial, once more.

    services.today = "2021-12-06"
    invoke("run", *HURRY)
    assert_whole()
    book = csv_of("picks", "--published")
    assert set(book["month"]) == {"2021-11-01"}
    assert (book.groupby("side")["weight"].nunique() == 1).all()


def test_its_hold_out_outlasts_a_snapshot_that_has_no_spare_yet(project):
    (project / "data/active.json").write_text("{")
    invoke("run")
    assert_whole()


def test_its_manual_still_holds(release, project):
    manual = "\n".join(path.read_text() for path in [release / "README.md", *release.glob("docs/*.md")])
    commands = get_command(app).commands
    for name, rest in re.findall(r"(?m)(?:^|`)gbm ([a-z]+)([^`#\n]*)", manual):
        flags = {flag for parameter in commands[name].params for flag in parameter.opts}
        assert {word for word in shlex.split(rest) if word.startswith("--")} <= flags, name
    for path in set(re.findall(r"gbm_pipeline(?:\.\w+)+", manual)):
        resolve_name(path)
    exec("\n".join(re.findall(r"(?m)^from gbm_pipeline.*", manual)))
    for name in ("company_forecast", "leaderboard", "backtest", "price_path"):
        resolve_name(f"gbm_pipeline.results.forecasts:{name}")

    for example in re.findall(r"(?s)```toml\n(.*?)```", manual):
        validate(tomllib.loads(example))
    template = (project / "template.toml").read_text()
    validate(tomllib.loads(re.sub(r"(?m)^# (\w+ = .)", r"\1", template)))
    assert set(re.findall(r"(?m)^# (\w+) =", template)) <= {name.rpartition(".")[2] for name in setting_names()}

    then = gbm_pipeline.open().snapshot.columns
    invoke("run", "--set", 'features.sets=["core", "anomalies", "extras"]')  # The changelog's step for two factors.
    for table, columns in then.items():
        assert columns.items() <= gbm_pipeline.open().snapshot.columns[table].items(), table
