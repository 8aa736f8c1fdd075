import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.common.sessions import sessions
from gbm_pipeline.forecasts.prices import CALENDAR, Choice, Series, accuracy, band, calendar_features, fewest_days

DAYS = sessions("2020-01", "2023-12")
FEATURES = calendar_features(DAYS)
SMALL = Choice(5, 2, 30)


def walk(count, seed=0):
    return 50 * np.exp(np.random.default_rng(seed).normal(0, 0.01, count).cumsum())


def test_calendar_features_know_the_exchanges_holidays():
    after_good_friday = FEATURES[np.datetime64("2021-04-05") == DAYS][0]
    assert dict(zip(CALENDAR, after_good_friday, strict=True))["days_since_session"] == 4
    assert FEATURES[np.datetime64("2021-05-28") == DAYS, CALENDAR.index("ends_month")] == 1


def test_a_path_ignores_later_prices_and_the_unit_of_price():
    prices = walk(400)
    path = Series(prices, FEATURES).path(300, SMALL, 10)
    np.testing.assert_array_equal(path, Series(prices[:301], FEATURES).path(300, SMALL, 10))
    np.testing.assert_allclose(path * 8, Series(prices * 8, FEATURES).path(300, SMALL, 10))


def test_a_planted_weekly_pattern_beats_the_random_walk():
    count = fewest_days(4)
    series = Series(walk(count) ** 0.2 * (1 + 0.03 * (FEATURES[:count, 0] == 4)), FEATURES)
    tests = series.backtest(4)
    assert set(np.diff(tests["origin"].unique())) == {2}
    assert accuracy(tests).set_index(["metric", "model"]).loc[("rmse", "difference"), "high"] < 0


def test_accuracy_and_band_on_a_random_walk():
    prices, origin, ahead = walk(4000), np.repeat(np.arange(0, 3900, 10), 9), np.tile(np.arange(1, 10), 390)
    tests = pd.DataFrame(
        {"origin": origin, "days_ahead": ahead, "actual": prices[origin + ahead], "last_price": prices[origin]}
    )
    tests["forecast"] = tests["last_price"]
    miss, scores = tests["actual"] - tests["last_price"], accuracy(tests).set_index(["model", "metric"])["value"]
    expected = {
        "rmse": (miss**2).mean() ** 0.5,
        "mae": miss.abs().mean(),
        "mape": (miss.abs() / tests["actual"]).mean(),
    }
    assert scores["random_walk"].to_dict() == pytest.approx(expected)
    assert np.log(band(tests)[-1]) == pytest.approx(1.2816 * 0.01 * 3, rel=0.1)
