"""Half a year on the live source: run, orders, fills, and all that happens to shares in between."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import time_machine
from fastapi.testclient import TestClient

from gbm_pipeline.account.columns import GAPS_TO_ACCOUNT, GAPS_TO_PAPER
from gbm_pipeline.apps.api.app import create_app
from gbm_pipeline.config.data import Demo
from gbm_pipeline.results import Results
from gbm_pipeline.sources.demo import write_demo
from gbm_pipeline_tests.account.broker import Broker, cents
from gbm_pipeline_tests.live.services import Services
from gbm_pipeline_tests.support import SMALL_DEMO, csv_of, invoke

pytestmark = pytest.mark.slow
MONTHS = ["2021-05", "2021-06", "2021-07", "2021-08", "2021-09", "2021-10"]
# When each run is made, in UTC, the last close that it can see, and the close at which its book can be traded.
RUNS = [
    ("2021-05-01 12:00", "2021-04-30", "2021-05-03"),
    ("2021-06-01 12:00", "2021-05-28", "2021-06-01"),
    ("2021-07-06 22:30", "2021-07-06", "2021-07-07"),
    ("2021-08-01 12:00", "2021-07-30", "2021-08-02"),
    ("2021-09-03 12:00", "2021-09-02", "2021-09-03"),
    ("2021-10-01 12:00", "2021-09-30", "2021-10-01"),
    ("2021-11-01 12:00", "2021-10-29", None),
]
SIGNS = {"buy": 1, "cover": 1, "sell": -1, "short": -1}
SETTINGS = """
source = "live"
models = ["ridge"]
[live]
tickers = {tickers}
history_start = "2018-09"
filings = false
macro = []
yahoo_rate = 1000
[universe]
write_off_months = 2
delisting_return = -0.25
min_price = 1
"""


class World:
    """Closes in whole cents, with only the events that the test adds."""

    def __init__(self, services):
        self.services = services
        whole = max(map(len, services.prices.values()))
        self.names = [name for name, bars in services.prices.items() if len(bars) == whole and bars["close"].min() > 8]
        self.closes = pd.DataFrame({name: services.prices[name]["close"] for name in self.names}).astype(float).round(2)
        self.dividends, services.splits = [], []
        self.serve()

    def split(self, ticker, day, ratio):
        self.closes.loc[day:, ticker] = (self.closes.loc[day:, ticker] / ratio).round(2)
        self.services.splits.append((ticker, day, ratio))
        self.serve()

    def pay(self, ticker, day, amount):
        self.dividends.append((ticker, day, amount))
        self.serve()

    def delist(self, ticker, day):
        self.closes.loc[day:, ticker] = np.nan
        self.serve()

    def adjusted(self):
        """Split-adjusted closes, and those with dividends too, as Yahoo works them out."""
        close, factor = self.closes.copy(), self.closes * 0 + 1
        for ticker, day, ratio in self.services.splits:
            close.loc[close.index < day, ticker] /= ratio
        for ticker, day, amount in self.dividends:
            factor.loc[close.index < day, ticker] *= 1 - amount / self.closes[ticker][close.index < day].iloc[-1]
        return close, close * factor

    def serve(self):
        close, adjusted = self.adjusted()
        for name in self.names:
            levels = dict.fromkeys(["open", "high", "low", "close"], close[name])
            self.services.prices[name] = self.services.prices[name].assign(**levels, adj_close=adjusted[name]).dropna()


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk")
    write_demo(Demo(**SMALL_DEMO, signal=4), folder / "world")  # Strong enough for the optimiser to hold a book.
    with Services(folder / "world", RUNS[0][1]) as services, pytest.MonkeyPatch.context() as patch:
        services.redirect(patch)
        patch.chdir(folder)
        world = World(services)
        (folder / "gbm.toml").write_text(SETTINGS.format(tickers=world.names))
        broker, seen = Broker(world.closes), {"worth": {}, "books": {}, "held": {}}
        for (moment, last_close, day), month in zip(RUNS, [*MONTHS, None], strict=True):
            services.today = last_close
            with time_machine.travel(pd.Timestamp(moment, tz="UTC").to_pydatetime()):
                invoke("run")
                assert "Everything was up to date" in invoke("run").stdout
                if month == MONTHS[0]:
                    invoke("record", "--cash", 1_000_000, "--date", "2021-05-01")
                    broker.cash += 1_000_000
                assert "agrees" in invoke("record", "--holdings", broker.statement(folder / "held.csv")).stdout
                if month is None:
                    seen["shown"] = invoke("track").stdout
                    break
                assert f"${broker.net_worth(last_close):,.0f} (the account's net worth)" in invoke("picks").stdout
                orders = pd.read_csv(io.StringIO(invoke("picks", "--format", "plain").stdout))
                book = csv_of(
                    "query", "SELECT ticker, weight FROM holdings WHERE month = (SELECT max(month) FROM holdings)"
                )
                seen["books"][month] = book.set_index("ticker")["weight"]
            with time_machine.travel(pd.Timestamp(f"{month}-28", tz="UTC").to_pydatetime()):
                _trade(broker, orders, day, folder / f"{month}.csv")
                seen["held"][month] = dict(broker.shares)
                _live_through(month, world, broker, seen)
    return world, broker, seen, Results.open(folder / "data")


def _trade(broker, orders, day, path):
    """Every fill is 12 basis points worse than the close, and the largest order is only half filled."""
    rows = []
    for at, order in orders.iterrows():
        shares = order["shares"] // 2 if at == orders["value"].idxmax() else order["shares"]
        if pd.notna(broker.closes.at[day, order["ticker"]]):
            sign = SIGNS[order["side"]]
            price, fee = cents(float(broker.close(order["ticker"], day)) * (1 + sign * 0.0012)), cents(1 + shares / 200)
            broker.fill(day, order["ticker"], sign * shares, price, fee)
            rows.append([day, order["ticker"], order["side"], shares, price, fee])
    pd.DataFrame(rows, columns=["date", "ticker", "side", "shares", "price", "fees"]).to_csv(path, index=False)
    invoke("record", "--fills", path)
    assert "nothing was added" in invoke("record", "--fills", path).stdout


def _live_through(month, world, broker, seen):
    held = pd.Series(broker.shares).drop(seen.get("gone", []), errors="ignore")
    long, short, end = held.idxmax(), held.idxmin(), f"{pd.Period(month).end_time:%Y-%m-%d}"
    assert held[long] > 0 > held[short]
    if month == "2021-05":
        for ticker, amount in ((long, "0.37"), (short, "0.205")):
            world.pay(ticker, "2021-05-18", float(amount))
            broker.cash += broker.shares[ticker] * Decimal(amount)
    if month == "2021-06":
        invoke("record", "--cash", 250_000, "--date", "2021-06-15")
        broker.cash += 250_000
        world.split(short, "2021-06-22", 2)
        broker.shares[short] *= 2
    if month == "2021-07":
        world.delist(long, "2021-07-15")
        seen["gone"] = [long]
    if month == "2021-09":
        broker.cash += broker.shares.pop(seen["gone"][0]) * broker.close(seen["gone"][0], end) * Decimal("0.75")
    seen["worth"][month] = broker.net_worth(end)
    if month == "2021-06":  # Between a month's close and its run, so no built month shows it yet.
        world.split(long, "2021-07-02", 3)
        broker.shares[long] *= 3


def test_net_worth_is_the_brokers_to_the_cent(walked):
    _, _, seen, results = walked
    rows = results.table("track_record")
    assert list(rows["month"].dt.strftime("%Y-%m")) == MONTHS
    assert rows["nav"].tolist() == pytest.approx([float(worth) for worth in seen["worth"].values()], abs=0.0051)
    assert rows["net_deposits"].tolist() == [1e6, 250_000, 0, 0, 0, 0]


def test_the_gaps_lead_from_the_backtest_to_the_paper_book_and_the_account(walked):
    _, _, seen, results = walked
    rows = results.table("track_record").set_axis(MONTHS)
    np.testing.assert_allclose(rows["backtest_return"], results.monthly()["net_return"].tail(6))
    np.testing.assert_allclose(rows["backtest_return"] + rows[list(GAPS_TO_PAPER)].sum(axis=1), rows["paper_return"])
    np.testing.assert_allclose(rows["paper_return"] + rows[list(GAPS_TO_ACCOUNT)].sum(axis=1), rows["account_return"])
    worth = pd.Series(seen["worth"]).astype(float)
    np.testing.assert_allclose(rows["account_return"][2:], worth.pct_change()[2:], atol=1e-7)
    np.testing.assert_allclose(rows["gap_revisions"], 0, atol=1e-12)
    np.testing.assert_allclose(rows["gap_late_fills"], 0, atol=1e-12)


@pytest.mark.parametrize("month", MONTHS)
def test_slippage_and_fees_are_those_of_the_fills(walked, month):
    _, broker, seen, results = walked
    row, fills = results.table("track_record").set_axis(MONTHS).loc[month], broker.fills_in(month)
    lost, traded = fills["shares"] @ (fills["price"] - fills["close"]), fills["shares"].abs() @ fills["close"]
    assert row["slippage_bps"] == pytest.approx(1e4 * lost / traded, abs=0.01) and 10 < row["slippage_bps"] < 14
    capital = float(seen["worth"].get(str(pd.Period(month) - 1), 1e6))
    assert row["gap_slippage"] == pytest.approx(-lost / capital, rel=1e-3)
    assert row["gap_fees"] == pytest.approx(-fills["fees"].sum() / capital, rel=1e-3)


def test_the_paper_book_trades_at_the_first_close_after_it_was_published(walked):
    world, _, seen, results = walked
    rows = results.table("track_record").set_axis(MONTHS)
    assert rows["traded_on"].dt.strftime("%Y-%m-%d").tolist() == [day for _, _, day in RUNS[:-1]]
    level = world.adjusted()[1].ffill()

    def earned(weights, start, stop):
        return weights * (level.loc[stop] / level.loc[start] - 1)[weights.index]

    may = earned(seen["books"]["2021-05"], "2021-05-03", "2021-05-28")
    assert rows.at["2021-05", "paper_gross_return"] == pytest.approx(may.sum(), abs=1e-7)
    # July's book came four sessions late, and June's was held until then.
    june = earned(seen["books"]["2021-06"], "2021-06-01", "2021-06-30")
    before = earned((seen["books"]["2021-05"] + may) / (1 + may.sum()), "2021-05-28", "2021-06-01").sum()
    drifted = (seen["books"]["2021-06"] + june) / (1 + june.sum())
    waiting = earned(drifted, "2021-06-30", "2021-07-07").sum()
    july = (1 + waiting) * (1 + earned(seen["books"]["2021-07"], "2021-07-07", "2021-07-30").sum()) - 1
    assert rows.at["2021-06", "paper_gross_return"] == pytest.approx((1 + before) * (1 + june.sum()) - 1, abs=1e-7)
    assert rows.at["2021-07", "paper_gross_return"] == pytest.approx(july, abs=1e-7)
    assert abs(rows.at["2021-07", "gap_delay"]) > 10 * abs(rows.at["2021-06", "gap_delay"])


def test_what_was_not_filled_is_the_return_on_the_positions_that_are_missing(walked):
    world, broker, seen, results = walked
    level, held = world.adjusted()[1], pd.Series(seen["held"]["2021-05"])
    missing = seen["books"]["2021-05"].sub(held * broker.closes.loc["2021-05-03"] / 1e6, fill_value=0).dropna()
    gap = -missing @ (level.loc["2021-05-28"] / level.loc["2021-05-03"] - 1)[missing.index]
    # The book reinvests its two dividends, and the account does not.
    for ticker, _, amount in world.dividends:
        start, end = broker.closes[ticker][["2021-05-03", "2021-05-28"]]
        reinvested = start * level.at["2021-05-28", ticker] / level.at["2021-05-03", ticker]
        gap += held[ticker] * (end + amount - reinvested) / 1e6
    assert results.table("track_record")["gap_unfilled"][0] == pytest.approx(gap, abs=1e-6) and abs(gap) > 2e-4


def test_the_command_the_report_and_the_api_show_the_same_record(walked):
    _, _, seen, results = walked
    worth = f"{results.table('track_record')['nav'].iloc[-1]:,.2f}"
    assert worth in seen["shown"] and "too short a forward record" in seen["shown"]
    assert worth in (results.snapshot.root / "report.html").read_text()
    served = TestClient(create_app(results.snapshot.root), base_url="http://127.0.0.1").get("/track").json()
    assert f"{served['monthly'][-1]['nav']:,.2f}" == worth and served["verdict"]["months"] == 6
    costs = served["costs"]
    assert costs["suggested"]["spread_bps"] + (costs["modelled_bps"] - 10) == pytest.approx(
        costs["slippage_bps"] + costs["fee_bps"], abs=0.06
    )
