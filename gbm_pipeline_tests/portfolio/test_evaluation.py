import empyrical
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from alphalens import performance, utils
from arch.bootstrap import CircularBlockBootstrap
from scipy import stats

from gbm_pipeline.config import Settings
from gbm_pipeline.config.portfolio import Portfolio
from gbm_pipeline.portfolio import statistics, summary
from gbm_pipeline.portfolio.backtest import backtest
from gbm_pipeline.portfolio.verdict import judge
from gbm_pipeline.sources.vendors.french import read_factors
from gbm_pipeline_tests.support import SHARED, needs_shared

RETURNS = np.convolve(np.random.default_rng(1).standard_t(5, 181) * 0.02, [1, 0.4], "valid") + 0.006


@pytest.mark.filterwarnings("ignore")
def test_ic_and_deciles_equal_alphalens(small, small_source):
    prices = pd.read_parquet(small_source / "prices.parquet").astype({"date": "datetime64[ns]"})
    levels = prices.pivot(index="date", columns="ticker", values="adj_close").ffill().resample("MS").last()
    scores = small.table("oos_predictions", "ensemble", last="2021-11").astype({"month": "datetime64[ns]"})
    # alphalens wants evenly spaced dates, so each month end stands as one business day.
    days = pd.Series(pd.bdate_range("2000-01-03", periods=len(levels)), levels.index)
    factor = scores.assign(date=scores["month"].map(days)).set_index(["date", "ticker"])["score"]
    clean = utils.get_clean_factor_and_forward_returns(
        factor, levels.set_axis(pd.DatetimeIndex(days)), quantiles=10, periods=(1,), filter_zscore=None, max_loss=0
    )
    report = small.monthly()
    np.testing.assert_allclose(
        report["rank_ic"], performance.factor_information_coefficient(clean).iloc[:, 0], atol=1e-12
    )
    deciles = performance.mean_return_by_quantile(clean, by_date=True, demeaned=False)[0].iloc[:, 0].unstack(0)
    np.testing.assert_allclose(report.filter(regex=r"^decile_\d"), deciles, atol=1e-12)
    np.testing.assert_allclose(report["decile_spread"], deciles[10] - deciles[1], atol=1e-12)


def test_neutral_ic_is_the_ic_of_the_residual_rank(small):
    rows = small.table("oos_predictions", "ridge", "2021-05", "2021-05").merge(small.table("factor_panel"))
    earned = small.table("monthly_returns", None, "2021-06", "2021-06").set_index("ticker")["total_return"]
    residual = sm.OLS(rows["score"].rank(), sm.add_constant(rows[["realized_vol", "vol_252d"]].rank())).fit().resid
    expected = stats.spearmanr(residual, earned[rows["ticker"]]).statistic
    assert small.monthly("ridge").set_index("month").loc["2021-06-01", "neutral_ic"] == pytest.approx(expected)


@pytest.mark.parametrize("ahead", [1, 3, 6, 12])
def test_a_perfect_forecast_scores_one_at_its_own_lag_only(small, ahead):
    earned = small.market.fields["total_return"]
    foresight = np.vstack([earned[ahead:], np.full((ahead, earned.shape[1]), 0.0)])
    decay = (
        backtest(foresight, small.market, small.settings.portfolio, small.settings.costs, "")
        .filter(like="ic_lag_")
        .mean()
    )
    assert decay.pop(f"ic_lag_{ahead}") == pytest.approx(1)
    assert decay.abs().max() < 0.3


def test_performance_equals_empyrical():
    found, monthly = summary.performance(RETURNS), {"period": "monthly"}
    assert found.sharpe.value == pytest.approx(empyrical.sharpe_ratio(RETURNS, **monthly))
    assert found.sortino == pytest.approx(empyrical.sortino_ratio(RETURNS, **monthly))
    assert found.calmar == pytest.approx(empyrical.calmar_ratio(RETURNS, **monthly))
    assert found.growth == pytest.approx(empyrical.annual_return(RETURNS, **monthly))
    assert found.volatility == pytest.approx(empyrical.annual_volatility(RETURNS, **monthly))
    assert found.max_drawdown == pytest.approx(empyrical.max_drawdown(RETURNS))
    assert found.cumulative == pytest.approx(empyrical.cum_returns_final(RETURNS))


def test_newey_west_equals_statsmodels():
    factors = np.random.default_rng(2).normal(size=(len(RETURNS), 3))
    expected = sm.OLS(RETURNS, sm.add_constant(factors)).fit(
        cov_type="HAC", cov_kwds={"maxlags": 4, "use_correction": True}
    )
    np.testing.assert_allclose(statistics.regress(RETURNS, factors), [expected.params, expected.tvalues])


def test_bootstrap_interval_agrees_with_arch():
    resampler = CircularBlockBootstrap(statistics.block_length(len(RETURNS)), RETURNS, seed=0)
    low, high = resampler.conf_int(np.mean, reps=4000, method="percentile").ravel()
    found = statistics.estimate(RETURNS)
    assert (found.low, found.high) == pytest.approx((low, high), abs=0.05 * (high - low))


def test_deflated_sharpe_follows_the_papers_formula():
    count, ratio = len(RETURNS), RETURNS.mean() / RETURNS.std(ddof=1)
    best_by_luck = (0.4228 * stats.norm.ppf(1 - 1 / 50) + 0.5772 * stats.norm.ppf(1 - 1 / 50 / np.e)) / (
        count - 1
    ) ** 0.5
    spread = 1 - stats.skew(RETURNS) * ratio + (stats.kurtosis(RETURNS, fisher=False) - 1) / 4 * ratio**2
    expected = stats.norm.cdf((ratio - best_by_luck) * ((count - 1) / spread) ** 0.5)
    assert statistics.deflated_sharpe(RETURNS, 50) == pytest.approx(expected, abs=1e-4)
    assert statistics.deflated_sharpe(RETURNS, 1) > expected


def test_break_even_cost_and_capacity_leave_nothing(small):
    foresight = np.roll(small.market.fields["total_return"], -1, axis=0) + 0 * small.score_matrix()
    fixed = Portfolio(method="quantiles")  # Both figures take the trades as given.
    found = summary.summarise(backtest(foresight, small.market, fixed, small.settings.costs, ""), small.settings)
    assert found.capacity > 0
    for costs in ({"spread_bps": found.break_even_bps, "impact": 0, "borrow_bps": 0}, {"capital": found.capacity}):
        settings = small.settings.model_copy(update={"costs": small.settings.costs.model_copy(update=costs)})
        rows = backtest(foresight, small.market, fixed, settings.costs, "")
        assert summary.summarise(rows, small.settings).active.value == pytest.approx(0)


def test_ic_by_sector_is_the_mean_of_monthly_ics_within_it(small):
    rows = small.table("oos_predictions", "ridge").merge(small.table("factor_panel")[["month", "ticker", "sector"]])
    rows = rows.assign(month=rows["month"] + pd.DateOffset(months=1)).merge(small.table("monthly_returns"))
    sector = rows["sector"].mode()[0]
    ics = [m["score"].corr(m["total_return"], "spearman") for _, m in rows[rows["sector"] == sector].groupby("month")]
    breakdown = small.ic_breakdown("ridge")
    assert breakdown.set_index("group").loc[sector, "rank_ic"] == pytest.approx(np.mean(ics))
    assert set(breakdown["by"]) == {"year", "regime", "sector", "size"}


def test_a_year_has_a_t_only_with_all_its_months(small):
    years = small.ic_breakdown("ridge").query("by == 'year'").set_index("group")
    assert years["months"].tolist() == [3, 12] and years["t"].notna().tolist() == [False, True]


def test_a_rescaled_book_has_15_percent_volatility_over_cash():
    report = pd.DataFrame({"net_return": RETURNS, "risk_free": np.linspace(0, 0.004, 180), "net_exposure": 0.5})
    excess = report["net_return"] - report["risk_free"] / 2
    expected = excess * 0.15 / empyrical.annual_volatility(excess, "monthly")
    multiple, book = summary.rescaled(report)
    assert multiple == pytest.approx(expected[0] / excess[0])
    assert book.mean_return.value == pytest.approx(0.15 * empyrical.sharpe_ratio(excess, period="monthly"))
    assert book.max_drawdown == pytest.approx(empyrical.max_drawdown(expected))
    never_traded = summary.rescaled(report.assign(net_return=0.0, net_exposure=0.0))
    assert np.isnan([never_traded.multiple, never_traded.performance.positive_months]).all()


@needs_shared
def test_alpha_recovers_a_book_made_of_frenchs_factors():
    factors = read_factors(SHARED / "french")
    assert factors.loc["1963-07-01", "Mkt-RF"] == pytest.approx(-0.0039)
    net = (0.002 + 0.5 * factors["Mom"] - 0.2 * factors["HML"] + factors["RF"]).tail(120)
    report = pd.DataFrame({"month": net.index, "net_return": net.to_numpy(), "net_exposure": 1.0})
    values = summary.factor_regression(report, factors).set_index("term")["value"]
    assert values[["alpha", "Mom", "HML", "SMB"]].to_list() == pytest.approx([0.024, 0.5, -0.2, 0], abs=1e-9)


@pytest.mark.parametrize(
    ("months", "ic", "net", "baseline", "trials", "headline"),
    [
        (12, 0.1, 0.02, 0, 1, "too short a record to judge"),
        (120, 0.0, 0.0, 0, 1, "not distinguishable from zero"),
        (120, 0.05, -0.002, 0, 1, "ranks better than chance, but is not profitable after costs"),
        (120, 0.05, 0.001, 0, 1, "ranks better than chance, but its profit after costs could be luck"),
        (120, 0.05, 0.007, -0.01, 1000, "ranks better than chance, but its profit after costs could be luck"),
        (120, 0.05, 0.007, 0.01, 1, "but is not clearly ahead of the rule baseline"),
        (120, 0.05, 0.007, -0.01, 1, "is profitable after costs, and is ahead of every baseline"),
    ],
)
def test_the_verdict_rests_on_ic_net_returns_trials_and_baselines(months, ic, net, baseline, trials, headline):
    noise = np.random.default_rng(3).normal(size=(3, months))
    noise -= noise.mean(1, keepdims=True)
    report = pd.DataFrame(
        {"month": pd.date_range("2010", periods=months, freq="MS"), "net_return": net + 0.02 * noise[0]}
    )
    report = report.assign(rank_ic=ic + 0.1 * noise[1], neutral_ic=0.0, gross_return=0.0, turnover=1.0)
    report = report.assign(
        risk_free=0.0, net_exposure=0.0, gross_exposure=2.0, universe_return=0.0, impact_cost=0.0, stopped_names=0
    )
    differences = summary.against_baselines(report, {"rule": report.assign(net_return=baseline + 0.02 * noise[2])})
    assert judge(summary.summarise(report, Settings(), trials), differences).headline.endswith(headline)
