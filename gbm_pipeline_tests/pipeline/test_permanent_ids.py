"""Renames, reused tickers and delisting returns, from a made-up CRSP file to the book, the orders and the account."""

import pandas as pd
import pytest

from gbm_pipeline.models.labels import forward_returns
from gbm_pipeline.results import Results
from gbm_pipeline.results.return_attribution import return_attribution
from gbm_pipeline_tests.sources.vendor_layouts import SHARES, crsp_legacy, with_ids
from gbm_pipeline_tests.support import assert_same_tables, csv_of, invoke, published

pytestmark = pytest.mark.slow


@pytest.fixture
def rows(small_source):
    prices = pd.read_parquet(small_source / "prices.parquet").dropna(subset=["close", "adj_close"])
    return with_ids(prices, pd.DataFrame(columns=["ticker", "date", "ratio"]))


def run(rows, folder, **sections):
    (source := folder / "crsp").mkdir(parents=True)
    crsp_legacy(rows).assign(DLPDT=rows.get("paid")).to_csv(source / "daily.csv", index=False)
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


@pytest.mark.parametrize(("side", "written_off_at"), [("long", 0), ("short", -0.3)])
def test_a_payment_after_the_write_off_is_booked_when_it_comes(rows, tmp_path, side, written_off_at):
    book = run(rows, tmp_path / "first").table("holdings", "ridge", "2021-02", "2021-02").sort_values("weight")
    name = book["ticker"].iloc[-1 if side == "long" else 0]
    rows = rows[(rows["ticker"] != name) | (rows["date"] <= "2021-03-10")].assign(paid=None)
    universe = {"delisting_return": written_off_at}
    unpaid = run(rows, tmp_path / "unpaid", universe=universe)
    rows.loc[rows.index[rows["ticker"] == name][-1], ["delisting", "paid"]] = -0.6, "2021-11-15"
    paid = run(rows, tmp_path / "paid", universe=universe)

    before, after = (each.monthly().set_index("month") for each in (unpaid, paid))
    assert after[:"2021-10"].equals(before[:"2021-10"])
    assert after["unpriced_names"].equals(before["unpriced_names"])
    in_march = pd.DataFrame({"month": pd.to_datetime(["2021-03"]), "ticker": name})
    assert forward_returns(in_march, paid.table("monthly_returns"), 8) == pytest.approx([-0.6])
    march = paid.table("monthly_returns", first="2021-03", last="2021-03").set_index("ticker").loc[name]
    last_value = book.set_index("ticker")["weight"][name] * (1 + march["rest_return"])
    share = last_value / (1 + after["gross_return"]["2021-03":"2021-10"]).prod()
    # The book was sized on its capital at March's first close, which is within a percent or so of its start.
    expected = share * (-0.6 - written_off_at)
    for column in ("gross_return", f"{side}_return"):
        assert (after[column] - before[column])["2021-11-01"] == pytest.approx(expected, rel=0.02)
    by_name = return_attribution(paid, first="2021-11", last="2021-11").by_name.set_index("ticker")
    assert by_name["contribution"][name] == pytest.approx(expected, rel=0.02)

    data = ("--data-dir", tmp_path / "paid" / "data")
    assert "identical" in invoke("audit", *data).stdout
    close = rows.loc[rows["ticker"] == name, "close"].iloc[-1]
    (tmp_path / "fills.csv").write_text(f"date,ticker,shares,price\n2021-03-10,{name},100,{close}\n")
    invoke("record", "--cash", 1e6, "--date", "2021-02-26", *data)
    invoke("record", "--fills", tmp_path / "fills.csv", *data)
    invoke("track", *data)
    nav = Results.open(data[1]).table("track_record").set_index("month")["nav"]
    assert nav["2021-10-01"] == pytest.approx(1e6 + 100 * close * written_off_at, abs=1)
    assert nav["2021-11-01"] == pytest.approx(1e6 - 100 * close * 0.6, abs=1)


@pytest.mark.parametrize(("side", "written_off_at"), [("long", 0), ("short", -0.3)])
def test_a_name_that_reopens_after_its_write_off_is_booked_when_it_does(rows, tmp_path, side, written_off_at):
    book = run(rows, tmp_path / "first").table("holdings", "ridge", "2021-02", "2021-02").sort_values("weight")
    name, weight = book[["ticker", "weight"]].iloc[-1 if side == "long" else 0]
    universe, is_own = {"delisting_return": written_off_at}, rows["ticker"] == name
    gone = run(rows[~(is_own & (rows["date"] > "2021-03-10"))], tmp_path / "gone", universe=universe)
    back = run(rows[~(is_own & rows["date"].between("2021-03-11", "2021-11-14"))], tmp_path / "back", universe=universe)

    before, after = (each.monthly().set_index("month")["gross_return"] for each in (gone, back))
    assert after[:"2021-10"].equals(before[:"2021-10"])
    own = back.table("monthly_returns").query("ticker == @name").set_index("month")
    share = weight * (1 + own["rest_return"]["2021-03-01"]) / (1 + after["2021-03":"2021-10"]).prod()
    expected = share * (own["first_day_return"]["2021-11-01"] - written_off_at)
    assert abs(expected) > 1e-4
    assert (after - before)["2021-11-01"] == pytest.approx(expected, rel=0.02)
    by_name = return_attribution(back, first="2021-11", last="2021-11").by_name.set_index("ticker")
    assert by_name["contribution"][name] == pytest.approx(expected, rel=0.02)
