import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.config.portfolio import Costs
from gbm_pipeline.portfolio.ledger import ledger
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline_tests.support import build_quickly, settings_for

CAPITAL, SPREAD, IMPACT, BORROW, DELISTING = 5e6, 0.0012, 0.7, 0.02, -0.25


def test_the_report_matches_a_ledger_kept_in_shares_and_cash(source_copy, tmp_path):
    """Daily bookkeeping from the vendor's prices: drift, next-day fills, a delisting on each leg, and all costs."""
    costs = {"spread_bps": SPREAD * 1e4, "impact": IMPACT, "borrow_bps": BORROW * 1e4, "capital": CAPITAL}
    universe = {"delisting_return": DELISTING, "write_off_months": 2}
    settings = settings_for(source_copy, tmp_path, models=["ridge"], costs=costs, universe=universe)
    book = (
        build_quickly(settings, "holdings")[0]
        .table("holdings", "ridge", "2021-06", "2021-06")
        .sort_values("weight")["ticker"]
    )
    prices = pd.read_parquet(source_copy / "prices.parquet").astype({"date": "datetime64[ns]"})
    prices = prices[~(prices["ticker"].isin(book.iloc[[0, -1]]) & (prices["date"] > "2021-07-14"))]
    prices.to_parquet(source_copy / "prices.parquet", index=False)
    results, _ = build_quickly(settings)
    report = results.monthly().set_index("month")
    targets = results.table("holdings").pivot(index="month", columns="ticker", values="weight")

    wide = prices.pivot(index="date", columns="ticker")
    levels, dollars = wide["adj_close"], wide["close"] * wide["volume"]
    marks = levels.ffill()
    shares, cash = pd.Series(0.0, levels.columns), 1.0
    for month in report.index:
        before, days = f"{month - pd.DateOffset(months=1):%Y-%m}", marks.loc[f"{month:%Y-%m}"]
        opening = cash + (shares * marks.loc[before].iloc[-1]).sum()
        fill = days.iloc[0]
        wanted = targets.loc[f"{before}-01"].reindex(levels.columns).fillna(0) * (cash + (shares * fill).sum())
        wanted = wanted.mask(levels.loc[f"{month:%Y-%m}"].isna().all(), shares * fill)
        traded = (wanted - shares * fill).abs() / opening
        cash -= (wanted - shares * fill).sum()
        shares = (wanted / fill).fillna(0)
        gone = levels.loc[before : f"{month:%Y-%m}"].isna().all()
        closing = days.iloc[-1] * (1 + DELISTING * gone)
        gross = (cash + (shares * closing).sum()) / opening - 1
        impact = IMPACT * levels.pct_change().loc[before].std() * (traded * CAPITAL / dollars.loc[before].mean()) ** 0.5
        paid = traded.sum() * SPREAD + (traded * impact).sum() - wanted.clip(upper=0).sum() / opening * BORROW / 12
        cash += (shares * closing)[gone].sum()
        assert report.loc[month, "stopped_names"] == (shares[gone] != 0).sum()
        shares[gone] = 0

        found = report.loc[month, ["gross_return", "turnover", "net_return"]].to_numpy(float)
        np.testing.assert_allclose(found, [gross, traded.sum(), gross - paid], rtol=0, atol=1e-10, err_msg=str(month))
    assert len(report) == 15
    assert report.loc["2021-09-01", "stopped_names"] >= 2


def test_what_if_under_the_same_settings_is_the_stored_report(small):
    pd.testing.assert_frame_equal(small.what_if(small.settings), small.monthly().drop(columns="model"))


def test_a_baseline_is_the_same_as_running_it_as_a_model(small, small_source, tmp_path):
    results, _ = build_quickly(settings_for(small_source, tmp_path, models=list(small.baselines())))
    for name, rows in small.baselines().items():
        assert list(rows["scored_names"]) == list(small.monthly()["scored_names"])
        for column in ("rank_ic", "net_return"):
            assert list(results.monthly(name)[column]) == pytest.approx(list(rows[column]))


@pytest.mark.parametrize(("in_between", "earned"), [(np.nan, 0.07 / 0.97 * -0.5), (0, 0)])
def test_a_late_return_is_not_earned_by_a_name_that_has_traded_again(in_between, earned):
    """Bought, written off at -30%, absent or listed again, and then delisted."""
    fields = {
        "first_day_return": [np.nan, 0, np.nan, np.nan, np.nan],
        "rest_return": [np.nan, 0, -0.3, in_between, -0.5],
        "stopped": [0, 0, 1, in_between, 1],
        "dollar_volume": [1e9] * 5,
        "daily_vol": [0] * 5,
    }
    fields = {name: np.array(values, float)[:, None] for name, values in fields.items()}
    market = Market([f"2021-0{month}" for month in range(1, 6)], pd.Index(["A"]), fields, [], {}, None)
    gross = ledger(np.array([[0.1], [0], [0], [0], [0]]), market, Costs())["gross_return"]
    assert gross[1:] == pytest.approx([0, -0.03, 0, earned])
