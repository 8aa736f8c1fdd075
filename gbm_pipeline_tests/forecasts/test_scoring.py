import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.forecasts.scoring import Contest, intervals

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


def test_intervals_follow_a_change_in_the_errors_size():
    rows = outcomes({"lightgbm": 1}, companies=200)
    rows.loc[rows["month"] >= "2012", ["actual", "residual"]] *= 3
    rows = rows.join(intervals(rows))
    assert rows.loc[rows["month"] == "2010-02-01", "low"].isna().all()
    for period, size in (("'2011' < month < '2012'", 1), ("month > '2013-03'", 3)):
        part = rows.query(period)
        assert (part["high"] / part["scale"]).mean() == pytest.approx(1.2816 * size, rel=0.1)
        assert 0.76 < part["actual"].between(part["low"], part["high"]).mean() < 0.84
