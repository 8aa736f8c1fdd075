"""The optimised book, through whole runs, against arithmetic on the stored tables."""

import shutil

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.assets.graph import asset_graph
from gbm_pipeline.config.loading import changed
from gbm_pipeline.config.portfolio import Portfolio
from gbm_pipeline.engine.settings import load_settings
from gbm_pipeline.errors import GbmError
from gbm_pipeline.portfolio import books
from gbm_pipeline.portfolio.record import Forecast, Record
from gbm_pipeline.results.audit.truncation import truncation
from gbm_pipeline_tests.support import (
    assert_same_tables,
    build_quickly,
    csv_of,
    edit_prices,
    invoke,
    published,
    settings_for,
)

ROUNDING = 2e-6


def books_of(results):
    """Each month's risk model, with the book's weights, its benchmark and the dense covariance."""
    for month in results.scored_months:
        names = results.table("risk_model", None, month, month).set_index("ticker")
        pairs = results.table("factor_covariance", None, month, month)
        factors = pairs.pivot(index="factor", columns="other", values="covariance")
        exposures = names.join(pd.get_dummies(names["sector"], prefix="sector:", prefix_sep=" "))[factors.index]
        exposures = exposures.astype(float).to_numpy()
        covariance = exposures @ factors.to_numpy() @ exposures.T + np.diag(names["specific_vol"] ** 2)
        held = results.table("holdings", results.model(), month, month).set_index("ticker")["weight"]
        assert set(held.index) <= set(names.index)
        yield month, names.assign(weight=held.reindex(names.index, fill_value=0)), covariance


def test_every_limit_of_a_long_short_book_holds_and_binds(small_source, tmp_path):
    limits = {"risk_target": 0.03, "max_weight": 0.015, "max_sector": 0.01, "max_gross": 0.6, "max_turnover": 0.1}
    results = published(small_source, tmp_path, portfolio=limits, costs={"spread_bps": 1, "impact": 0.05})
    reached = []
    for month, names, covariance in books_of(results):
        weight, noted = names["weight"], results.book_notes()[month]
        assert not noted["limits_broken"]
        assert (weight.sum(), weight @ names["predicted_beta"]) == pytest.approx((0, 0), abs=ROUNDING)
        risk = np.sqrt(weight @ covariance @ weight) * noted["risk_scale"]
        assert risk == pytest.approx(noted["predicted_vol"])
        sector = weight.groupby(names["sector"]).sum().abs().max()
        reached.append([risk, weight.abs().max(), sector, weight.abs().sum()])
    assert (np.max(reached, axis=0) <= np.array([0.03, 0.015, 0.01, 0.6]) + 10 * ROUNDING).all()
    assert np.max(reached, axis=0)[1:3] == pytest.approx([0.015, 0.01], abs=ROUNDING)
    report = results.monthly()
    assert report["predicted_vol"].to_numpy() == pytest.approx(np.array(reached)[:-1, 0])
    # The limit is on weights at the close, and the trades are a day later.
    assert 0.095 < report["turnover"][1:].max() < 0.115


def test_a_long_only_book_follows_a_dated_benchmark_and_its_lists(small_source, tmp_path, small):
    tickers = sorted(small.table("oos_predictions", "ridge", "2020-09", "2020-09")["ticker"])[:30]
    dated = pd.DataFrame({"date": "2020-08-31", "ticker": tickers, "weight": np.arange(10, 40)})
    dated.to_csv(tmp_path / "index.csv", index=False)
    (tmp_path / "barred.csv").write_text(f"ticker,start_date\n{tickers[-1].lower()},2021-03-15\nNOSUCH,\n")
    book = {"side": "long_only", "benchmark": tmp_path / "index.csv", "restricted": tmp_path / "barred.csv"}
    results = published(small_source, tmp_path / "data", portfolio=book | {"risk_target": 0.04})

    growth = 1 + results.table("monthly_returns", first="2020-09").pivot(
        index="month", columns="ticker", values="total_return"
    )
    drifted = growth[tickers].cumprod() * dated["weight"].to_numpy()
    for month, names, covariance in books_of(results):
        benchmark = drifted.loc[month].iloc[0].reindex(names.index).fillna(0)
        benchmark *= results.table("monthly_returns", None, month, month).set_index("ticker")["priced_at_close"]
        active = names["weight"] - benchmark / benchmark.sum()
        assert names["weight"].sum() == pytest.approx(1, abs=ROUNDING)
        assert names["weight"].min() >= 0
        assert (names["weight"][tickers[-1]] == 0) == (month >= "2021-03")
        noted = results.book_notes()[month]
        assert np.sqrt(active @ covariance @ active) * noted["risk_scale"] == pytest.approx(noted["predicted_vol"])
        assert noted["predicted_vol"] < 0.04 + 10 * ROUNDING
    assert "the benchmark" in results.summary().alternative
    assert any("NOSUCH" in line for line in results.limits())

    (tmp_path / "barred.csv").write_text(tickers[0])
    again = published(small_source, tmp_path / "data", portfolio=book | {"risk_target": 0.04})
    assert {tickers[0], tickers[-1]} & set(again.table("holdings")["ticker"]) == {tickers[-1]}


def test_a_benchmark_that_begins_late_is_refused(small_source, tmp_path, small):
    (tmp_path / "index.csv").write_text(f"date,ticker,weight\n2021-06-30,{small.table('holdings')['ticker'][0]},1\n")
    with pytest.raises(GbmError, match="no weight for any name scored in 2020-09"):
        published(small_source, tmp_path, portfolio={"side": "long_only", "benchmark": tmp_path / "index.csv"})


@pytest.mark.parametrize("method", ["optimised", "quantiles"])
def test_listed_names_are_not_held_or_not_shorted(small_source, tmp_path, method):
    free = published(small_source, tmp_path, portfolio={"method": method}).table("holdings").groupby("ticker")["weight"]
    long, short = free.sum().idxmax(), free.sum().idxmin()
    lists = {"method": method, "restricted": [long], "no_short": short}
    held = published(small_source, tmp_path, portfolio=lists).table("holdings")
    assert long not in set(held["ticker"])
    assert not (held.query("ticker == @short")["weight"] < 0).any()


def test_limits_that_conflict_are_named_with_what_to_relax(small_source, tmp_path):
    results = published(small_source, tmp_path, portfolio={"side": "long_only", "max_weight": 0.005})
    assert results.table("holdings")["weight"].max() <= 0.005
    assert any("full investment gave way: raise max_weight" in line for line in results.limits())
    assert "full investment gave way" in invoke("picks", "--data-dir", tmp_path).output
    results = published(
        small_source, tmp_path, portfolio={"side": "long_only", "max_weight": 0.04, "max_active": 0.005}
    )
    assert any("max_active gave way" in line for line in results.limits())


def test_a_gate_shrinks_the_book_and_can_close_it(small_source, tmp_path, small):
    series = small.table("macro")["series"][0]
    gross = [
        published(small_source, tmp_path, portfolio={"gates": [{"series": series, "above": -99, "exposure": exposure}]})
        .monthly()["gross_exposure"]
        .mean()
        for exposure in (1, 0.5, 0)
    ]
    assert gross[1:] == pytest.approx([gross[0] / 2, 0], rel=0.15)


@pytest.mark.slow
def test_month_by_month_gives_the_books_of_one_run(small_source, tmp_path):
    for end in ("2020-12", "2021-01", "2021-11", "2021-12"):
        stepped = published(small_source, tmp_path / "stepped", end=end)
    assert_same_tables(stepped, published(small_source, tmp_path / "whole"), tables=BOOK_TABLES)


BOOK_TABLES = [
    "risk_model",
    "factor_covariance",
    "holdings",
    "baseline_holdings",
    "portfolio_report",
    "baseline_report",
]


@pytest.mark.slow
def test_later_prices_change_no_earlier_risk_or_book(source_copy, tmp_path):
    before = published(source_copy, tmp_path / "before")
    edit_prices(source_copy, lambda prices: prices[prices["date"] < "2021-07-01"])
    assert_same_tables(before, published(source_copy, tmp_path / "after"), "2021-06", BOOK_TABLES)


@pytest.mark.slow
def test_the_audit_fails_a_book_that_looks_ahead(small_source, tmp_path, monkeypatch):
    assert truncation(published(small_source, tmp_path / "honest"), asset_graph(), 1).status == "pass"
    honest = books.optimise

    def peeking(scores, held, market, row, *terms):
        ahead = market.fields["total_return"][min(row + 1, len(market.months) - 1)]
        return honest(scores + np.nan_to_num(ahead), held, market, row, *terms)

    monkeypatch.setattr(books, "optimise", peeking)
    found = truncation(published(small_source, tmp_path / "peeking"), asset_graph(), 1)
    assert (found.status, found.details) == ("fail", ("2021-11: holdings (ridge) differs.",))


def test_young_stale_and_halted_names_get_sensible_risk(source_copy, tmp_path, small):
    young, stale, halted = sorted(small.table("oos_predictions", "ridge", "2021-12")["ticker"])[:3]

    def damage(prices):
        is_young, is_halted = prices["ticker"] == young, prices["ticker"] == halted
        prices.loc[prices["ticker"] == stale, ["open", "high", "low", "close", "adj_close"]] = 20.0
        return prices[~(is_young & (prices["date"] < "2021-12-28")) & ~(is_halted & (prices["date"] > "2021-11-10"))]

    edit_prices(source_copy, damage)
    results = build_quickly(settings_for(source_copy, tmp_path), "factor_covariance")[0]
    names = results.table("risk_model", first="2021-12").set_index("ticker")
    relative = names["specific_vol"] / names["specific_vol"].median()
    assert np.isfinite(names.select_dtypes(float).drop(columns="dollar_volume")).all(axis=None)
    assert 0.9 < relative[young] < 3
    assert relative[[stale, halted]].between(0.4, 3).all()


def test_a_record_moves_the_ic_and_the_risk_scale():
    record = Record()
    assert record.forecast() == Forecast(0.02, pytest.approx(1.3))
    record.ics, record.surprises = [0.1] * 108, [2.0, -2.0] * 54
    assert record.forecast().ic == pytest.approx((0.02 * 12 + 0.1 * 108) / 120)
    assert 1.85 < record.forecast().risk_scale < 2
    record.ics = [-0.1] * 108
    assert record.forecast().ic == 0.01


class TestPicks:
    @pytest.fixture
    def data_dir(self, small, tmp_path):
        return shutil.copytree(small.snapshot.root, tmp_path / "data")

    def test_a_small_account_gets_whole_positions_and_then_little_to_do(self, small_source, tmp_path):
        # A low spread, so that the book is worth buying even when its few months have left its IC at the floor.
        data_dir = published(small_source, tmp_path / "data", costs={"spread_bps": 2}).snapshot.root
        (held := tmp_path / "held.csv").write_text("ticker,shares\nCASH,100000\n")
        first = csv_of("picks", "--data-dir", data_dir, "--holdings", held)
        assert (first["weight"].abs() * 100_000 >= 500 - 1e-3).all()
        assert first["target_shares"].abs().min() >= 1
        first[["ticker", "target_shares"]].set_axis(["ticker", "shares"], axis=1).to_csv(held, index=False)
        second = csv_of("picks", "--data-dir", data_dir, "--holdings", held, "--capital", 100_000)
        bought, traded = ((each["trade_shares"] * each["price"]).abs().sum() for each in (first, second))
        assert traded < 0.1 * bought
        assert (second["trade_shares"] == 0).mean() > 0.5

    def test_it_opens_with_risk_and_says_why_the_best_name_is_missing(self, small_source, tmp_path):
        scores = published(small_source, tmp_path).table("oos_predictions", first="2021-12")
        best = scores.nlargest(1, "score")["ticker"].item()
        published(small_source, tmp_path, portfolio={"restricted": [best]})
        shown = invoke("picks", "--data-dir", tmp_path).stdout
        assert shown.startswith("Predicted volatility is")
        assert f"not long: {best} (restricted)" in shown

    def test_a_name_restricted_since_the_close_is_sold(self, small_source, tmp_path):
        (barred := tmp_path / "barred.csv").write_text("ticker,start_date\n")
        book = published(small_source, tmp_path, portfolio={"restricted": barred}).table("holdings", first="2021-12")
        largest = book.nlargest(1, "weight")["ticker"].item()
        barred.write_text(f"ticker,start_date\n{largest},2022-01-03\n")
        assert f"The target holds {largest}" in invoke("picks", "--data-dir", tmp_path).output
        (held := tmp_path / "held.csv").write_text(f"ticker,shares\n{largest},10\n")
        trades = csv_of("picks", "--data-dir", tmp_path, "--holdings", held).set_index("ticker")
        assert trades["trade_shares"][largest] == -10

    def test_a_list_that_no_longer_reads_stops_the_orders(self, small_source, tmp_path):
        (barred := tmp_path / "barred.txt").write_text("SYN00001\n")
        assert (
            published(small_source, tmp_path, portfolio={"restricted": [str(barred)]}).settings.portfolio.restricted
            == barred
        )
        barred.unlink()
        with pytest.raises(GbmError, match=r"barred\.txt"):
            invoke("picks", "--data-dir", tmp_path)

    @pytest.mark.parametrize("exposure", [0.5, 0])
    def test_a_gate_that_has_just_closed_cuts_an_account_once(self, source_copy, tmp_path, exposure):
        vix = pd.read_csv(path := source_copy / "macro" / "VIXCLS.csv")
        vix.loc[vix["observation_date"] > "2021-12-05", "VIXCLS"] = 500
        vix.to_csv(path, index=False)
        gate = {"series": "VIXCLS", "above": 400, "exposure": exposure}
        book = published(source_copy, tmp_path, portfolio={"gates": [gate]}).table("holdings", first="2021-11")
        before, after = (book["weight"][book["month"] == month].abs().sum() for month in ("2021-11", "2021-12"))
        assert after < 1.15 * exposure * before + 1e-9
        trades = csv_of("picks", "--data-dir", tmp_path, "--month", "2021-11" if exposure == 0 else "2021-12")
        trades[["ticker", "target_shares"]].set_axis(["ticker", "shares"], axis=1).to_csv(
            tmp_path / "held.csv", index=False
        )
        again = csv_of("picks", "--data-dir", tmp_path, "--holdings", tmp_path / "held.csv")
        assert again["weight"].abs().sum() == pytest.approx(after, rel=0.1)

    def test_a_halted_position_is_kept_and_hedged(self, source_copy, tmp_path, small):
        halted = small.table("oos_predictions", "ridge", "2021-12")["ticker"][0]
        edit_prices(source_copy, lambda prices: prices[(prices["ticker"] != halted) | (prices["date"] < "2021-12-10")])
        price = published(source_copy, tmp_path).snapshot.source.quotes[halted][1]
        (held := tmp_path / "held.csv").write_text(f"ticker,shares\n{halted},{(shares := round(30_000 / price))}\n")
        trades = csv_of("picks", "--data-dir", tmp_path, "--holdings", held).set_index("ticker")
        assert np.isnan(trades["trade_shares"][halted])
        assert trades["weight"].drop(halted).sum() == pytest.approx(-shares * price / 1e6, abs=1e-4)

    def test_a_larger_capital_keeps_to_the_limit_on_trades(self, small):
        trades = csv_of("picks", "--data-dir", small.snapshot.root, "--capital", 1e9).set_index("ticker")
        volume = small.table("risk_model", first="2021-12").set_index("ticker")["dollar_volume"]
        assert (trades["weight"].abs() * 1e9 / volume).max() <= 0.25 + 1e-5


class TestChoosingTheMethod:
    @pytest.mark.parametrize("flags", [["risk_target=0.05", "weighting=value"], ["method=optimised", "top_n=5"]])
    def test_flags_of_both_methods_are_refused(self, flags, tmp_path):
        with pytest.raises(GbmError, match="applies only with"):
            load_settings(None, {"data_dir": str(tmp_path)}, [f"portfolio.{flag}" for flag in flags])

    @pytest.mark.parametrize(
        "given", [{"top_n": 5}, {"quantiles": 10}, {"weighting": "equal"}, {"exit_band": 1}, {"smoothing": 0}]
    )
    def test_a_quantile_setting_selects_that_book_even_at_its_default(self, given, tmp_path):
        optimised = settings_for("demo", tmp_path, portfolio={"risk_target": 0.05})
        assert Portfolio(**given).method == changed(optimised, {"portfolio": given}).portfolio.method == "quantiles"

    def test_naming_the_other_method_drops_what_no_longer_applies(self, tmp_path):
        quantiles = settings_for("demo", tmp_path, portfolio={"top_n": 5, "max_weight": 0.3})
        assert changed(quantiles, {"portfolio": {"method": "optimised"}}).portfolio == Portfolio(max_weight=0.3)

    @pytest.mark.parametrize(
        "given", [{"method": "optimised", "top_n": 5}, {"top_n": 5, "risk_target": 0.1}, {"benchmark": "index.csv"}]
    )
    def test_a_setting_that_would_do_nothing_is_refused(self, given, tmp_path):
        with pytest.raises(GbmError, match="applies only with"):
            changed(settings_for("demo", tmp_path), {"portfolio": given})
