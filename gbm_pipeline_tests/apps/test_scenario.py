"""A scenario shows what a run under its months and settings would."""

import re
import shutil
from dataclasses import asdict

import pandas as pd
import pytest

import gbm_pipeline
from gbm_pipeline.config.loading import changed
from gbm_pipeline.report.tabs import TABS
from gbm_pipeline.report.tabs.picks import NOT_RUN
from gbm_pipeline.report.tabs.stock import stock
from gbm_pipeline.results import Results, stocks
from gbm_pipeline.results.rebooked import HOLDINGS, REPORTS
from gbm_pipeline.results.scenario import NOT_A_TRIAL
from gbm_pipeline_tests.support import build_quickly, published

ONLY_A_SCENARIO_SAYS = (NOT_A_TRIAL, NOT_RUN)


def comparable(value):
    """Blocks as plain data, with figures' numbers to the precision that they are drawn at."""
    if isinstance(value, dict):
        return {name: comparable(item) for name, item in value.items() if name not in ("file_name", "tone")}
    if isinstance(value, list | tuple):
        return [comparable(item) for item in value if not (isinstance(item, str) and item in ONLY_A_SCENARIO_SAYS)]
    return pytest.approx(value, rel=1e-5, abs=1e-9, nan_ok=True) if isinstance(value, float) else value


def assert_same_tabs(scenario, real, model):
    # The scenario is no trial, and the run is one more.
    real.trials = scenario.trials
    pages = {tab.name: tab.blocks for tab in TABS if tab.name not in ("track", "settings")}
    pages["stock"] = lambda results, model: stock(results, model, stocks.history(stocks.ranked_scores(results), held))
    held = real.table("holdings", model)["ticker"].iloc[-1]
    for name, blocks in pages.items():
        shown, expected = ([asdict(block) for block in blocks(results, model)] for results in (scenario, real))
        assert comparable(shown) == comparable(expected), name


def run_again(stored, folder, **changes):
    root = shutil.copytree(stored.snapshot.root, folder / "data")
    return build_quickly(changed(stored.settings, {"data_dir": root, **changes}))[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "last", "changes"),
    [
        ("ensemble", "2021-10", {"portfolio": {"side": "long_only", "max_weight": 0.01}, "costs": {"spread_bps": 40}}),
        ("ridge", None, {"portfolio": {"top_n": 4}, "costs": {"capital": 5e7}}),
    ],
)
def test_every_tab_is_that_of_a_run_under_the_same_months_and_settings(small, tmp_path, model, last, changes):
    scenario = gbm_pipeline.open(small.snapshot.root).scenario(last=last, **changes)
    real = run_again(small, tmp_path, end=last, **changes)
    assert_same_tabs(scenario, real, model)
    with pytest.raises(AssertionError):
        assert_same_tabs(gbm_pipeline.open(small.snapshot.root).scenario(last=last), real, model)
    assert real.settings.end == scenario.settings.end
    for table in (*HOLDINGS, *REPORTS, "monitors"):
        keys = [name for name in ("model", "month", "ticker") if name in real.snapshot.columns[table]]
        rows = (results.table(table, last=last).sort_values(keys, ignore_index=True) for results in (scenario, real))
        pd.testing.assert_frame_equal(*rows, obj=table)


@pytest.mark.slow
def test_the_newest_book_follows_in_a_hold_out_and_under_a_price_floor_of_the_last_closes(source_copy, tmp_path):
    (source_copy / "splits.csv").unlink()
    sections = {"evaluation": {"holdout": "2021-09"}, "universe": {"min_price": 30}, "checks": {"max_jump_names": 1}}
    stored, book = published(source_copy, tmp_path / "stored", **sections), {"side": "long_only"}
    real = run_again(stored, tmp_path, portfolio=book)
    assert real.book_notes(table="floored_holdings")["2021-12"]["below_price_floor"]
    scenario = gbm_pipeline.open(stored.snapshot.root).scenario(portfolio=book)
    assert_same_tabs(scenario, real, "ridge")
    assert scenario.table("portfolio_report")["month"].max() == pd.Timestamp("2021-08")


def test_a_first_month_narrows_every_tab_and_keeps_the_book_that_was_held_by_then(small):
    study = gbm_pipeline.open(small.snapshot.root)
    scenario, rows = study.scenario("2021-04", "2021-09"), small.monthly().set_index("month")["2021-04":"2021-09"]
    assert scenario.monthly()["net_return"].tolist() == rows["net_return"].tolist()
    assert scenario.decay()["rank_ic"].tolist() == pytest.approx([rows[f"ic_lag_{n}"].mean() for n in (1, 3, 6, 12)])
    for tab in (tab for tab in TABS if tab.name != "track"):
        for name, figure in scenario.figures(tab.name).items():
            days = re.findall(r'"(20\d\d-\d\d)-\d\d"', figure.to_json())
            assert all("2021-03" <= month <= "2021-09" for month in days), name


def test_the_track_record_and_the_stored_results_are_the_same_whatever_is_tried(small):
    study, track = gbm_pipeline.open(small.snapshot.root), next(tab for tab in TABS if tab.name == "track")
    scenario = study.scenario("2021-04", "2021-09", {"top_n": 3, "side": "long_only"})
    assert set(scenario.picks()["side"]) == {"long"}
    assert track.blocks(scenario, "ridge") == track.blocks(small)
    assert study.snapshot.metadata == Results.open(small.snapshot.root).snapshot.metadata
    assert set(study.picks()["side"]) == {"long", "short"}
