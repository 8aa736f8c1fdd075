import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.sources.vendors.french import read_monthly_blocks
from gbm_pipeline_tests.support import SHARED

pytestmark = pytest.mark.slow


def test_every_expected_value_holds(sp500):
    panel = sp500.table("factor_panel").set_index(["ticker", "month"])
    expected = pd.read_csv(SHARED / "sp500_expected.csv", parse_dates=["month"])
    assert len(expected) >= 20
    for row in expected.itertuples():
        assert panel.loc[(row.ticker, row.month), row.column] == pytest.approx(row.value, rel=row.tolerance), row.why


def test_market_caps_move_with_prices(sp500):
    """A share count off by a split or by 1,000x would show as a jump in market cap that the return does not explain."""
    caps = sp500.table("factor_panel", first="2012-01").pivot(index="month", columns="ticker", values="market_cap")
    returns = sp500.table("monthly_returns").pivot(index="month", columns="ticker", values="total_return")
    unexplained = np.log(caps / caps.shift() / (1 + returns)).abs().stack().dropna()
    assert unexplained.max() < np.log(5)
    assert (unexplained > np.log(1.4)).mean() < 0.002


def test_large_caps_show_no_implausible_skill(sp500):
    assert all(abs(sp500.summary(model).signal.rank_ic.value) < 0.05 for model in sp500.settings.models)


def test_lightgbm_on_broad_has_the_known_ic(broad):
    assert 0.027 < broad.summary("lightgbm").signal.rank_ic.value < 0.05


def test_momentum_tracks_frenchs_decile_spread(broad):
    deciles = read_monthly_blocks(SHARED / "french" / "10_Portfolios_Prior_12_2.csv")[1]
    ours = broad.monthly("momentum").set_index("month")["plain_gross_return"]
    assert ours.corr(deciles["Hi PRIOR"] - deciles["Lo PRIOR"]) > 0.7


def test_default_book_trades_at_most_half_of_the_plain_one(broad):
    report = broad.monthly("lightgbm")
    assert report["turnover"].mean() <= report["plain_turnover"].mean() / 2


def test_the_squeezes_of_january_2021_are_kept_whole(broad):
    prices = pd.read_parquet(SHARED / "broad" / "prices.parquet", filters=[("ticker", "in", ["GME", "AMC"])])
    levels = prices.assign(date=pd.to_datetime(prices["date"])).pivot(
        index="date", columns="ticker", values="adj_close"
    )
    earned = broad.table("monthly_returns", first="2021-01", last="2021-01").set_index("ticker")["total_return"]
    for ticker in ("GME", "AMC"):
        assert earned[ticker] == pytest.approx(levels.loc["2021-01-29", ticker] / levels.loc["2020-12-31", ticker] - 1)
        assert earned[ticker] > 5
