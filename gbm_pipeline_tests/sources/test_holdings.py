import pandas as pd
import pytest

from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.vendors.holdings import read_holdings
from gbm_pipeline_tests.support import SHARED, csv_of, needs_shared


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


@pytest.mark.parametrize(
    "heading", ["Business Date", "Snapshot Date", "Effective Date", "Price Date", "month", "timestamp", "Stichtag"]
)
@pytest.mark.parametrize("days", [("2024-02-01", "2024-03-01"), ("2024-02", "2024-03"), ("20240229", "20240301")])
def test_statements_never_add_up_whatever_their_date_is_called(tmp_path, heading, days):
    text = "{},Symbol,Quantity\n{new},A,14\n{new},B,-9\n{old},A,10\n{old},B,-8\n"
    assert held(tmp_path, text.format(heading, old=days[0], new=days[1])) == {"A": 14, "B": -9}


@pytest.mark.parametrize(
    ("text", "shares"),
    [
        ("Account,As of\nA,1,X,2024-03-01\nB,2,Y,2024-02-29\nA,7,X,2024-02-01", {"A": 1, "B": 2}),
        ("Date\nA,1,2024-03-01\nB,2,2023-02-28", {"A": 1, "B": 2}),
        (
            "price_date\nA,1,2024-03-01\nB,2,2024-03-01\nC,3,2024-02-29\nD,4,2024-02-29",
            {"A": 1, "B": 2, "C": 3, "D": 4},
        ),
        ("Trade Date,B/S\nA,1000,2024-02-01,B\nA,400,2024-03-01,S", {"A": 600}),
        ("Trade Date\nA,1,2024-02-01\nB,2,2024-02-01\nA,4,2024-03-01", {"A": 5, "B": 2}),
        ("Trade Date,As of\nA,1,2024-02-01,2024-04-01\nA,4,2024-03-01,2024-04-01", {"A": 5}),
        ("Type\nA,1,Margin\nB,2,Short Sale", {"A": 1, "B": -2}),
        ("Type\nA,1,Long Stock\nB,2,Short Stock", {"A": 1, "B": -2}),
        ("Strategy\nA,1,Equity Long\nB,2,Equity Short", {"A": 1, "B": -2}),
        ("Position Status\nA,1,Long\nB,2,Short", {"A": 1, "B": -2}),
        ("Short\nA,1,N\nB,2,Y", {"A": 1, "B": -2}),
        ("Side\nA,1,1\nB,2,-1", {"A": 1, "B": -2}),
        *((f"{heading}\nA,1,Long\nB,2,Short", {"A": 1, "B": 2}) for heading in ("Term", "Gain Type", "Tax Treatment")),
        ("Analyst View\nA,1,Buy\nB,2,Sell", {"A": 1, "B": 2}),
        ("Account\nA,100,IRA\nA,100,Z123", {"A": 200}),
        ("Time\nA,1,15:59\nB,2,15:59\nC,3,16:00\nD,4,16:00", {"A": 1, "B": 2, "C": 3, "D": 4}),
        ("Cap\nA,1,L\nB,2,S", {"A": 1, "B": 2}),
        ("Description,Type\nA,1,ProShares Short QQQ,ETF\nB,2,Bills,Short-term bond", {"A": 1, "B": 2}),
        ("Level\nA,100,Summary\nA,60,Detail\nA,40,Detail", {"A": 100}),
        ("Lot\nA,100,Total\nA,60,1\nA,40,2", {"A": 100}),
        ("Row\nA,60,Lot\nA,40,Lot\nA,100,Subtotal", {"A": 100}),
        ("Row\nA,100,\nA,60,Lot\nA,40,Lot\nB,5,\nB,5,Lot", {"A": 100, "B": 5}),
        ("Row\nA,60,\nA,40,\nA Total,100,\nB,5,", {"A": 100, "B": 5}),
        ("Acquired\nA,100,2020-01-02\nA,60,2021-01-04\nA,40,2022-01-03", {"A": 200}),
    ],
)
def test_other_columns_count_for_what_they_mean(tmp_path, text, shares):
    assert held(tmp_path, f"Symbol,Quantity,{text}\n") == shares


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Date,B/S\nA,1000,2024-02-01,B\nB,8,2024-02-01,B\nA,400,2024-03-01,S\nB,1,2024-03-01,S", "trades and not"),
        ("Date\nA,1,2024-02-01\nB,2,2024-02-01\nC,3,2024-03-01\nD,4,2024-03-01", "statements or lots"),
        ("Trade Date\nA,1,2024-02-01\nB,2,2024-02-01\nA,3,2024-03-01\nB,2,2024-03-01", "statements or lots"),
        ("Trade Date\nA,1,2024-02-01\nA,1,2024-03-01", "statements or lots"),
        ("As of\nA,1,2024-03-01\nB,2,2024-02-29", "other accounts"),
        ("As of,Book\nA,1,2024-03-01,Mine\nA,2,2024-02-29,Hers", "other accounts"),
        ("Time\nA,1,2024-03-01 09:30\nA,2,2024-03-01 16:00", "several dates under 'time'"),
        ("Action\nA,1,Buy\nB,2,Sell", "'action' may say which positions are short"),
        ("Account Name\nA,1,Main\nB,2,Short", "may say which positions are short"),
        ("Book\nA,1,Core\nB,2,Short book", "'book' may say which positions are short"),
        ("Acquired\nA,100,\nA,60,2021-01-04\nA,40,2022-01-03", "A both as a whole and by lot"),
        ("Row\nA,100,Parent\nA,60,Child\nA,40,Child", "A both as a whole and by lot"),
        ("Row\nA,100,Summary\nA,60,Lot", "A both as a whole and by lot"),
        ("Note\nCASH USD,5000,\nCASH JPY,1000000,", "cash in JPY"),
        ("Currency\nCASH,5000,USD\nCASH,1000000,JPY", "cash in JPY"),
        ("Note\nEUR,5000,", "cash in EUR"),
        ("Note\nCash,100,\nMargin Balance,50000,", "owed or owned"),
        ("Note\nCash,5000,\nCash available to withdraw,4000,", "same money twice"),
        ("Worth\nCASH,1,50000", "'worth' holds the amount"),
    ],
)
def test_what_can_be_read_in_two_ways_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(GbmError, match=message):
        held(tmp_path, f"Symbol,Quantity,{text}\n")


@pytest.mark.parametrize(
    ("text", "cash"),
    [
        ("Price\nCASH,1,50000", 50000),
        ("Price\nCASH,50000,1", 50000),
        ("Market Value USD\nCASH,1,50000", 50000),
        ("Market Value USD\nCASH USD,5000,5000\nCASH JPY,1000000,6700", 11700),
        ("Description,Value\n,,Cash,50000", 50000),
        ("Current Value\nPending Activity,,12", None),
        ("Note\nCash,100,\nMargin Loan,50000,", -49900),
        ("Side\nCASH,5000,Short", -5000),
        ("Note\nCash,5000,\nCash Total,5000,", 5000),
        ("Account\nCash,5000,X\nCash,5000,Y", 10000),
    ],
)
def test_the_cash_balance(write, text, cash):
    found = read_holdings(write("held.csv", f"Symbol,Quantity,{text}\nA,3\n"))
    assert (found.shares.to_dict(), found.cash) == ({"A": 3}, cash)


def test_the_orders_that_picks_writes_are_next_months_holdings(small, write):
    book = csv_of("picks", "--data-dir", small.snapshot.root)
    found = read_holdings(write("held.csv", book.rename(columns={"target_shares": "shares"}).to_csv(index=False)))
    assert found.shares.to_dict() == dict(zip(book["ticker"], book["target_shares"], strict=True))


def test_a_workbook_is_read_from_the_sheet_with_the_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "held.xlsx") as book:
        pd.DataFrame({"Read me": ["Positions"]}).to_excel(book, sheet_name="About", index=False)
        pd.DataFrame({"Symbol": ["DD", 7203], "Qty": [1.234, -5]}).to_excel(book, startrow=2, index=False)
    assert read_holdings(tmp_path / "held.xlsx").shares.to_dict() == {"DD": 1.234, "7203": -5}
