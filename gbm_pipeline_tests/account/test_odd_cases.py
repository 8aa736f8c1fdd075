"""The account and the track record where they meet other features, and after the source has changed."""

import numpy as np
import pandas as pd
import pytest
import time_machine

from gbm_pipeline.account.gaps import day_weights
from gbm_pipeline.account.ledger import Account, doubts, through_month
from gbm_pipeline.account.orders import Terms, as_orders
from gbm_pipeline.config.data import Data
from gbm_pipeline.config.portfolio import Costs
from gbm_pipeline.errors import GbmError
from gbm_pipeline.results import Results
from gbm_pipeline.results.account import account_on
from gbm_pipeline.results.risk import account_risk, holdings_risk
from gbm_pipeline.results.track import track_record
from gbm_pipeline.sources.identities import Identities
from gbm_pipeline.sources.journal import entries_frame
from gbm_pipeline.sources.vendors.fills import read_fills
from gbm_pipeline.store.journal import Row
from gbm_pipeline.store.record import put_on_record
from gbm_pipeline_tests.support import edit_prices, invoke, published

QUANTILES = {"portfolio": {"method": "quantiles"}}


def closes_on(results, day):
    rows = results.table("raw_prices", first=day[:7], last=day[:7])
    return rows[rows["date"] == day].set_index("ticker")["close"]


def open_with(folder, name, *flags):
    (folder / "held.csv").write_text(f"ticker,shares\n{name},1000\ncash,5000")
    invoke("record", "--opening", folder / "held.csv", *flags)


@pytest.fixture
def name(built):
    return built.table("oos_predictions", first="2021-12")["ticker"].iloc[0]


def test_an_account_opened_after_the_last_price_is_worth_its_last_closes(project, built, name):
    open_with(project, name)
    worth = 5000 + 1000 * closes_on(built, "2021-12-31")[name]
    assert f"${worth:,.0f} (the account's net worth)" in invoke("picks").stdout
    results = Results.open()
    assert account_risk(results).predicted_vol == holdings_risk(results, project / "held.csv").predicted_vol
    assert "gbm risk --account" in invoke("risk").stdout and "Your account" in invoke("risk", "--account").stdout
    assert "not from your account" in invoke("picks", "--month", "2021-10").stderr


def test_an_account_opened_on_a_sunday_the_first_gains_nothing_by_it(project, built, name):
    open_with(project, name, "--date", "2021-08-01")
    rows = track_record(published(built.settings.source, project / "data")).monthly
    assert rows["net_deposits"][0] == pytest.approx(5000 + 1000 * closes_on(built, "2021-07-30")[name], abs=0.01)
    assert rows["account_return"][0] == pytest.approx(rows["nav"][0] / rows["net_deposits"][0] - 1, abs=1e-6)


def test_fills_from_before_the_opening_would_count_twice(project, name):
    open_with(project, name, "--date", "2021-11-01")
    (project / "fills.csv").write_text(f"date,ticker,shares,price\n2021-10-29,{name},1000,10")
    with pytest.raises(GbmError, match="fill on 2021-10-29 would count twice"):
        invoke("record", "--fills", "fills.csv")


def test_results_that_stop_early_say_what_the_account_lacks(project, built, name):
    published(built.settings.source, project / "data", end="2021-09")
    open_with(project, name, "--date", "2021-09-01")
    assert "These results end with 2021-09" in invoke("record").stdout


def test_a_wrong_price_that_comes_back_is_no_dividend():
    entries = entries_frame([Row("2021-03-29", "fill", "A", 10, 50)], None, Identities())
    days = pd.to_datetime(["2021-03-29", "2021-03-31", "2021-04-01", "2021-04-05"]).as_unit("ms")
    prices = pd.DataFrame({"ticker": "A", "date": days, "close": [50, 5000, 50, 49.0], "split_ratio": 1.0})
    prices["total_return"] = [0, np.nan, 0, 0]  # The last day pays 1 a share.
    march = through_month(Account(500), "2021-03", entries, prices[:2], pd.Series(dtype=float))
    april = through_month(march.closing, "2021-04", entries[:0], prices[2:], pd.Series(dtype=float))
    assert (april.closing.cash, april.closing.net_worth) == (10, 500)
    assert "a wrong price" in doubts(march)[0]


def test_what_rounding_leaves_of_a_closed_account_has_no_return():
    days = pd.DataFrame({"net_worth": [0.004, 5.004], "flow": [-1000, 0]})
    assert day_weights(days, 1000.004).isna().tolist() == [False, True]


def test_a_ticker_stays_with_its_last_holder_after_that_has_gone():
    spells = [
        ("1", "X", "X", "2000-01-03", "2010-01-04"),
        ("1", "X", "Z", "2010-01-05", "2021-12-31"),
        ("2", "X-2", "X", "2012-01-03", "2021-12-10"),
    ]
    sales = [Row(day, "fill", "X", -1, 10) for day in ("2005-01-03", "2010-01-06", "2021-12-15")]
    assert entries_frame(sales, None, Identities.from_spells(spells))["ticker"].tolist() == ["X", "X", "X-2"]


@pytest.mark.parametrize("currency", ["GBX", "GBP"])
@pytest.mark.parametrize("price", [4.52, 452])
def test_fills_in_pence_and_in_pounds_are_the_same(tmp_path, currency, price):
    (tmp_path / "fills.csv").write_text(f"date,ticker,shares,price,currency\n2024-03-15,BP,10,{price},GBP")
    fills = read_fills(tmp_path / "fills.csv", Data(currency=currency), {"BP": 4.9}).rows
    assert fills["price"].tolist() == pytest.approx([4.52])


def test_londons_orders_are_priced_in_pence():
    table = pd.DataFrame({"ticker": ["BP", "LLOY"], "trade_shares": 100, "price": [4.52, 0.153]})
    table = table.assign(current_shares=0, price_date="2024-03-15")
    liquidity = pd.DataFrame(columns=["dollar_volume", "impact_scale"], dtype=float)
    rows = as_orders(table, liquidity, Costs(), Terms(100, "GBP"))
    assert rows[["limit_price", "value"]].to_numpy().tolist() == [[456, 452], [15.4, 15.3]]


@pytest.mark.slow
def test_a_wrong_last_close_sizes_no_order_and_a_later_split_counts_once(source_copy, tmp_path, monkeypatch, built):
    wrong, split = built.table("oos_predictions", first="2021-12")["ticker"][:2]

    def with_a_day_more(rows):
        more = rows[rows["date"] == "2021-12-31"].assign(date=pd.Timestamp("2022-01-03"))
        return pd.concat([rows, more])

    def spoiled(rows):
        rows = with_a_day_more(rows).reset_index(drop=True)
        rows.loc[rows["ticker"] == split, ["close", "adj_close", "high", "low"]] /= 2
        rows.loc[(rows["ticker"] == wrong) & (rows["date"] == "2021-12-31"), ["close", "adj_close"]] *= 100
        return rows[(rows["ticker"] != wrong) | (rows["date"] < "2022")]

    edit_prices(source_copy, spoiled)
    splits = pd.read_csv(source_copy / "splits.csv")
    later = pd.DataFrame({"ticker": [split], "date": "2022-01-04", "ratio": 2})
    pd.concat([splits, later]).to_csv(source_copy / "splits.csv", index=False)
    monkeypatch.chdir(tmp_path)
    results = published(source_copy, tmp_path / "data")
    open_with(tmp_path, split, "--date", "2021-12-31")
    account = account_on(results).account
    assert account.shares[split] == 2000
    assert account.net_worth == pytest.approx(5000 + 1000 * closes_on(built, "2021-12-31")[split])

    invoke("record", "--reverse", 1)
    open_with(tmp_path, wrong, "--date", "2021-12-30")
    with pytest.raises(GbmError, match=f"without a checked price for {wrong}"):
        invoke("picks")


@pytest.fixture
def forward(source_copy, tmp_path):
    """Puts October's book on record in time, and gives its weights."""
    whole = (source_copy / "prices.parquet").read_bytes()
    edit_prices(source_copy, lambda rows: rows[rows["date"] < "2021-11"])
    with time_machine.travel("2021-11-01 12:00 +0000"):
        then = published(source_copy, tmp_path / "data", **QUANTILES)
    put_on_record(then.snapshot)
    (source_copy / "prices.parquet").write_bytes(whole)
    return then.table("holdings", first="2021-10").set_index("ticker")["weight"]


@pytest.mark.slow
def test_what_the_paper_book_loses_to_other_settings_or_data_is_named(forward, source_copy, tmp_path):
    def tracked(**sections):
        return track_record(published(source_copy, tmp_path / "data", **QUANTILES | sections))

    whole = tracked()
    assert whole.verdict.months == 2 and "incomplete" not in whole.verdict.headline

    later = tracked(start="2021-11")
    assert "incomplete" in later.verdict.headline and "back to 2021-10" in later.notes[0]

    # A file of scores may hold only the newest month, so that there is no backtest at all.
    pd.DataFrame({"date": "2021-12-31", "score": forward}).to_csv(tmp_path / "mine.csv")
    no_backtest = tracked(models=[str(tmp_path / "mine.csv")])
    assert no_backtest.verdict.reasons[0] == whole.verdict.reasons[0]
    assert "On paper" in invoke("track", "--data-dir", tmp_path / "data").stdout

    edit_prices(source_copy, lambda rows: rows[rows["ticker"] != forward.index[0]])
    assert f"no longer has {forward.index[0]}" in tracked().notes[0]


@pytest.mark.slow
def test_a_published_book_keeps_its_company_when_a_new_export_names_it_anew(forward, source_copy, tmp_path):
    earned = track_record(published(source_copy, tmp_path / "data", **QUANTILES)).monthly["paper_return"]

    def with_an_older_ticker(rows):
        rows = rows.astype({"ticker": str}).assign(permanent_id=rows["ticker"].factorize()[0] + 1)
        return rows.assign(
            ticker=rows["ticker"].mask((rows["ticker"] == forward.index[0]) & (rows["date"] < "2021"), "OLD")
        )

    edit_prices(source_copy, with_an_older_ticker)
    found = track_record(published(source_copy, tmp_path / "data", **QUANTILES))
    assert found.monthly["paper_return"].tolist() == pytest.approx(earned.tolist())

    open_with(tmp_path, forward.index[0], "--data-dir", tmp_path / "data")
    shown = invoke("record", "--data-dir", tmp_path / "data").stdout
    assert forward.index[0] in shown and "OLD" not in shown
