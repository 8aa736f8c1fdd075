import shutil
from contextlib import chdir
from dataclasses import replace

import pytest

from gbm_pipeline.assets.run import run
from gbm_pipeline.cli.options import Flags
from gbm_pipeline.config.data import Demo
from gbm_pipeline.config.loading import changed
from gbm_pipeline.config.stored import readable_settings
from gbm_pipeline.config.template import settings_template
from gbm_pipeline.sources.demo import write_demo
from gbm_pipeline_tests.support import csv_of, invoke

PROJECT = """
source = "prices"
models = ["ridge"]
model.min_months = 3
costs.spread_bps = 5
portfolio.side = "long_only"
"""
LAST_RUN = {"models": ["ridge"], "portfolio": {"side": "long_only"}, "evaluation": {"holdout": "2021-06"}}


@pytest.fixture
def last(small, tmp_path, monkeypatch):
    """The settings of the last run in ./data."""
    monkeypatch.chdir(tmp_path)
    settings = changed(small.settings, LAST_RUN | {"data_dir": tmp_path / "data"})
    replace(small.snapshot, root=tmp_path / "data", settings=settings).save()
    return settings


def test_the_last_run_stands_in_only_while_there_is_no_file(last, tmp_path):
    assert Flags().settings().model_dump() == last.model_dump()
    (tmp_path / "gbm.toml").write_text(settings_template({}))
    assert Flags().settings().portfolio.side == "long_short"


@pytest.mark.parametrize("file", ["", "source = 'demo'\n[portfolio]\nside = 'long_short'\n"])
@pytest.mark.parametrize(
    ("flags", "change", "named"),
    [
        ({"assignments": ["costs.capital=5e6"]}, {"costs": {"capital": 5e6}}, "costs.capital"),
        ({"models": ["xgboost"]}, {"models": ["xgboost"]}, "models"),
        ({"source": "other"}, {"source": "other"}, "source"),
    ],
)
def test_a_flag_changes_only_what_it_names_and_says_so(last, tmp_path, capsys, file, flags, change, named):
    (tmp_path / "gbm.toml").write_text(file)
    assert Flags(**flags).over_last_run().model_dump() == changed(last, change).model_dump()
    assert capsys.readouterr().err.endswith(f"Settings that differ from the last run's: {named}.\n")


def test_experiments_come_from_the_file_and_a_named_file_counts_whole(last, tmp_path, capsys):
    (file := tmp_path / "gbm.toml").write_text("[experiments.slow]\nmodel.horizon = 3\n")
    found = Flags().over_last_run("experiments")
    assert (list(found.experiments), found.portfolio.side) == (["slow"], "long_only")
    assert Flags(config=file).over_last_run().portfolio.side == "long_short"
    assert "portfolio.side" in capsys.readouterr().err


def test_a_hold_out_lasts_until_it_is_unset(last, tmp_path):
    assert Flags(source="demo").settings().evaluation.holdout == "2021-06"
    (tmp_path / "gbm.toml").write_text("[costs]\nimpact = 1\n")
    assert Flags().settings().evaluation.holdout == "2021-06"
    assert Flags(assignments=["evaluation.holdout=none"]).settings().evaluation.holdout is None


@pytest.fixture
def project(made_once, tmp_path, monkeypatch):
    """A copy of a project that has been run with a flag over its file. The original is still there."""

    def make(folder):
        write_demo(Demo(stocks=30, months=18), folder / "prices")
        (folder / "gbm.toml").write_text(PROJECT)
        with chdir(folder):
            invoke("run", "--set", "costs.spread_bps=20")

    # A plain copy gives every file a new time, as `cp -r` does.
    monkeypatch.chdir(shutil.copytree(made_once("project", make), tmp_path / "copy", copy_function=shutil.copy))
    return tmp_path / "copy"


def edits(*command):
    return [line for line in invoke(*command).stderr.splitlines() if "have not been run" in line]


def test_readers_name_edits_until_they_are_run(project):
    readers = [["picks"], ["decay"], ["query", "SELECT 1"], ["picks", "--published"], ["picks", "--model", "ridge"]]
    (project / "gbm.toml").write_text(PROJECT + "# A remark.\nexperiments.slow.model.horizon = 3\n")
    assert not any(edits(*reader) for reader in readers)

    (project / "gbm.toml").write_text(PROJECT.replace("portfolio.side", "# portfolio.side"))
    said = ["gbm.toml has edits that have not been run; `gbm run` would change portfolio.side."]
    assert [edits(*reader) for reader in readers] == [said] * len(readers)
    run(Flags().over_last_run())  # As `gbm forecast` does: it publishes, and passes over the file.
    assert edits("picks") == said and set(csv_of("picks")["side"]) == {"long"}

    invoke("run")
    assert not edits("picks") and set(csv_of("picks")["side"]) == {"long", "short"}
    (project / "gbm.toml").write_text(PROJECT + "costs.spred_bps = 1\n")
    assert "and cannot be: unknown setting" in edits("picks")[0]


def test_a_copied_project_reads_its_own_source_and_a_lone_directory_keeps_its(project, tmp_path):
    assert Flags().settings().source == str(project / "prices")
    (project / "gbm.toml").unlink()
    assert Flags().settings().source == str(project / "prices")
    assert "with 0 monthly fits" in invoke("run").stdout
    for place in (tmp_path / "elsewhere/data", project / "backup"):
        assert Flags(data_dir=shutil.copytree(project / "data", place)).settings().source == str(project / "prices")


def test_every_path_in_a_list_is_resolved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "study/gbm.toml").parent.mkdir()
    file.write_text("[features]\nfunctions = ['a.py:f', 'b.py:g']\ntables = [{path = 'c.csv'}, {path = '../d.csv'}]")
    features = Flags(config=file).settings().features
    assert features.functions == (f"{file.parent}/a.py:f", f"{file.parent}/b.py:g")
    assert [table.path for table in features.tables] == [file.parent / "c.csv", tmp_path / "d.csv"]
    features = Flags(assignments=["features.functions=a.py:f,b.py:g"]).settings().features
    assert features.functions == (f"{tmp_path}/a.py:f", f"{tmp_path}/b.py:g")


def test_a_stored_table_that_this_version_refuses_is_left_out_and_named(tmp_path):
    gates = [{"name": "VIXCLS", "above": 1}, {"series": "VIXCLS", "over": 2}, {"series": "VIXCLS", "above": 3}]
    settings, retired = readable_settings({"portfolio": {"gates": gates}, "model": {"recipe": "gone"}}, tmp_path)
    assert [gate.above for gate in settings.portfolio.gates] == [3]
    assert {"model.recipe", "portfolio.gates.0"} <= set(retired)
