"""`gbm picks --format`, against the trades of `gbm picks --csv`."""

import io

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.account.actions import after_split, dividends
from gbm_pipeline.account.orders import Terms, as_orders, ibkr_basket
from gbm_pipeline.account.verdict import judge_forward
from gbm_pipeline.config.portfolio import Costs
from gbm_pipeline.results.orders import trades
from gbm_pipeline_tests.support import csv_of, invoke


def printed(*arguments):
    return pd.read_csv(io.StringIO(invoke("picks", *arguments).stdout), keep_default_na=False)


def test_orders_are_the_trades_in_whole_lots_with_limits_volume_and_cost(project, built):
    flags = "--lot", 10, "--capital", 5e6
    wanted = csv_of("picks", *flags).set_index("ticker").query("trade_shares != 0")
    orders = printed("--format", "plain", "--limit-bps", 50, *flags).set_index("ticker").loc[wanted.index]
    sign = orders["side"].map({"buy": 1, "short": -1})
    assert (sign * orders["shares"] == wanted["trade_shares"]).all() and not (orders["shares"] % 10).any()
    short_of_limit = sign * (wanted["price"] * (1 + sign * 0.005) - orders["limit_price"])
    assert short_of_limit.between(-1e-9, 0.01).all() and orders["limit_price"].equals(orders["limit_price"].round(2))
    month = built.table("monthly_returns", first="2021-12").set_index("ticker").loc[wanted.index]
    value = orders["shares"] * wanted["price"]
    np.testing.assert_allclose(orders["volume_share"], value / month["dollar_volume"], atol=1e-6)
    rate = 0.001 + 0.5 * month["daily_vol"] * np.sqrt(value / month["dollar_volume"])
    np.testing.assert_allclose(orders["expected_cost"], value * rate, atol=0.01)

    basket = printed("--format", "ibkr", "--limit-bps", 50, *flags).set_index("Symbol").loc[wanted.index]
    assert (basket["Action"].map({"BUY": 1, "SELL": -1}) * basket["Quantity"] == wanted["trade_shares"]).all()
    assert (basket["LmtPrice"] == orders["limit_price"]).all() and basket["Quantity"].dtype == int
    assert set(basket[["SecType", "Exchange", "Currency", "TimeInForce", "OrderType"]].itertuples(False)) == {
        ("STK", "SMART", "USD", "DAY", "LMT")
    }


def test_after_the_fills_only_what_was_not_filled_is_left_to_trade(project):
    invoke("record", "--cash", 2e6, "--date", "2022-01-03")
    orders = printed("--format", "plain").sort_values("value")
    orders[:-1].assign(date="2022-01-03", fees=10).to_csv("fills.csv", index=False)
    invoke("record", "--fills", "fills.csv")
    left = printed("--format", "plain")
    assert left["ticker"].tolist() == [orders["ticker"].iloc[-1]]
    assert left["shares"][0] == pytest.approx(orders["shares"].iloc[-1], rel=0.01)
    assert f"${2e6 - 10 * (len(orders) - 1):,.0f} (the account's net worth)" in invoke("picks").stdout


def test_a_trade_through_zero_is_two_orders_and_an_unpriced_one_is_none():
    table = pd.DataFrame(
        {
            "ticker": ["BRK-B", "F", "PENNY", "GONE"],
            "current_shares": [30, -50, 10.5, 5],
            "trade_shares": [-100, 70, -10.5, -5],
            "price": [400.0, 12.0, 0.51234, np.nan],
            "price_date": "2024-03-15",
        }
    )
    terms = Terms(100, "USD", at_close=True)
    rows = as_orders(table, pd.DataFrame(columns=["dollar_volume", "impact_scale"], dtype=float), Costs(), terms)
    assert ibkr_basket(rows, terms, "tag")[
        ["Action", "Quantity", "Symbol", "LmtPrice", "OrderRef"]
    ].to_numpy().tolist() == [
        ["SELL", 30, "BRK B", 396, "sell"],
        ["SELL", 10, "PENNY", 0.5073, "sell"],
        ["SELL", 70, "BRK B", 396, "short"],
        ["BUY", 50, "F", 12.12, "cover"],
        ["BUY", 20, "F", 12.12, "buy"],
    ]


@pytest.mark.parametrize("lot", [1, 25])
def test_rounding_never_makes_a_long_only_account_borrow(lot):
    chance, names = np.random.default_rng(lot), [f"T{number}" for number in range(30)]
    book = pd.DataFrame({"ticker": names, "weight": 1 / 30, "month": pd.Timestamp("2024-02")})
    for _ in range(20):
        prices = pd.DataFrame({"price": chance.uniform(5, 400, 30), "doubt": None}, names)
        table = trades(book, pd.Series(dtype=float), prices, 1e6, lot)
        assert table["target_shares"] @ table["price"] <= 1e6
        assert ((table["target_shares"] - 1e6 / 30 / table["price"]).abs() < lot).all()


@pytest.mark.parametrize(
    ("shares", "ratio", "after"),
    [
        (101, 1.5, 151),
        (-101, 1.5, -151),
        (300, 0.3333, 100),
        (95, 0.1, 9),
        (10.5, 2, 21),
        (100, 1.05, 105),
        (100, 1.046, 100),
    ],
)
def test_splits_leave_whole_shares_and_spin_offs_leave_the_count(shares, ratio, after):
    assert after_split(shares, ratio) == after


def test_dividends_are_found_under_either_vendors_arithmetic_but_not_in_rounding():
    previous, close = np.array([[50.0, 50.0]]), np.array([[51.0, 51.0]])
    assert dividends(previous, close, np.array([[51 / 49.58 - 1, 51.42 / 50 - 1]])).tolist() == [[0.42, 0.42]]
    closes = (30 * np.exp(np.random.default_rng(0).normal(0, 0.01, (22, 50)).cumsum(0))).round(2)
    adjusted = (closes * 0.8123).round(2)
    assert not dividends(closes[:-1], closes[1:], adjusted[1:] / adjusted[:-1] - 1).any()


def test_the_forward_verdict_waits_for_enough_months():
    swing = np.tile([0.03, -0.03], 60) * np.sqrt(119 / 120)
    backtest = swing + 0.03 * 0.9 / np.sqrt(12)  # A Sharpe ratio of 0.9, so t is 2 after 4 / 0.81 years.
    early, late = (judge_forward(swing[:count] / 3 + 0.02, backtest, "cash") for count in (12, 24))
    assert (early.months_needed, early.profitable, late.profitable) == (60, False, True)
    assert "48 more" in early.reasons[-1]
    assert judge_forward(swing[:30], -backtest, "cash").months_needed is None


@pytest.mark.parametrize("currency", ["JPY", "KRW"])
def test_limits_in_yen_and_won_are_whole_and_on_the_larger_ticks_of_dear_names(currency):
    table = pd.DataFrame({"ticker": ["A", "B", "C"], "price": [87.0, 4321.0, 71_300.0], "price_date": "2024-03-15"})
    unknown = pd.DataFrame(columns=["dollar_volume", "impact_scale"], dtype=float)
    rows = as_orders(table.assign(current_shares=0, trade_shares=100), unknown, Costs(), Terms(100, currency))
    assert rows["limit_price"].tolist() == [87, 4360, 72_000]
