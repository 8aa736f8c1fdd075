import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.forecasts.columns import QUARTER_VALUES, describe_features
from gbm_pipeline.forecasts.examples import examples_by_target
from gbm_pipeline.forecasts.forecasters import FORECASTERS

NO_RETURNS = pd.DataFrame({"month": pd.to_datetime([]), "ticker": [], "total_return": []})
GDP = pd.DataFrame(
    [("2019-04-01", "2019-07-26", 10), ("2019-07-01", "2019-10-30", 12), ("2019-07-01", "2019-11-04", 99)],
    columns=["date", "published", "value"],
).astype({"date": "datetime64[ms]", "published": "datetime64[ms]"})
SEASONS = np.tile([1e8, 1e8, 1e8, 1.5e8], 4)


def examples(revenue, **changes):
    """Quarters from 2016, each filed 35 days after it ends; every other figure is a tenth of revenue."""
    ends = pd.date_range("2016-03-31", periods=len(revenue), freq="QE")
    filed = ends + pd.Timedelta(days=35)
    dates = {"period_end": ends, "period_start": ends - pd.Timedelta(days=90), "filed": filed, "month": filed}
    values = dict.fromkeys(QUARTER_VALUES, revenue / 10) | {"revenue": revenue, "revenue_year_ago": np.nan} | changes
    panel = pd.DataFrame({"ticker": "T", "form": "10-Q", "is_newest": True, **dates, **values})
    return examples_by_target(panel, NO_RETURNS, GDP.assign(series="GDP"), ["GDP"])


def test_steady_seasonal_growth_is_the_baseline_and_labels_rebuild_levels():
    revenue = SEASONS * 1.02 ** np.arange(16)
    found = examples(revenue)
    for target, share in (("revenue", 1), ("operating_income", 0.1)):
        rows = found[target].settled_before(12 * 60)
        np.testing.assert_allclose(rows.baseline, revenue[8:] * share)
        np.testing.assert_allclose(rows.naive, revenue[4:-4] * share)
        assert rows.scale[0] == pytest.approx(np.abs(revenue[4:8] - revenue[:4]).mean() * share)
    losses = examples(revenue, free_cash_flow=revenue * np.cos(np.arange(16)))["free_cash_flow"].settled_before(12 * 60)
    np.testing.assert_allclose(losses.level(losses.label), losses.actual)
    assert set(losses.names) == set(describe_features(["GDP"]))


def test_training_rows_are_those_whose_outcome_was_filed():
    rows = examples(SEASONS * 1.02 ** np.arange(16))["revenue"].settled_before(12 * (2019 - 1970))
    assert rows.period_end.max() == np.datetime64("2018-09-30")


def test_inclusion_is_by_target():
    found = examples(SEASONS * 1.02 ** np.arange(16), free_cash_flow=np.nan)
    assert [len(rows.month) for rows in found.values()] == [9, 9, 0]


def test_macro_is_the_vintage_published_before_the_filing_date():
    rows = examples(SEASONS * 1.02 ** np.arange(16))["revenue"]
    assert rows.values[-2, rows.names.index("macro_gdp")] == 12 - 10


def test_one_collapsed_quarter_does_not_throw_the_baselines():
    revenue = SEASONS.copy()
    revenue[11] = 1e5
    found = examples(revenue, operating_income=np.where(revenue < 1e6, -5e7, revenue / 10))
    assert found["revenue"].baseline[-2] == pytest.approx(1.5e8, rel=0.05)
    assert found["revenue"].baseline[-1] == pytest.approx(1e8, rel=0.05)
    assert np.abs(found["operating_income"].baseline).max() < 1e8


@pytest.mark.slow
def test_prophet_extends_a_trend_with_seasons():
    pytest.importorskip("prophet")
    revenue = SEASONS + 2e6 * np.arange(16) + np.random.default_rng(0).normal(0, 5e5, 16)
    rows = examples(revenue)["revenue"].take(np.array([-3, -2]))
    np.testing.assert_allclose(FORECASTERS["prophet"].forecast("", rows), revenue[-2:], rtol=0.03)


@pytest.mark.slow
def test_the_lstm_learns_what_the_baseline_misses():
    pytest.importorskip("torch")
    revenue = 1e8 * np.resize([1, 1.2, 0.9], 200)
    rows = examples(revenue)["revenue"].settled_before(12 * 100)
    lstm = FORECASTERS["lstm"]
    errors = [np.abs(f - rows.actual).mean() for f in (lstm.forecast(lstm.fit(rows), rows), rows.baseline)]
    assert errors[0] < errors[1] / 2
