import os

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.config.data import Data
from gbm_pipeline.engine.settings import load_settings
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.parts import find_part
from gbm_pipeline.sources.tables import tabular
from gbm_pipeline.sources.tables.tabular import dates, numbers, read_table, tickers

HEADER, FIRST, SECOND = "ticker,date,value\n", "NA,2024-01-31,1234.5\n", "BRK.B,2024-02-01,0.25\n"
CLEAN = HEADER + FIRST + SECOND
SAME_TABLE = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "lower case": CLEAN.lower(),
    "german": "sep=;\nTicker;Date;Value\nNA;31.01.2024;1.234,5\nBRK.B;01.02.2024;0,25\n",
    "american": 'Symbol,Trade Date,VALUE\nNA,1/31/24,"$1,234.50"\nBRK/B,2/1/24,$.25\n',
    "space before quote": 'ticker, date, value\nNA, 2024-01-31, "1,234.5"\nBRK.B, 2024-02-01, 0.25\n',
    "title": "My export, all of it\n\nDate,2024-03-01\n,,\n" + CLEAN,
    "units": HEADER + ",,USD\n" + FIRST + SECOND,
    "blank rows": HEADER + "\n" + FIRST + ",,\n   \n" + SECOND + "\n\n",
    "total": CLEAN + "Total,,1234.75\n,,\n",
    "footer": CLEAN + '"Downloaded from a vendor, as of Monday"\n',
    "joined files": HEADER + FIRST + HEADER + SECOND,
    "index column": f",{HEADER}0,{FIRST}1,{SECOND}",
    "trailing separator": HEADER + (FIRST + SECOND).replace("\n", ",\n"),
    "two-line cell": 'ticker,date,value,remark\nNA,2024-01-31,1234.5,"one\ntwo"\nBRK.B,2024-02-01,0.25,\n',
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(write, text):
    path = write("table.csv", text)
    table = read_table(path, ["ticker", "date", "value"])
    rows = zip(tickers(table["ticker"], path), dates(table["date"], path), numbers(table["value"], path), strict=True)
    assert sorted(rows) == [("BRK-B", pd.Timestamp(2024, 2, 1), 0.25), ("NA", pd.Timestamp(2024, 1, 31), 1234.5)]


def column_of(write, cells, convert, data=None):
    path = write("table.csv", "ticker;cell\n" + "".join(f"A;{cell}\n" for cell in cells))
    return convert(read_table(path, ["ticker", "cell"], data=data)["cell"], path)


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "20240131", "20240131.0", "45322", "1706659200", "1706677200000"),
        *("31 Jan 2024", "31-JAN-24", "31JAN2024", "January 31, 2024", "Wed, 31 Jan 2024", "1/31/2024 4:00 PM"),
        *("2024-01-31T00:00:00.000Z", "2024-01-31 00:00:00+09:00", "2024-01-31 23:30:00-05:00", "2024-01-31 16:00"),
        "2024-01-30 19:00:00-05:00",  # Midnight UTC, shown in New York.
    ],
)
def test_date_spellings(write, cell):
    assert column_of(write, [cell, ""], dates).tolist() == [pd.Timestamp(2024, 1, 31), pd.NaT]


def test_day_or_month_first_is_asked_not_guessed(write):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(GbmError, match=r"line 2.*'01/02/2024' could be day first or month first.*data\.date_order"):
        column_of(write, cells, dates, Data())
    assert column_of(write, cells, dates, Data(date_order="day-first")).dt.month.tolist() == [2, 4]
    assert column_of(write, cells, dates, Data(date_order="month-first")).dt.month.tolist() == [1, 3]


def test_one_late_date_settles_the_order_for_all(write):
    days = column_of(write, ["01/02/2024"] * 200 + ["13/02/2024"], dates, Data(date_order="month-first"))
    assert set(days.dt.month) == {2}


@pytest.mark.parametrize("cells", [["2024-02-30"], ["2024-01"], ["2024"], ["13/01/2024", "01/13/2024"], ["24/01/59"]])
def test_what_is_no_day_is_refused(write, cells):
    with pytest.raises(GbmError, match=r"is not a .*date"):
        column_of(write, cells, dates)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "5,5"], [1.234, 5.5]),
        (["1,234", "5.5"], [1234, 5.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1\u00a0234,5 €", "0,125"], [1234.5, 0.125]),
        (["1'234.5", "(12.5)", "\u22123", "1E-2", "52.5M"], [1234.5, -12.5, -3, 0.01, 52_500_000]),
        (["null", "#N/A", ".", "", "7"], [np.nan] * 4 + [7]),
    ],
)
def test_number_spellings(write, cells, values):
    np.testing.assert_array_equal(column_of(write, cells, numbers), values)


def test_decimal_or_thousands_mark_is_asked_not_guessed(write):
    with pytest.raises(GbmError, match=r"'1\.200' could have a decimal or a thousands mark.*data\.decimal"):
        column_of(write, ["1.200", "50"], numbers, Data())
    assert column_of(write, ["1.200", "50"], numbers, Data(decimal=",")).tolist() == [1200, 50]
    assert column_of(write, ["1.200", "50"], numbers, Data(decimal=".")).tolist() == [1.2, 50]


def test_another_column_settles_the_decimal_mark(write):
    path = write("table.csv", "close;volume\n12,5;1.200\n")
    assert numbers(read_table(path, ["volume"])["volume"], path).tolist() == [1200]


@pytest.mark.parametrize("cell", ["about 5", "12,5", "5%", "1 2"])
def test_a_bad_number_is_named_with_its_line(write, cell):
    with pytest.raises(GbmError, match=f"line 4, column 'cell': '{cell}' is not a number"):
        column_of(write, ["1.5", "2.5", cell], numbers)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("ticker,day\nA,1\n", "no column 'value'; it has 'ticker', 'day'"),
        ("ticker,value,Value\nA,1,2\n", "two columns named 'value'"),
        (CLEAN + "A,2024-02-02,1,234.5\n", "has 4 cells where the header has 3"),
        (CLEAN + "A,2024-02", "has 2 cells where the header has 3"),
        ('ticker,value,name\nA,1,"Acme\nB,2,Bolt\n', "never closed"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ((CLEAN * 500 + "É,2024-02-02,1\n").encode("latin-1"), "not UTF-8"),
        ("x" * 2_000_000, "longer than the limit"),
    ],
    ids=lambda value: value if len(value) < 45 else "long",
)
def test_a_broken_file_gets_one_line_that_names_it(write, content, message):
    with pytest.raises(GbmError, match=message) as raised:
        read_table(write("table.csv", content), ["ticker", "value"])
    assert "table.csv" in str(raised.value) and "\n" not in str(raised.value)


def test_files_past_the_limits_are_refused_unread(write, tmp_path, monkeypatch):
    os.truncate(huge := write("huge.csv", CLEAN), tabular.MAX_FILE_BYTES + 1)
    with pytest.raises(GbmError, match="larger than the limit"):
        read_table(huge, ["ticker"])
    pd.DataFrame({"ticker": ["A", "B", "C"]}).to_parquet(tmp_path / "long.parquet")
    monkeypatch.setattr(tabular, "MAX_ROWS", 2)
    with pytest.raises(GbmError, match="limit of 2 rows"):
        read_table(tmp_path / "long.parquet", ["ticker"])


def test_a_cut_parquet_file_is_named(write):
    with pytest.raises(GbmError, match=r"cannot read .*cut\.parquet"):
        read_table(write("cut.parquet", pd.DataFrame({"ticker": ["A"]}).to_parquet()[:-20]), ["ticker"])


def test_parts_are_found_in_any_case_and_never_passed_over(write, tmp_path):
    for name in ("Prices.CSV", "prices_old.csv", "prices.xlsx", "splits.json", "macro.csv", "macro/A.csv"):
        write(name, "")
    assert find_part(tmp_path, "prices").name == "Prices.CSV"
    assert find_part(tmp_path, "aliases") is None
    with pytest.raises(GbmError, match=r"splits\.json .* save it as splits\.csv"):
        find_part(tmp_path, "splits")
    with pytest.raises(GbmError, match="keep one"):
        find_part(tmp_path, "macro")


def test_settings_files_from_windows(write):
    assert load_settings(write("gbm.toml", '\ufeffstart = "2015-01"\r\n')).start == "2015-01"
    with pytest.raises(GbmError, match=r"line 2.*C:.*single quotes"):
        load_settings(write("gbm.toml", '\nsource = "C:\\Users\\me"\n'))
