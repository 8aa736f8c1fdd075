"""Renames, reused tickers and delisting returns, from a made-up CRSP file to the book, the orders and the account."""

import pandas as pd
import pytest

from gbm_pipeline.models.labels import forward_returns
from gbm_pipeline_tests.sources.vendor_layouts import SHARES, crsp_legacy, with_ids
from gbm_pipeline_tests.support import assert_same_tables, csv_of, invoke, published

pytestmark = pytest.mark.slow


@pytest.fixture
def rows(small_source):
    prices = pd.read_parquet(small_source / "prices.parquet").dropna(subset=["close", "adj_close"])
    return with_ids(prices, pd.DataFrame(columns=["ticker", "date", "ratio"]))


def run(rows, folder, **sections):
    (source := folder / "crsp").mkdir(parents=True)
    crsp_legacy(rows).to_csv(source / "daily.csv", index=False)
    return published(source, folder / "data", **{"portfolio": {"method": "quantiles"}, **sections})


def test_a_delisting_return_reaches_the_book_and_the_label(rows, tmp_path):
    first = run(rows, tmp_path / "first")
    panel = first.table("factor_panel", first="2021-02", last="2021-02")
    assert panel["market_cap"].tolist() == pytest.approx((SHARES * panel["close"]).tolist())
    assert panel["size"].notna().all()
    held = first.table("holdings", "ridge", "2021-02", "2021-02").sort_values("weight").iloc[-1]
    rows = rows[(rows["ticker"] != held["ticker"]) | (rows["date"] <= "2021-03-10")].copy()
    books, labels = [], []
    for delisting in (0, -0.9):
        rows.loc[rows.index[rows["ticker"] == held["ticker"]][-1], "delisting"] = delisting
        results = run(rows, tmp_path / str(delisting))
        books.append(results.monthly().set_index("month").loc["2021-03-01"])
        labels.append(forward_returns(panel[panel["ticker"] == held["ticker"]], results.table("monthly_returns"), 1)[0])
    assert books[1]["gross_return"] - books[0]["gross_return"] == pytest.approx(-0.9 * held["weight"], rel=0.2)
    assert books[1]["stopped_names"] >= 1
    assert (1 + labels[1]) / (1 + labels[0]) == pytest.approx(0.1)
    assert_same_tables(first, results, "2021-02", ["monthly_returns", "oos_predictions", "holdings"])
    assert "identical" in invoke("audit", "--data-dir", tmp_path / "-0.9" / "data").stdout


def test_renames_change_no_number_and_orders_bear_todays_tickers(rows, tmp_path):
    before = run(rows, tmp_path / "before", models=["lightgbm"])
    one, other = before.table("holdings", first="2021-12").sort_values("weight")["ticker"].iloc[[-1, 0]]
    # One company takes the ticker that another gives up.
    later = rows["date"] >= "2021-12-06"
    rows.loc[later, "ticker"] = rows["ticker"][later].replace({other: "AAA", one: other})
    after = run(rows, tmp_path / "after", models=["lightgbm"])
    assert_same_tables(before, after, tables=["factor_panel", "oos_predictions", "holdings", "portfolio_report"])

    def orders(name, *more):
        return csv_of("picks", "--data-dir", tmp_path / name / "data", *more).set_index("ticker")

    (old := tmp_path / "old.csv").write_text(f"ticker,shares\n{one},10\n{other},-20\n")
    (new := tmp_path / "new.csv").write_text(f"ticker,shares\n{other},10\nAAA,-20\n")
    expected = orders("before", "--holdings", old).rename({other: "AAA", one: other})
    pd.testing.assert_frame_equal(orders("after", "--holdings", new), expected)
    data = ("--data-dir", tmp_path / "after" / "data")
    assert f"{expected.loc[other, 'weight']:+.2%} of capital" in invoke("explain", other, *data).stdout

    book = {"method": "quantiles", "restricted": [other]}
    barred = published(tmp_path / "after" / "crsp", tmp_path / "barred", models=["momentum"], portfolio=book)
    assert barred.table("mandate", first="2021-11")["ticker"].tolist() == [other, one]

    fills = f"date,ticker,shares,price\n2021-12-01,{other},-20,50\n2021-12-08,{other},10,50\n"
    (tmp_path / "fills.csv").write_text(fills)
    invoke("record", "--cash", 1e6, "--date", "2021-11-30", *data)
    invoke("record", "--fills", tmp_path / "fills.csv", *data)
    assert orders("after")["current_shares"][["AAA", other]].tolist() == [-20, 10]
