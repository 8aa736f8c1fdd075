"""What `gbm picks` sizes an order on, and what it says before anyone trades."""

import pandas as pd
import pytest
from fastapi.testclient import TestClient

import gbm_pipeline
from gbm_pipeline.apps.api.app import create_app
from gbm_pipeline.common import months
from gbm_pipeline.errors import GbmError
from gbm_pipeline_tests.support import csv_of, edit_prices, invoke, published


@pytest.fixture
def book(small):
    return small.table("holdings", "ridge", "2021-12").set_index("ticker")["weight"]


@pytest.mark.parametrize(
    ("scales", "columns"),
    [([0.01], ["close", "adj_close"]), ([0.01], ["close"]), ([0.25] * 3, ["close", "adj_close"]), ([5], ["close"])],
)
def test_no_order_is_sized_on_a_doubtful_close(source_copy, tmp_path, book, scales, columns):
    def with_wrong_days(prices):
        last = prices[prices["date"] == "2021-12-31"]
        days = [last.assign(date=pd.Timestamp(2022, 1, 3 + day)) for day in range(len(scales))]
        for rows, scale in zip(days, scales, strict=True):
            rows.loc[rows["ticker"] == book.index[0], columns] *= scale
        return pd.concat([prices, *days])

    edit_prices(source_copy, with_wrong_days)
    published(source_copy, tmp_path / "data")
    trades = csv_of("picks", "--data-dir", tmp_path / "data").set_index("ticker")
    assert list(trades.index[trades["trade_shares"].isna()]) == [book.index[0]]
    assert f"No order is sized for {book.index[0]}" in invoke("picks", "--data-dir", tmp_path / "data").stderr


def test_the_book_is_sized_on_net_worth_or_else_on_the_stated_capital(small, book, tmp_path):
    closes = small.table("factor_panel", first="2021-12").set_index("ticker")["close"]
    long, short = book.idxmax(), book.idxmin()
    flags = ["picks", "--data-dir", small.snapshot.root, "--holdings", held := tmp_path / "held.csv"]
    held.write_text(f"ticker,shares\n{long},1000\n{short},-3000\n")
    assert "on $1,000,000 (costs.capital)" in invoke(*flags).stdout
    held.write_text(held.read_text() + "CASH,2500000\n")
    assert f"on ${2.5e6 + 1000 * closes[long] - 3000 * closes[short]:,.0f} (the account" in invoke(*flags).stdout
    assert "CASH" not in set(csv_of(*flags)["ticker"])


def test_with_splits_unknown_the_newest_book_still_holds_the_price_floor(source_copy, tmp_path):
    (source_copy / "splits.csv").unlink()
    results = published(source_copy, tmp_path / "data", universe={"min_price": 40})
    quotes = pd.Series({ticker: price for ticker, (_, price) in results.snapshot.source.quotes.items()})
    assert quotes[results.table("holdings", first="2021-12")["ticker"]].min() < 40
    trades = csv_of("picks", "--data-dir", tmp_path / "data")
    assert trades["price"].min() >= 40 and trades["weight"].sum() == pytest.approx(0, abs=1e-6)
    assert list(gbm_pipeline.open(tmp_path / "data").picks()["ticker"]) == list(trades["ticker"])
    assert any("not in the backtest" in line for line in results.limits())


def test_every_front_end_says_how_old_the_book_is(small, monkeypatch):
    root, age = small.snapshot.root, months.number(months.newest_finished()) - months.number("2021-12")
    answer = TestClient(create_app(root)).get("/picks").json()
    shown = [invoke(command, "--data-dir", root).stdout for command in ("picks", "run")]
    for text in (*shown, (root / "report.html").read_text(encoding="utf-8"), answer["timing"]):
        assert f"{age} months old" in text and "the next close" not in text
    assert answer["months_old"] == age
    monkeypatch.setattr(months, "newest_finished", lambda: "2021-12")
    assert "to trade at the first close of 2022-01" in invoke("picks", "--data-dir", root).stdout


def test_control_characters_never_reach_the_terminal(source_copy, tmp_path, book):
    names = pd.read_csv(source_copy / "securities.csv")
    names.assign(name="Evil\x1b]0;title\x07\x9b2J", sector="Odd\x1b[2J").to_csv(
        source_copy / "securities.csv", index=False
    )
    published(source_copy, root := tmp_path / "data")
    for command in (["explain", book.index[0]], ["picks", "--csv"], ["query", 'SELECT chr(27) AS "\x1b"', "--csv"]):
        assert not set("\x1b\x07\x9b") & set(invoke(*command, "--data-dir", root).output)


@pytest.mark.parametrize(
    "name", ["portfolio.top_n", "model.window", "model.leaf_rows", "model.min_months", "demo.seed"]
)
def test_an_absurd_number_is_refused_by_name(small, name):
    with pytest.raises(GbmError, match=f"{name} = 1"):
        invoke("run", "--data-dir", small.snapshot.root, "--set", f"{name}={10**21}")
