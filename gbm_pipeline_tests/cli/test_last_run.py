from dataclasses import replace

import pytest

from gbm_pipeline.cli.options import Flags
from gbm_pipeline.config.loading import changed
from gbm_pipeline.config.template import settings_template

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
    assert capsys.readouterr().err == f"Settings that differ from the last run's: {named}.\n"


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
