import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.forecasts.intervals import intervals
from gbm_pipeline.forecasts.scoring import Contest

NOW = 12 * 100


def outcomes(sizes, companies=40, quarters=24, seed=0):
    """Each model's residuals are independent and normal, `size` times the company's own scale."""
    rng = np.random.default_rng(seed)
    origins = pd.date_range("2010-02-01", periods=quarters, freq="3MS")
    rows = pd.MultiIndex.from_product([sizes, range(companies), origins], names=["model", "ticker", "month"]).to_frame(
        False
    )
    scale = 1.0 + rows["ticker"]
    residual = rng.normal(size=len(rows)) * rows["model"].map(sizes) * scale
    rows = rows.assign(target="free_cash_flow", actual_month=rows["month"] + pd.DateOffset(months=3), forecast=0.0)
    return rows.assign(actual=residual, residual=residual, scale=scale, usual_miss=scale)


def test_mase_is_the_mean_of_each_companys_mean():
    rows = outcomes({"seasonal_naive": 1, "lightgbm": 0.5}).query("ticker > 9 or month < '2011'")
    expected = (
        (rows["residual"].abs() / rows["scale"]).groupby([rows["model"], rows["ticker"]]).mean().groupby("model").mean()
    )
    naive, trees = Contest(rows).standings(NOW)
    assert [naive.mase, trees.mase] == pytest.approx(expected[["seasonal_naive", "lightgbm"]].tolist())
    assert trees.versus_naive_low < 0.5 < trees.versus_naive_high < 0.6
    assert trees.points == len(rows) / 2


def test_models_must_share_their_points():
    with pytest.raises(AssertionError, match="same points"):
        Contest(outcomes({"seasonal_naive": 1, "lightgbm": 1, "xgboost": 1}).iloc[:-1])


@pytest.mark.parametrize(
    ("sizes", "winner"),
    [((1, 0.98, 1.1), "seasonal_naive"), ((1, 0.5, 0.49), "lightgbm"), ((1, 0.8, 0.5), "lstm")],
)
def test_a_tie_goes_to_the_explainable_model(sizes, winner):
    assert (
        Contest(outcomes(dict(zip(["seasonal_naive", "lightgbm", "lstm"], sizes, strict=True)))).winner(NOW) == winner
    )


def test_the_winner_is_chosen_on_settled_forecasts_only():
    rows = outcomes({"seasonal_naive": 1, "lightgbm": 1.3})
    rows.loc[(rows["model"] == "lightgbm") & (rows["actual_month"] >= "2012"), "residual"] = 0
    contest = Contest(rows)
    assert [contest.winner(month) for month in (0, 12 * 42 - 1, NOW)] == [
        "seasonal_naive",
        "seasonal_naive",
        "lightgbm",
    ]


def with_intervals(rows):
    return rows.join(intervals(rows))


def test_intervals_cover_four_fifths_at_each_companys_own_scale():
    rows = with_intervals(outcomes({"lightgbm": 1}, companies=200))
    assert rows.loc[rows["month"] == "2010-02-01", "low"].isna().all()
    for _, part in rows.query("month > '2011'").groupby(rows["ticker"] < 100):
        assert (part["high"] / part["scale"]).mean() == pytest.approx(1.2816, rel=0.1)
        assert 0.77 < part["actual"].between(part["low"], part["high"]).mean() < 0.83


def test_a_shock_widens_the_intervals_of_those_it_hit_and_not_before_it_is_filed():
    calm = outcomes({"lightgbm": 1}, companies=200).assign(target="revenue")
    calm = calm.assign(forecast=20 * calm["scale"], actual=20 * calm["scale"] + calm["residual"])
    is_hit = (calm["month"] == "2014-02-01") & (calm["ticker"] % 4 == 0)
    shocked = calm.assign(actual=calm["actual"].mask(is_hit, 0))
    shocked["residual"] = shocked["actual"] - shocked["forecast"]
    calm, shocked = with_intervals(calm), with_intervals(shocked)
    wider = (shocked["high"] - shocked["low"]) / (calm["high"] - calm["low"])
    assert wider[calm["month"].between("2011-01-01", "2014-02-01")].to_numpy() == pytest.approx(1)
    after = wider[calm["month"] == "2014-05-01"].groupby(calm["ticker"] % 4 == 0)
    assert 1 < after.max()[False] < 1.5 and after.min()[True] > 3
    assert (shocked["low"] / shocked["forecast"]).min() > 0.5


def test_the_interval_score_is_the_width_plus_ten_times_any_miss():
    rows = outcomes({"seasonal_naive": 1, "lightgbm": 1}, companies=3, quarters=1)
    rows = rows.assign(low=-1.0, high=3.0, actual=[0.0, 5, -2] * 2)
    found = Contest(rows).standings(NOW)[1]
    assert (found.coverage, found.interval_score) == pytest.approx((1 / 3, (4 / 1 + 24 / 2 + 14 / 3) / 3))
