"""Halts, unlisted splits, stale series and depositary receipts, from the source to what the book earned."""

import json
import zipfile

import pandas as pd
import pytest

from gbm_pipeline_tests.support import assert_same_tables, edit_prices, invoke, published

LEVELS = ["open", "high", "low", "close", "adj_close"]


def halt(ticker, first, last, level=1.0):
    def change(prices):
        own = prices["ticker"] == ticker
        prices.loc[own & (prices["date"] > last), LEVELS] *= level
        return prices[~(own & prices["date"].between(first, last))]

    return change


@pytest.fixture
def held(small):
    """A long of the book that was chosen in 2021-02."""
    return small.table("holdings", "ridge", "2021-02", "2021-02").sort_values("weight").iloc[-1]


@pytest.mark.parametrize(
    ("first", "last"), [("2021-03-31", "2021-04-01"), ("2021-03-25", "2021-03-31"), ("2021-03-10", "2021-06-10")]
)
@pytest.mark.slow
def test_a_halted_name_stays_in_the_book_and_pays_when_it_reopens(source_copy, tmp_path, held, first, last):
    edit_prices(source_copy, halt(held["ticker"], first, last))
    flat = published(source_copy, tmp_path / "flat")
    edit_prices(source_copy, halt(held["ticker"], first, last, 0.2))
    fallen = published(source_copy, tmp_path / "fallen")
    reopens = f"{pd.Timestamp(last) + pd.offsets.BDay():%Y-%m}"
    loss = fallen.monthly().set_index("month")["gross_return"] - flat.monthly().set_index("month")["gross_return"]
    level = pd.read_parquet(source_copy / "prices.parquet").query("ticker == @held.ticker").set_index("date").adj_close
    worth = held["weight"] * level[level.index > last].iloc[0] / 0.2 / level["2021-03-01"]
    assert loss[reopens].item() == pytest.approx(-0.8 * worth, rel=0.15)
    assert_same_tables(flat, fallen, f"{pd.Timestamp(reopens) - pd.Timedelta(days=1):%Y-%m}")


def test_a_name_that_stays_away_is_written_off_after_six_months(source_copy, tmp_path, held):
    edit_prices(source_copy, halt(held["ticker"], "2021-03-10", "2022"))
    results = published(source_copy, tmp_path / "data", universe={"delisting_return": -0.3})
    rows = results.table("monthly_returns", first="2021-04").query("ticker == @held.ticker")
    assert rows["total_return"].tolist() == pytest.approx([0, 0, 0, 0, 0, -0.3])
    assert results.monthly().set_index("month").loc["2021-09-01", "stopped_names"] >= 1


def test_every_unadjusted_split_is_named(source_copy, small, tmp_path):
    # Among the swings of a volatile name in a crash, a 3-for-2 split cannot be told from news.
    names = small.table("factor_panel", first="2021-12").nsmallest(11, "vol_252d")["ticker"]
    days = pd.date_range("2021-01-01", periods=11, freq="WOM-3WED")

    def unadjust(prices):
        for ticker, day, ratio in zip(names, days, [2, 3, 4, 1.5] * 3, strict=False):
            before = (prices["ticker"] == ticker) & (prices["date"] < day)
            prices.loc[before, LEVELS] *= ratio
            prices.loc[before, "volume"] /= ratio
        return prices

    edit_prices(source_copy, unadjust)
    said = " ".join(published(source_copy, tmp_path / "data").limits())
    assert [ticker for ticker in names if ticker not in said] == []


def test_a_gate_ignores_a_daily_series_that_has_stopped_and_says_so(source_copy, tmp_path):
    vix = pd.read_csv(path := source_copy / "macro" / "VIXCLS.csv")
    vix[vix["observation_date"] < "2021-10-10"].to_csv(path, index=False)
    book = {"method": "quantiles", "gates": [{"series": "VIXCLS", "above": 0}]}
    results = published(source_copy, tmp_path / "data", portfolio=book)
    gross = results.table("holdings", first="2021-09").groupby("month")["weight"].agg(lambda w: w.abs().sum())
    assert gross.tolist() == pytest.approx([1, 2, 2, 2])
    assert "VIXCLS had no current value" in invoke("picks", "--data-dir", tmp_path / "data").stderr


@pytest.mark.slow
def test_a_receipt_for_13_shares_gets_no_market_cap_until_its_ratio_is_given(source_copy, small, tmp_path):
    truth = small.table("factor_panel").dropna(subset="market_cap").set_index(["ticker", "month"])["market_cap"]
    ticker = truth.groupby("ticker").size().idxmax()
    name = f"CIK{pd.read_csv(source_copy / 'securities.csv').set_index('ticker').loc[ticker, 'cik']:010d}.json"
    with zipfile.ZipFile(source_copy / "companyfacts.zip") as archive:
        files = {member: json.loads(archive.read(member)) for member in archive.namelist()}
    for concept in (concept for taxonomy in files[name]["facts"].values() for concept in taxonomy.values()):
        for unit, scale in (("shares", 13), ("USD/shares", 1 / 13)):
            for fact in concept["units"].get(unit, []):
                fact["val"] *= scale
    filed = {"end": "2020-06-30", "filed": "2021-02-20", "form": "10-K", "accn": "float"}
    floated = {"units": {"USD": [filed | {"val": 0.7 * truth[ticker, "2020-06-01"]}]}}
    files[name]["facts"].setdefault("dei", {})["EntityPublicFloat"] = floated
    with zipfile.ZipFile(source_copy / "companyfacts.zip", "w") as archive:
        for member, content in files.items():
            archive.writestr(member, json.dumps(content))

    def caps(results):
        return results.table("factor_panel", first="2021-03").set_index(["ticker", "month"])["market_cap"][ticker]

    unknown = published(source_copy, tmp_path / "data")
    assert caps(unknown).isna().all() and any(
        ticker in line and "shares_per_receipt" in line for line in unknown.limits()
    )
    told = published(source_copy, tmp_path / "data", data={"shares_per_receipt": {ticker: 13}})
    assert caps(told).tolist() == pytest.approx(truth[ticker]["2021-03":].tolist())
