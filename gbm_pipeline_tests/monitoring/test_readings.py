"""Each monitor's arithmetic, against an independent answer, and how often chance alone makes it fire."""

import numpy as np
import pytest
from scipy.stats import ks_2samp

from gbm_pipeline.monitoring import book, drift, feeds


def distance(by_month, from_prices=False):
    return drift.feature_drift(np.array([drift.quantiles(x[:, None]) for x in by_month]), ["x"], [from_prices])


@pytest.mark.parametrize(
    "change", [lambda x: x + 0.4, lambda x: x - 1.5, lambda x: x * 1000, lambda x: x * 0, np.round]
)
def test_feature_drift_is_the_kolmogorov_smirnov_distance(change):
    usual = np.random.default_rng(0).normal(size=1000)
    gappy = np.append(change(usual), [np.nan] * 300)
    expected = ks_2samp(usual, change(usual)).statistic
    found = distance([usual] * 12 + [gappy])
    assert found.value == pytest.approx(expected, abs=0.051)
    assert bool(found.alarm) == (expected > 0.4)


def test_a_market_move_is_no_drift_but_a_change_of_units_is():
    usual = list(np.random.default_rng(0).normal(size=(24, 300)))
    assert not distance([*usual, usual[0] * 1.5 - 3], from_prices=True).alarm
    assert distance([*usual, usual[0] * 100], from_prices=True).alarm
    assert distance([*usual[:11], usual[0] * 100]) is None


def test_shap_drift_is_the_share_that_moved():
    year = [[0.6, 0.3, 0.1]] * 12
    found = drift.shap_drift(np.array([*year, [0.2, 0.4, 0.4]]), "abc")
    assert found.value == pytest.approx(0.4) and "a has 20% of the SHAP importance, against 60%" in found.alarm
    assert not drift.shap_drift(np.array([*year, [0.5, 0.3, 0.2]]), "abc").alarm


def test_filings_are_judged_by_their_season_however_long_the_feed_is_dead():
    years = [0, 8, 90, 100, 0, 0, 100, 0, 0, 100, 0, 0] * 3
    assert {found.value for end in range(37) if (found := feeds.missing_filings(years[:end]))} == {0}
    assert feeds.missing_filings(years[:14]) is None
    assert feeds.missing_filings(years + [0] * 28).value == 1


def test_chance_seldom_fires_the_ic_and_risk_monitors_and_a_real_change_does():
    draws = np.random.default_rng(0).normal(size=(1500, 60))

    def share_fired(monitor, series):
        return np.mean([bool(monitor(each).alarm) for each in series])

    assert 0.01 < share_fired(book.fading_ic, 0.07 + 0.07 * draws) < 0.04
    assert share_fired(book.fading_ic, 0.07 * (np.arange(60) < 48) + 0.07 * draws[:200]) > 0.8
    assert share_fired(book.excess_risk, draws + 0.5) < 0.01
    assert share_fired(book.excess_risk, 2.5 * draws[:200]) > 0.8


def test_one_wild_month_is_reported_once():
    surprises = np.array([1, -1] * 6 + [-9.0, 1])
    assert book.outsized_loss(surprises[:-1]).alarm and not book.outsized_loss(surprises).alarm
    assert not book.excess_risk(surprises).alarm
