"""`gbm record`, the second time and after things go wrong."""

import os
import random
import shutil
import signal
import time
from dataclasses import replace

import pandas as pd
import pytest
from typer.testing import CliRunner

from gbm_pipeline.cli.app import app
from gbm_pipeline.engine import recording
from gbm_pipeline.errors import DamagedError, GbmError
from gbm_pipeline.results import Results
from gbm_pipeline.store import journal
from gbm_pipeline_tests.support import build_quickly, csv_of, invoke, published

DAY = "2021-11-01"


@pytest.fixture
def closes(built):
    """Of names that trade to the end without a split or a dividend since `DAY`: days by tickers."""
    rows = built.table("raw_prices", first="2021-11")
    close, returns = (rows.pivot(index="date", columns="ticker", values=name) for name in ("close", "total_return"))
    return close.loc[:, ((close.pct_change() - returns)[1:].abs() < 1e-5).all()]


def fills(project, *rows, header="date,ticker,shares,price"):
    (project / "fills.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return invoke("record", "--fills", "fills.csv")


def counted():
    rows = csv_of("record")
    return rows[rows["not_counted"].isna()]


def test_exports_that_overlap_count_each_fill_once(project):
    first, second = (DAY, "AAA", 100, 10.5), (DAY, "BBB", -5, 20)
    fills(project, first, first)
    assert "left out: 2" in fills(project, first, second, first, first).stdout
    fills(project, (*first, "x1"), (*second, "x2"), header="date,ticker,shares,price,id")
    assert counted()["shares"].tolist() == [100, 100, -5, 100]


def test_a_corrected_fill_is_refused_until_the_wrong_one_is_reversed(project):
    header = "date,ticker,shares,price,id"
    fills(project, (DAY, "AAA", 100, 10.5, "=x1"), header=header)
    with pytest.raises(GbmError, match="--reverse 1"):
        fills(project, (DAY, "AAA", 10, 10.5, "=x1"), header=header)
    invoke("record", "--reverse", 1)
    with pytest.raises(GbmError, match="reversed already"):
        invoke("record", "--reverse", 1)
    invoke("record", "--fills", "fills.csv")
    assert counted()[["shares", "id"]].to_numpy().tolist() == [[10, "'=x1"]]
    assert csv_of("record")["not_counted"][0] == "reversed by entry 2"


def test_a_deposit_is_not_booked_twice_by_accident(project):
    invoke("record", "--cash", 500, "--date", DAY)
    with pytest.raises(GbmError, match="--again"):
        invoke("record", "--cash", 500, "--date", DAY)
    invoke("record", "--cash", 500, "--date", DAY, "--again")
    invoke("record", "--cash", -200, "--date", DAY)
    assert "net worth $800.00" in invoke("record").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--cash", "nan"], "must be a number"),
        (["--cash", "5", "--date", "2999-01-01"], "in the future"),
        (["--cash", "5", "--date", "01/02/2021"], "YYYY-MM-DD"),
        (["--cash", "5", "--reverse", "1"], "one at a time"),
        (["--reverse", "9"], "no entry 9"),
        ([], "holds no account"),
    ],
)
def test_a_mistake_is_named_and_records_nothing(project, arguments, cause):
    with pytest.raises(GbmError, match=cause):
        invoke("record", *arguments)
    assert not journal.read_entries(project / "data")


def test_an_account_opens_from_a_statement_and_a_later_one_is_reconciled(project, closes):
    one, other, third = closes.columns[:3]
    (project / "held.csv").write_text(f"ticker,shares\n{one},100\n{other},-20\ncash,5000")
    invoke("record", "--opening", "held.csv", "--date", DAY)
    invoke("record", "--income", -12.5, "--date", "2021-12-10")
    rows = csv_of("track")
    worth = closes[[one, other]] @ [100, -20] + 5000
    assert rows["nav"].tolist() == pytest.approx([worth["2021-11-30"], worth["2021-12-31"] - 12.5], abs=0.01)
    assert rows["account_return"][0] == pytest.approx(worth["2021-11-30"] / worth[DAY] - 1)
    assert rows["gap_income"][1] == pytest.approx(-12.5 / worth["2021-11-30"], rel=1e-6)
    # These books were published years late, so the account is set against the backtest.
    assert rows["paper_return"].isna().all()
    pd.testing.assert_series_equal(
        rows["backtest_return"] + rows.filter(like="gap_").sum(axis=1), rows["account_return"], check_names=False
    )

    (project / "held.csv").write_text(f"ticker,shares\n{one},90\n{third},7\ncash,5000")
    done = CliRunner().invoke(app, ["record", "--holdings", "held.csv"])
    assert done.exit_code == 1
    for difference in (f"{one}: 90 shares on the statement, 100", f"{other}: 0", f"{third}: 7", "$4,987.50"):
        assert difference in done.stdout


def test_a_late_entry_redoes_only_its_months_and_cleaning_leaves_the_account(project):
    invoke("record", "--cash", 1000, "--date", "2021-10-05")
    build_quickly(Results.open().settings)
    invoke("record", "--cash", 500, "--date", DAY)
    results, computed = build_quickly(Results.open().settings)
    assert {node.table: made for node, made in computed.items()} == {"track_record": ["2021-11", "2021-12"]}
    assert results.table("track_record")[["nav", "account_return"]].to_numpy().tolist() == [
        [1000, 0],
        [1500, 0],
        [1500, 0],
    ]
    before = {path: path.read_bytes() for path in (project / "data/account").iterdir()}
    invoke("clean", "--grace", 0, "--other-settings")
    assert {path: path.read_bytes() for path in (project / "data/account").iterdir()} == before


def test_fills_under_a_former_ticker_belong_to_the_renamed_company(source_copy, closes, tmp_path, monkeypatch):
    name = closes.columns[0]
    (source_copy / "aliases.csv").write_text(f"ticker,former_ticker,until\n{name},OLD,2021-11-15")
    monkeypatch.chdir(tmp_path)
    published(source_copy, tmp_path / "data")
    invoke("record", "--cash", 100_000, "--date", DAY)
    fills(tmp_path, (DAY, "OLD", 100, 10), ("2021-12-01", name, -30, 10))
    assert csv_of("picks").query("current_shares != 0")[["ticker", "current_shares"]].to_numpy().tolist() == [
        [name, 70]
    ]


def test_practice_on_the_demo_is_no_part_of_a_real_account(project):
    recording.record(project / "data", "demo", [journal.Row(DAY, "deposit", amount=1e6)])
    invoke("record", "--cash", 700, "--date", DAY)
    assert "net worth $700.00" in invoke("record").stdout


def test_a_lost_entry_stops_orders_but_not_the_run(project):
    for amount in (1000, 2000):
        invoke("record", "--cash", amount, "--date", DAY)
    (project / "data/account/000001.json").write_text("{")
    assert "net worth $3,000.00" in invoke("record").stdout
    (project / "data/account/000001.json").unlink()
    with pytest.raises(DamagedError, match=r"000001\.json is gone"):
        invoke("picks")
    results = build_quickly(Results.open().settings)[0]
    assert (
        results.table("track_record").empty
        and "is gone" in results.snapshot.metadata["track_record"]["2021-12"]["damage"][0]
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_leaves_the_entry_whole_or_absent(project):
    """Each kill follows the first file in the account's folder by a random moment, so most land inside the write."""
    rows = [(DAY, "AAA", count, 10) for count in range(1, 2001)]
    fills(project, *rows)
    folder, chance, outcomes = project / "data/account", random.Random(0), set()
    for attempt in range(16):
        shutil.rmtree(folder)
        if (child := os.fork()) == 0:
            try:
                invoke("record", "--fills", "fills.csv")
                time.sleep(60)
            finally:
                os._exit(1)
        # The last try waits for the entry itself.
        awaited, deadline = "000001.json" if attempt == 15 else "*", time.monotonic() + 60
        while not [path for path in folder.glob(awaited) if path.name != "lock"]:
            assert time.monotonic() < deadline
        time.sleep(chance.expovariate(200) * (attempt % 4 > 0))
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        outcomes.add(len(csv_of("record")))
        invoke("record", "--fills", "fills.csv")
        assert counted()["shares"].tolist() == list(range(1, 2001))
    assert outcomes == {0, 2000}


def test_no_order_is_sized_from_positions_that_cannot_follow_splits(project, built, closes):
    provides = [*(name for name in built.snapshot.source.provides if name != "splits"), "traded closes"]
    replace(built.snapshot, root=project / "data", source=replace(built.snapshot.source, provides=provides)).save()
    invoke("record", "--cash", 100_000, "--date", DAY)
    fills(project, (DAY, closes.columns[0], 100, 10))
    with pytest.raises(GbmError, match="lists no splits"):
        invoke("picks")
