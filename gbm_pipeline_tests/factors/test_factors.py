"""Each factor against its formula, written plainly in pandas on the vendor's prices."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from gbm_pipeline.config.data import Demo
from gbm_pipeline.errors import GbmError
from gbm_pipeline.factors.normalise import normalise
from gbm_pipeline.factors.registry import factors_in
from gbm_pipeline.sources.demo import write_demo
from gbm_pipeline_tests.support import build_quickly, settings_for

SETS = ["core", "cta", "technical", "macro", "anomalies", "extras"]
MONTH = "2021-12"


@pytest.fixture(scope="module")
def given_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("factors")
    write_demo(Demo(stocks=40, months=54, end=MONTH, seed=3), folder / "source")
    settings = settings_for(folder / "source", folder / "data", features={"sets": SETS})
    results, _ = build_quickly(settings, "normalised_panel")
    panel = results.table("factor_panel", first=MONTH).set_index("ticker")
    prices = pd.read_parquet(folder / "source" / "prices.parquet").astype({"date": "datetime64[ns]"})
    wide = prices[prices["ticker"].isin(panel.index)].pivot(index="date", columns="ticker")
    adjusted = wide["adj_close"]
    monthly = adjusted.resample("ME").last()
    return SimpleNamespace(
        results=results,
        source=folder / "source",
        panel=panel,
        filed=results.table("fundamentals", first=MONTH).set_index("ticker").reindex(panel.index),
        wide=wide,
        adjusted=adjusted,
        returns=adjusted.pct_change(),
        monthly=monthly,
        past=lambda months: monthly.iloc[-1] / monthly.iloc[-1 - months] - 1,
        dollars=wide["close"] * wide["volume"],
        shares=wide["close"] * wide["volume"] / adjusted,
    )


def check(data, expected, rtol=1e-7):
    for name, values in expected.items():
        assert data.panel[name].notna().mean() > 0.7, name
        np.testing.assert_allclose(data.panel[name], values, rtol=rtol, atol=1e-10, err_msg=name)


def names_of(feature_set):
    return {factor.name for factor in factors_in([feature_set])}


def test_core(given_data):
    data, filed = given_data, given_data.filed
    cap, assets, year = filed["shares"] * data.wide["close"].iloc[-1], filed["total_assets"], data.returns.tail(252)
    market = sm.add_constant(year.mean(axis=1))
    lines = [sm.OLS(year[ticker], market, missing="drop").fit() for ticker in year]
    expected = {
        "earnings_yield": filed["net_income_ttm"] / cap,
        "book_yield": filed["equity"] / cap,
        "roe": (filed["net_income_ttm"] / filed["equity"]).where(filed["equity"] > 0),
        "gross_profitability": filed["gross_profit_ttm"] / assets,
        "accruals": (filed["net_income_ttm"] - filed["operating_cash_flow_ttm"]) / assets,
        "asset_growth": assets / filed["total_assets_year_ago"] - 1,
        "leverage": (assets - filed["equity"]) / assets,
        **{f"mom_{months}m": data.past(months) for months in (1, 3, 6, 12)},
        "mom_12_1": data.monthly.iloc[-2] / data.monthly.iloc[-13] - 1,
        "reversal_1m": -data.past(1),
        "high_52w": data.adjusted.iloc[-1] / data.adjusted.tail(252).max(),
        "dollar_volume": data.dollars.tail(63).mean(),
        "realized_vol": data.returns.tail(63).std() * 252**0.5,
        "idio_vol": [np.sqrt(252 * line.mse_resid) for line in lines],
        "size": np.log(cap),
    }
    assert set(expected) == names_of("core") and len(expected) == 18
    check(data, expected | {"market_beta": [line.params.iloc[1] for line in lines]})


def test_cta(given_data):
    data = given_data
    vol = np.sqrt(252 * (data.returns.tail(252) ** 2).ewm(span=63).mean().iloc[-1])
    expected = {f"cta_return_{m}m": data.past(m) for m in (3, 6, 12)}
    expected |= {f"cta_scaled_return_{m}m": data.past(m) / (vol * (m / 12) ** 0.5) for m in (3, 6, 12)}
    prices, responses = data.adjusted.where(data.returns.notna()).tail(1008), []
    for short, long in ((8, 24), (16, 48), (32, 96)):
        x = prices.ewm(alpha=1 / short, adjust=False).mean() - prices.ewm(alpha=1 / long, adjust=False).mean()
        y = x / prices.rolling(63).std()
        z = (y / y.rolling(252).std()).resample("ME").last()
        expected |= {f"macd_{short}_{long}_lag_{lag}m": z.iloc[-1 - lag] for lag in (1, 3, 6, 12)}
        expected[f"macd_{short}_{long}"] = z.iloc[-1]
        responses.append(z.iloc[-1] * np.exp(-(z.iloc[-1] ** 2) / 4) / 0.89)
    expected["baz_signal"] = sum(responses) / 3
    assert set(expected) == names_of("cta") and len(expected) == 22
    check(data, expected, rtol=1e-6)
    warming_up = data.results.table("factor_panel", last="2018-09")
    assert len(warming_up) and warming_up["baz_signal"].isna().all()


def test_technical(given_data):
    data, moves = given_data, given_data.adjusted.diff()
    on_balance = (np.sign(moves) * data.shares).cumsum()
    day_range = (data.wide["high"] - data.wide["low"]) / data.wide["close"]
    vol = {days: data.returns.tail(days).std() * 252**0.5 for days in (5, 20, 60)}
    sector_return = data.past(1).groupby(data.panel["sector"]).transform("mean")

    def rsi(days):
        up, down = (side.clip(lower=0).ewm(alpha=1 / days, adjust=False).mean().iloc[-1] for side in (moves, -moves))
        return 100 - 100 / (1 + up / down)

    expected = {
        **{f"price_to_ma_{d}d": data.adjusted.iloc[-1] / data.adjusted.tail(d).mean() for d in (7, 14, 50, 200)},
        **{f"rsi_{days}d": rsi(days) for days in (7, 14)},
        **{f"volume_ratio_{d}d": data.shares.iloc[-1] / data.shares.tail(d).mean() for d in (5, 20)},
        "obv_trend_10d": (on_balance.iloc[-1] - on_balance.iloc[-11]) / data.shares.tail(10).sum(),
        **{f"vol_{days}d": values for days, values in vol.items()},
        "vol_ratio_5_60": vol[5] / vol[60],
        "range_ratio_20d": day_range.iloc[-1] / day_range.tail(20).mean(),
        "sector_return": sector_return,
        "sector_vol": vol[20].groupby(data.panel["sector"]).transform("mean"),
        "return_over_sector": data.past(1) - sector_return,
        "month_sin": 0.5,
        "month_cos": 1.0,
        "earnings_season": 1.0,
    }
    assert set(expected) == names_of("technical")
    check(data, expected, rtol=1e-6)


def test_anomalies_and_extras(given_data):
    data, filed, year = given_data, given_data.filed, given_data.returns.tail(252)
    market = year.mean(axis=1)
    lines = {ticker: sm.OLS(year[ticker], sm.add_constant(market), missing="drop").fit() for ticker in year}
    beta = pd.Series({ticker: line.params.iloc[1] for ticker, line in lines.items()})
    residual = (year - np.outer(market, beta)) / [line.mse_resid**0.5 for line in lines.values()]
    earned = (1 + data.returns.fillna(0)).resample("ME").prod().where(data.monthly.notna()) - 1
    # Returns within a tenth of a basis point of each other are tied.
    levels = earned.apply(lambda row: row.dropna().sort_values().diff().gt(1e-5).cumsum(), axis=1)
    ranks = (levels.rank(axis=1) - 0.5).div(earned.count(axis=1), axis=0) - 0.5
    relative = data.shares.tail(252) / data.shares.tail(252).mean()
    busy = relative.div(relative.median(axis=1), axis=0)
    month, level, shares, dollars = year.tail(21), data.adjusted, data.shares.tail(252), data.dollars.tail(252)
    impact, turns = residual.abs() / dollars, np.sign(residual * residual.shift())
    has_news = dollars > 1.5 * dollars.fillna(0).groupby(np.arange(252) // 21).transform("mean")

    def record(rows):
        return rows.sum() / rows.count() ** 0.5

    def reversal(days):
        own = residual.tail(days).sum()
        return own.groupby(data.panel["sector"]).transform("mean") - own

    expected = {
        "residual_reversal_5d": reversal(5),
        "residual_reversal_21d": reversal(21),
        "lottery": month.apply(lambda days: days.nlargest(5).mean() / days.std(ddof=0)),
        "same_month_return": record(ranks[ranks.index.month == 1]),
        "same_quarter_month_return": record(ranks[ranks.index.month.isin([1, 4, 7, 10])].tail(12)),
        "announcement_volume": busy[np.arange(252) % 63 < 21].sum() / busy.sum(),
        "steady_momentum": record(ranks.iloc[-12:-1]),
        "mom_12_6": data.monthly.iloc[-7] / data.monthly.iloc[-13] - 1,
        "illiquidity_shock": impact.tail(21).mean() / impact.mean(),
        "quiet_volume": shares.tail(10).mean() / shares.mean() / residual.tail(10).abs().mean(),
        "news_momentum": residual[has_news].sum(),
        "price_volume_correlation": level.tail(21).corrwith(np.log(shares.tail(21))),
        "stretch_5d": np.log(level.iloc[-1] / level.tail(5).mean()) / [line.mse_resid**0.5 for line in lines.values()],
        "trend_21_200": level.tail(21).mean() / level.tail(200).mean(),
        "streakiness": (turns.mean() + 1) / 2,
        "market_correlation": year.corrwith(market),
        "earnings_surprise": filed["net_income_change"] / filed["total_assets"],
        "revenue_surprise": filed["revenue_change"] / filed["revenue_ttm"],
        "net_issuance": np.log(filed["shares"] / filed["shares_year_ago"]),
        "cash_flow_yield": filed["operating_cash_flow_ttm"] / data.panel["market_cap"],
        "beta": beta,
        "residual_momentum": residual.head(231).sum(),
        "max_daily_return": month.max(),
        "illiquidity": (data.returns.abs() / data.dollars * 1e9).tail(63).mean(),
    }
    assert set(expected) == names_of("anomalies") | names_of("extras")
    check(data, expected)


def test_macro_features_lag_a_day_and_are_scaled_on_their_own_past(given_data):
    vix = pd.read_csv(given_data.source / "macro" / "VIXCLS.csv", index_col=0, parse_dates=True)["VIXCLS"]
    known = vix.shift().resample("MS").last()
    normalised = given_data.results.table("normalised_panel", first="2019-01").groupby("month")
    for name, path in (("vixcls_level", known), ("vixcls_change_3m", known.diff(3))):
        assert (normalised[name].nunique() == 1).all()
        np.testing.assert_allclose(normalised[name].first(), path.expanding().rank("max", pct=True)["2019":])


@given(st.lists(st.one_of(st.just(np.nan), st.sampled_from([0.0, 1.0, 1e6]), st.floats(-100, 100)), min_size=1))
def test_normalisation_winsorises_then_ranks(values):
    series = pd.Series(values).round(3)
    expected = series.clip(series.mean() - 3 * series.std(), series.mean() + 3 * series.std()).rank(pct=True)
    np.testing.assert_allclose(normalise(series.to_numpy()), expected)


def test_the_universe_follows_membership_liquidity_and_the_price_floor(source_copy, small, tmp_path):
    panel = small.table("factor_panel", first=MONTH).set_index("ticker")
    members = [*panel.index[2:], "NOPRICES"]
    rows = [f"{'OLD' if ticker == members[0] else ticker},2000-01-01," for ticker in members]
    (source_copy / "membership.csv").write_text("\n".join(["ticker,start_date,end_date", *rows]))
    (source_copy / "aliases.csv").write_text(f"ticker,former_ticker,until\n{members[0]},OLD,2023-01-01\n")
    liquid, floor = panel["dollar_volume"][members[0]] * 0.9, panel["close"][members[0]] * 0.9
    universe = {"min_dollar_volume": max(liquid, 1e6), "min_price": max(floor, 5)}
    results, _ = build_quickly(settings_for(source_copy, tmp_path / "data", universe=universe), "factor_panel")
    expected = panel[2:].query("dollar_volume > @liquid and close >= @floor").index
    assert list(results.table("factor_panel", first=MONTH)["ticker"]) == list(expected)
    assert results.snapshot.metadata["listings"][MONTH]["members_without_prices"] == 1


def test_what_the_source_lacks_is_switched_off_and_said(source_copy, tmp_path):
    (source_copy / "splits.csv").unlink()
    results, _ = build_quickly(settings_for(source_copy, tmp_path / "data", models=["ridge"], start=MONTH))
    panel = results.table("factor_panel")
    assert panel[["market_cap", "size", "book_yield", "close"]].isna().all().all() and panel["roe"].notna().any()
    assert "size" not in results.snapshot.columns["shap_values"]
    assert [note for note in results.limits() if note.startswith("No splits") and "earnings_yield" in note]


def test_your_own_table_and_function(small_source, small, tmp_path):
    first, second, third = small.table("factor_panel", first=MONTH)["ticker"][:3]
    rows = [f"{first},2021-12-20,1.5", f"{first},2021-12-31,9", f"{second},2021-11-01,2", f"{third},2021-12-01,3"]
    (tmp_path / "iv.csv").write_text("\n".join(["ticker,date,implied_vol", *rows]))
    (tmp_path / "mine.py").write_text("def last_day(window):\n    return window.returns[-1]\n")
    features = {
        "tables": [{"path": tmp_path / "iv.csv", "expiry_days": 40}],
        "functions": [f"{tmp_path}/mine.py:last_day"],
    }
    settings = settings_for(small_source, tmp_path / "data", features=features, models=["ridge"], start=MONTH)
    results, _ = build_quickly(settings)
    panel = results.table("factor_panel", first=MONTH).set_index("ticker")
    assert panel["implied_vol"].dropna().to_dict() == {first: 1.5, third: 3.0}
    closing = results.table("raw_prices", first=MONTH).groupby("ticker")["total_return"].last()
    np.testing.assert_allclose(panel["last_day"], closing[panel.index], atol=1e-12)
    assert {"implied_vol", "last_day"} <= set(results.snapshot.columns["shap_values"])

    for index in ("window.tickers", "None"):
        reordered = f"pd.Series(window.returns[-1], {index}).sort_values()"
        (tmp_path / "mine.py").write_text(f"import pandas as pd\ndef last_day(window):\n    return {reordered}\n")
        again = build_quickly(settings, "factor_panel")[0].table("factor_panel", first=MONTH)
        np.testing.assert_array_equal(again["last_day"], panel["last_day"])

    (tmp_path / "mine.py").write_text("def last_day(window):\n    return window.returns[-300]\n")
    with pytest.raises(GbmError, match="the factor last_day failed"):
        build_quickly(settings)
