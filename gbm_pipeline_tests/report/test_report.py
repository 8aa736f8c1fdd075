"""The report on every kind of run. Its look in a browser is tested under apps/."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.config.loading import changed
from gbm_pipeline.report.blocks import Chart
from gbm_pipeline.report.page import render_report
from gbm_pipeline.report.tabs import TABS
from gbm_pipeline.report.tabs.stock import stock
from gbm_pipeline.report.waterfall import waterfall
from gbm_pipeline.results import Results, stocks
from gbm_pipeline.results.alphalens import alphalens_inputs
from gbm_pipeline.results.findings import Finding, store_audit
from gbm_pipeline_tests.support import SHARED, build_quickly, needs_shared, settings_for


def charts_of(results):
    blocks = [block for tab in TABS for block in tab.blocks(results)]
    return {block.name: block.figure["data"] for block in blocks if isinstance(block, Chart)}


def words_of(results):
    return re.sub(r"<(script|style).*?</\1>|<.*?>", " ", render_report(results), flags=re.DOTALL)


@pytest.fixture
def rerun(small, tmp_path):
    root = shutil.copytree(small.snapshot.root, tmp_path / "data")
    return lambda **changes: build_quickly(changed(small.settings, {"data_dir": root, **changes}))[0]


def test_figures_show_the_stored_numbers(small):
    charts, report = charts_of(small), small.table("portfolio_report", "ensemble").set_index("month")
    assert charts["equity"][1]["y"] == pytest.approx([1, *(1 + report["gross_return"]).cumprod()], rel=1e-6)
    assert charts["ic_heat_map"][0]["z"][1][2] == pytest.approx(report["rank_ic"]["2021-03-01"], rel=1e-6)
    assert charts["decay"][0]["y"][1] == pytest.approx(report["ic_lag_3"].mean(), rel=1e-6)
    top = 12 * (report["decile_10"] - report["universe_return"]).mean()
    assert charts["decile_returns"][0]["y"][-1] == pytest.approx(top, rel=1e-6)

    shap = (
        small.table("shap_values", "ensemble").set_index("month").drop(columns=["ticker", "model", "base_value"]).abs()
    )
    assert charts["shap_importance"][0]["x"][0] == pytest.approx(shap.mean().max(), rel=1e-6)
    last_six = shap[shap.mean().idxmax()].groupby("month").mean().tail(6).mean()
    assert charts["shap_rolling"][0]["z"][0][-1] == pytest.approx(last_six, rel=1e-6)


def test_a_waterfall_of_a_hundred_features_runs_from_the_base_to_the_score():
    contributions = np.random.default_rng(0).normal(size=100)
    bars = waterfall("", 0.5, [f"f{n}" for n in range(100)], contributions.tolist()).figure["data"][0]
    assert len(bars["x"]) == 10
    assert bars["base"][0] == 0.5
    assert abs(bars["x"][0]) == pytest.approx(np.abs(contributions).max())
    assert bars["base"][-2] + bars["x"][-2] == pytest.approx(bars["x"][-1], rel=1e-5)
    assert bars["x"][-1] == pytest.approx(0.5 + contributions.sum())


def test_a_hidden_hold_out_shows_no_return(rerun):
    results = rerun(evaluation={"holdout": "2021-07"})
    charts = charts_of(results)
    history = stocks.history(stocks.ranked_scores(results), results.table("holdings")["ticker"].iloc[-1])
    charts["price"] = next(b for b in stock(results, "ridge", history) if getattr(b, "name", "") == "price").figure[
        "data"
    ]
    dated = {name: max(str(trace.get("x", [""])[-1]) for trace in traces) for name, traces in charts.items()}
    assert {name for name, day in dated.items() if "2021-07" <= day < "2022"} == {
        *("shap_rolling", "shap_families", "coverage")
    }
    assert dated["net_growth"] == dated["price"] == "2021-06-01"
    assert charts["ic_heat_map"][0]["z"][1][6:] == [None] * 6
    assert alphalens_inputs(results)[1].index[-1] == pd.Timestamp("2021-06-30")
    assert "held out" in words_of(results)


def test_audit_findings_appear(small, tmp_path):
    results = Results.open(shutil.copytree(small.snapshot.root, tmp_path / "data"))
    assert "Not audited yet" in words_of(results)
    store_audit(results.snapshot, [Finding("Truncation", "fail", "Scores differ.", ("In 2021-03.",))])
    assert "Truncation: fail. Scores differ. In 2021-03." in words_of(results)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"start": "2021-12"}, "Nothing to show yet"),
        ({"start": "2021-11"}, "Too short a record"),
        ({"evaluation": {"holdout": "2019-01"}}, "Nothing to show yet"),
        ({"models": ["random"]}, "No feature moves these scores"),
        (
            {"models": ["momentum"], "portfolio": {"side": "long_only"}, "costs": {"impact": 0}},
            "impact is switched off",
        ),
        ({"portfolio": {"gates": [{"series": "VIXCLS", "above": 0, "exposure": 0}]}}, "holds nothing"),
        ({"models": ["ridge"], "features": {"sets": ["core", "cta", "technical", "macro"]}}, "The top 18 of"),
        pytest.param({"evaluation": {"french": SHARED / "french"}}, "cover fewer than 24", marks=needs_shared),
    ],
)
def test_unusual_runs_have_a_report(rerun, changes, expected):
    words = words_of(rerun(**changes))
    assert expected in words
    assert not re.search(r"\b(nan|inf|None)\b", words)


@pytest.mark.slow
def test_a_few_stocks_with_nothing_but_prices_have_a_report(small_source, tmp_path):
    (source := tmp_path / "source").mkdir()
    prices = pd.read_parquet(small_source / "prices.parquet")
    prices[prices["ticker"].isin(prices["ticker"].unique()[:9])].to_parquet(source / "prices.parquet")
    words = words_of(build_quickly(settings_for(source, tmp_path / "data", models=["lightgbm"]))[0])
    assert "IC by sector: the data has no such groups" in words
    assert not re.search(r"\b(nan|inf|None)\b", words)


@pytest.mark.slow
def test_the_report_of_1700_stocks_can_be_mailed_and_gives_the_alpha(broad):
    report = broad.snapshot.root / "report.html"
    assert report.stat().st_size < 10_000_000
    assert "Alpha, a year" in report.read_text(encoding="utf-8")
