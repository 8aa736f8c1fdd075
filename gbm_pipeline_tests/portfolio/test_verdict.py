"""The verdict on data that flatters: survivors, hindsight, leaks, beta, and a signal that has died."""

import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from fastapi.testclient import TestClient

import gbm_pipeline
from gbm_pipeline.apps.api.app import create_app
from gbm_pipeline.config import Settings
from gbm_pipeline.engine.settings import load_settings
from gbm_pipeline.portfolio import summary
from gbm_pipeline.portfolio.leaks import alarms
from gbm_pipeline.portfolio.survivorship import UniverseRecord
from gbm_pipeline.portfolio.verdict import judge
from gbm_pipeline.results.findings import Finding, store_audit
from gbm_pipeline_tests.support import SHARED, build_quickly, invoke, needs_shared, published

INDEX = SHARED / "index500"
LONG_ONLY = Settings(portfolio={"side": "long_only"})


def made_up_report(alpha, beta, ic, months=120):
    noise = np.random.default_rng(5).normal(size=(3, months))
    noise -= noise.mean(1, keepdims=True)
    market = 0.012 + 0.03 * noise[0]
    earned = alpha + beta * market + 0.01 * noise[1]
    columns = {"gross_return": earned, "net_return": earned, "universe_return": market, "rank_ic": ic + 0.05 * noise[2]}
    fixed = dict.fromkeys(["neutral_ic", "risk_free", "impact_cost", "stopped_names"], 0.0)
    fixed |= dict.fromkeys(["turnover", "net_exposure", "gross_exposure"], 1.0)
    return pd.DataFrame({"month": pd.date_range("2010", periods=months, freq="MS"), **columns, **fixed})


def test_a_high_beta_in_a_rising_market_is_no_profit():
    report = made_up_report(0, 1.5, 0.05)
    found = summary.summarise(report, LONG_ONLY)
    verdict = judge(found, {})
    fit = sm.OLS(report["net_return"], sm.add_constant(report["universe_return"]))
    fit = fit.fit(cov_type="HAC", cov_kwds={"maxlags": 4, "use_correction": True})
    assert (found.active.value / 12, found.active.t) == pytest.approx((fit.params["const"], fit.tvalues["const"]))
    assert not verdict.profitable and f"beta of {fit.params.iloc[1]:.2f}" in verdict.reasons[1]


@pytest.mark.parametrize("months", [12, 24, 36])
def test_a_signal_that_died_loses_its_grade(months):
    alive = np.arange(120) < 120 - months
    healthy, dead = (
        judge(summary.summarise(made_up_report(0.01 * on, 1, 0.08 * on), LONG_ONLY), {}) for on in (1, alive)
    )
    assert healthy.profitable and "real" not in healthy.headline
    assert not dead.profitable and f"last {months} months have broken" in dead.headline


@pytest.mark.parametrize(
    ("name", "ic", "noise", "recent", "is_leak"),
    [
        ("tip", 0.1, 0.05, [], True),
        ("tip", 0, 0.05, np.linspace(0.62, 0.81, 9), True),
        ("tip", 0, 0.05, [0.5] * 6, True),
        ("tip", 0, 0.05, [-0.9] * 2, True),
        ("steady", 0.07, 0.02, [], False),
        ("tip", 0.09, 0.055, [], True),
        ("strong", 0.09, 0.11, [], False),
        ("crash", 0, 0.15, [-0.4, -0.65, -0.5], False),
        ("mom_12_1", 0.13, 0.05, [], False),
    ],
)
def test_a_partial_or_recent_leak_is_told_from_an_honest_factor(name, ic, noise, recent, is_leak):
    ics = [*(ic + noise * np.resize([1, -1, -1, 1, 1, 1, -1, -1], 120)), *recent]
    rows = pd.DataFrame({"feature": name, "rank_ic": ics, "missing_gap": np.nan, "known": 450, "missing": 0})
    assert bool(list(alarms(rows))) == is_leak


@pytest.mark.parametrize(("quiet", "strays"), [(18, 0), (48, 0), (48, 6), (90, 0)])
def test_a_list_that_loses_names_only_from_some_day_on_is_of_survivors(quiet, strays):
    endings = np.resize([1, 0, 3, 1], 124)
    assert UniverseRecord(np.full(124, 450), endings, 0, 0).survivors is None
    endings[:quiet] = 0
    endings[: 8 * strays : 8] = 1
    assert f"in the first {quiet} months" in UniverseRecord(np.full(124, 450), endings, 0, 0).survivors


@pytest.mark.slow
def test_a_leak_replaces_the_verdict_everywhere_with_no_audit(small, small_source, tmp_path):
    earned = small.table("monthly_returns")
    tips = {"ticker": earned["ticker"], "date": earned["month"] - pd.Timedelta(days=10), "tip": earned["total_return"]}
    pd.DataFrame(tips).to_csv(tmp_path / "tips.csv", index=False)
    root, table = tmp_path / "data", f"features.tables=[{{path='{tmp_path}/tips.csv',expiry_days=20}}]"
    ran = invoke("run", "--source", small_source, "--data-dir", root, "--model", "ridge", "--set", table).stdout
    api, verdict = TestClient(create_app(root)), gbm_pipeline.open(root).scenario(first="2021-06").verdict()
    shown = [ran, verdict.headline, invoke("picks", "--data-dir", root).stderr, api.get("/picks").text]
    for text in (*shown, api.get("/performance").text, (root / "report.html").read_text(encoding="utf-8")):
        assert "tip seems to know the future" in text
    assert not (verdict.skill or verdict.profitable)


@pytest.mark.slow
def test_a_failed_audit_stands_until_one_passes(small_source, tmp_path):
    audited = published(small_source, tmp_path, end="2021-11")
    store_audit(audited.snapshot, [Finding("Truncation", "fail", "Scores change when later data is removed.")])
    later = published(small_source, tmp_path, costs={"spread_bps": 3})
    assert "truncation test failed" in later.verdict().headline
    assert "truncation test failed" in invoke("picks", "--data-dir", tmp_path).stderr
    store_audit(later.snapshot, [Finding("Truncation", "pass", "")])
    assert "audit" not in later.verdict().headline


def index_cut(folder, keep, membership=None):
    """`index500` with only some of its names' prices."""
    folder.mkdir()
    prices = pd.read_parquet(INDEX / "prices.parquet")
    prices[prices["ticker"].isin(keep)].to_parquet(folder / "prices.parquet")
    for name in ("securities.csv", "splits.csv"):
        shutil.copyfile(INDEX / name, folder / name)
    if membership is not None:
        membership.to_csv(folder / "membership.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def members():
    return pd.read_csv(INDEX / "membership.csv", keep_default_na=False)


@needs_shared
@pytest.mark.slow
def test_survivors_teach_the_model_next_to_nothing(members, tmp_path):
    source = index_cut(tmp_path / "source", members.query("end_date == ''")["ticker"])
    results = published(source, tmp_path / "data", start="2012-07", models=["ensemble"])
    assert results.summary().signal.rank_ic.value < 0.015
    assert "cannot show skill" in results.verdict().headline


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize(
    "case", ["a handful dead", "drawn up midway", "today's members", "dead unpriced", "ever", "whole"]
)
def test_the_headline_says_what_the_list_of_names_can_show(members, tmp_path, case):
    today, everyone = members.query("end_date == ''"), members["ticker"]
    midway = members.query("start_date <= '2016-06-30' and (end_date == '' or end_date > '2016-06-30')")["ticker"]
    keep, table, expected = {
        "a handful dead": ([*today["ticker"], *everyone[::40]], None, "its names are survivors"),
        "drawn up midway": (midway, None, "its names are survivors"),
        "today's members": (everyone, today, "its names are survivors"),
        "dead unpriced": ([*today["ticker"], *everyone[::3]], members, "of the members have no prices"),
        "ever": (everyone, None, "hindsight"),
        "whole": (everyone, members, "not distinguishable from zero"),
    }[case]
    verdict = published(index_cut(tmp_path / "source", keep, table), tmp_path / "data", start="2012-07").verdict()
    assert expected in verdict.headline and not (verdict.skill or verdict.profitable)
    assert case != "whole" or verdict.headline == expected


@needs_shared
@pytest.mark.slow
def test_india_shows_skill(tmp_path):
    results = build_quickly(load_settings(SHARED / "india" / "gbm.toml", {"data_dir": tmp_path, "models": "lightgbm"}))[
        0
    ]
    assert results.verdict().skill and not results.alarms


@pytest.mark.slow
def test_sets_of_survivors_claim_none_and_their_long_book_has_no_alpha(sp500, broad):
    for verdict in (sp500.verdict(), broad.verdict()):
        assert "cannot show skill" in verdict.headline and not (verdict.skill or verdict.profitable)
    assert abs(gbm_pipeline.open(sp500.snapshot.root).scenario(portfolio={"side": "long_only"}).summary().active.t) < 2
