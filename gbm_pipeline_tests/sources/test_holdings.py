import pandas as pd
import pytest

from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.vendors.holdings import read_holdings
from gbm_pipeline_tests.support import SHARED, needs_shared


def held(tmp_path, text):
    (tmp_path / "held.csv").write_text(text)
    return read_holdings(tmp_path / "held.csv").shares.to_dict()


@pytest.mark.parametrize("heading", ["side", "Direction", "Long/Short", "B/S", "Type", "Position"])
def test_a_side_column_gives_the_sign(tmp_path, heading):
    text = f"ticker,shares,{heading}\nDD,200,short\nA,5, Long\nB,-3,S\nC,-4,\nE,0,exit\n"
    assert held(tmp_path, text) == {"DD": -200, "A": 5, "B": -3, "C": -4}


def test_a_position_that_is_a_size_is_no_side(tmp_path):
    assert held(tmp_path, "ticker,shares,position\nDD,200,1500.5\n") == {"DD": 200}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ticker,shares,side\nDD,200,hedge\n", "DD the side 'hedge'"),
        ("ticker,shares,side\nDD,-200,long\n", "DD long, with a negative"),
        ("DD,200\nA,5\n", "begin it with ticker,shares"),
        ("ticker,shares\n#N/A,5\nDD,x\n", "'x'"),
    ],
)
def test_what_cannot_be_read_is_refused(tmp_path, text, message):
    with pytest.raises(GbmError, match=message):
        held(tmp_path, text)


def test_a_remark_is_passed_over_however_many_cells_it_has(tmp_path):
    assert held(tmp_path, "ticker,shares\n#JNJ,5\nDD,200\n# sold\n# A, 7\n") == {"DD": 200}
    assert held(tmp_path, "row,ticker,shares\n#1,DD,200\n#N/A,A,5\n#x,B,1\n") == {"DD": 200, "A": 5}


@needs_shared
@pytest.mark.parametrize(
    ("name", "apple", "franklin", "cash"),
    [
        ("fidelity", 1200, -500, 5012),
        ("schwab", 1200, -500, 5000),
        *((name, 1464, -8913, None) for name in ("ib_flex_with_lots", "ib_tws", "side_under_type", "two_dates")),
    ],
)
def test_brokers_exports(name, apple, franklin, cash):
    found = read_holdings(SHARED / "formats" / "holdings" / f"{name}.MADE_UP.csv")
    assert (found.shares.to_dict(), found.cash) == ({"AAPL": apple, "BEN": franklin}, cash)


@pytest.mark.parametrize("label", ["CASH", "Cash", "$CASH", "USD", "Cash & Cash Investments"])
def test_a_cash_row_is_money_and_no_position(write, label):
    found = read_holdings(write("held.csv", f'ticker,shares\nDD,200\n{label},"-1,500.25"\n'))
    assert (found.shares.to_dict(), found.cash) == ({"DD": 200}, -1500.25)


def test_cash_is_told_from_the_stock_of_that_name(write):
    with pytest.raises(GbmError, match=r"CASH is also a ticker.*\$CASH"):
        read_holdings(write("held.csv", "ticker,shares\nCASH,200\n"), listed=["CASH"])
    found = read_holdings(write("held.csv", "ticker,shares,type\nCASH,200,Stock\n$CASH,9,\n"), listed=["CASH"])
    assert (found.shares.to_dict(), found.cash) == ({"CASH": 200}, 9)


def test_dated_rows_are_statements_or_lots_and_never_guessed(tmp_path):
    rows = "ticker,shares\n2024-01-05,A,10\n2024-02-07,A,5\n2024-01-05,B,1\n"
    assert held(tmp_path, f"acquired,{rows}") == {"A": 15, "B": 1}
    assert held(tmp_path, f"As of,{rows}") == {"A": 5}
    with pytest.raises(GbmError, match="statements or lots"):
        held(tmp_path, f"date,{rows}")


def test_a_holding_period_is_no_side(tmp_path):
    assert held(tmp_path, "ticker,shares,Term\nA,10,Short\nA,5,Long\n") == {"A": 15}


def test_a_workbook_is_read_from_the_sheet_with_the_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "held.xlsx") as book:
        pd.DataFrame({"Read me": ["Positions"]}).to_excel(book, sheet_name="About", index=False)
        pd.DataFrame({"Symbol": ["DD", 7203], "Qty": [1.234, -5]}).to_excel(book, startrow=2, index=False)
    assert read_holdings(tmp_path / "held.xlsx").shares.to_dict() == {"DD": 1.234, "7203": -5}
