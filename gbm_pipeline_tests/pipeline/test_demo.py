import numpy as np
import pytest

from gbm_pipeline.config.data import Demo
from gbm_pipeline.results.attribution import Attribution
from gbm_pipeline.sources.demo import true_expected_returns
from gbm_pipeline_tests.support import build_quickly, settings_for

pytestmark = pytest.mark.slow


def mean_ic(results, model):
    return results.summary(model).signal.rank_ic.value


def test_the_boosters_beat_ridge(demo):
    assert min(mean_ic(demo, model) for model in ("xgboost", "lightgbm", "ensemble")) > mean_ic(demo, "ridge")


def test_the_best_model_reaches_most_of_the_true_ic(demo):
    truth = true_expected_returns(demo.settings.demo).merge(demo.table("oos_predictions", "ridge")[["month", "ticker"]])
    earned = demo.table("monthly_returns")[["month", "ticker", "total_return"]]
    earned["month"] = (earned["month"].dt.to_period("M") - 1).dt.to_timestamp()
    by_month = truth.merge(earned).groupby("month")
    ceiling = np.mean([rows["expected_return"].corr(rows["total_return"], method="spearman") for _, rows in by_month])
    assert 0.8 * ceiling <= max(mean_ic(demo, model) for model in demo.settings.models) < ceiling


def test_the_verdict_finds_the_signal_and_says_it_is_synthetic(demo):
    assert demo.verdict().skill
    assert "Synthetic" in demo.limits()[0]


def test_the_planted_pair_is_named_first(demo):
    attribution = Attribution(demo)
    assert set(attribution.strongest_pairs().loc[0, ["first", "second"]]) == {"mom_12_1", "realized_vol"}
    momentum = attribution.conditional().iloc[0]
    assert momentum["lowest_decile"] > momentum["highest_decile"]


def test_nothing_is_found_when_nothing_is_planted(tmp_path):
    claims, t_statistics = 0, []
    for seed in range(20):
        market = {"seed": seed, "signal": 0, "stocks": 100, "months": 72}
        results, _ = build_quickly(settings_for("demo", tmp_path / str(seed), demo=market))
        claims += results.verdict().skill or results.verdict().profitable
        t_statistics.append(results.summary().signal.rank_ic.t)
    assert claims <= 2
    assert abs(np.mean(t_statistics)) < 0.7


def test_it_has_a_market_s_risks_and_a_sharpe_ratio_that_a_fund_could_have(demo):
    report = demo.monthly()
    market, net = report["universe_return"], demo.summary().net
    assert market.min() < -0.2 and market.kurt() > 2
    assert market.rolling(12).std().max() > 2.5 * market.rolling(12).std().min()
    assert 1 < net.sharpe.value < 2 and net.max_drawdown < -0.08


def test_the_signal_stops_with_the_returns_of_signal_until_and_nothing_changes_before():
    market = {"stocks": 20, "months": 30}
    on, off = (true_expected_returns(Demo(**market, signal_until=month)) for month in (None, "2024-06"))
    is_before = on["month"] < "2024-05"
    assert on[is_before].equals(off[is_before])
    assert off.loc[~is_before, "expected_return"].nunique() == 1 < on.loc[~is_before, "expected_return"].nunique()
