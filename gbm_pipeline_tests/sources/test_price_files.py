import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.folder import SourceFolder
from gbm_pipeline.sources.source import Source
from gbm_pipeline.sources.vendors.long_prices import ticker_in_name
from gbm_pipeline.sources.vendors.prices import load_prices, read_prices
from gbm_pipeline_tests.support import SHARED, build_quickly, needs_shared, settings_for

NAMES = ["BRK-B", "LOW", "NA", "NAN", "OPEN", "TRUE"]
DAYS = pd.to_datetime(["2024-01-30", "2024-01-31", "2024-02-01"]).as_unit("ms")
LONG = (
    pd.DataFrame(
        [
            (name, day, 10.5 + i + j, 9.25 + i + j, 1000.0 * (i + j + 1))
            for i, name in enumerate(NAMES)
            for j, day in enumerate(DAYS)
        ],
        columns=["ticker", "date", "close", "adj_close", "volume"],
    )
    .drop(index=3)
    .reset_index(drop=True)
)
YAHOO = LONG.set_axis(["Ticker", "Date", "Close", "Adj Close", "Volume"], axis=1)
BY_FIELD = (
    YAHOO.assign(Open=1.0, Low=np.nan).pivot(index="Date", columns="Ticker").rename_axis(columns=["Price", "Ticker"])
)
BY_TICKER = BY_FIELD.swaplevel(axis=1).sort_index(axis=1)


def assert_prices(path, expected=LONG):
    found = read_prices(path)
    assert list(found["ticker"].cat.categories) == sorted(set(expected["ticker"]))
    pd.testing.assert_frame_equal(found.astype({"ticker": str})[list(expected)], expected)


def zoned(zone, shown_in=None):
    return LONG.assign(date=LONG["date"].dt.tz_localize(zone).dt.tz_convert(shown_in or zone))


LAYOUTS = {
    "long": LONG,
    "shuffled and repeated": pd.concat([LONG, LONG]).sample(frac=1, random_state=1),
    "two spellings of a ticker": LONG.assign(ticker=["brk.b", *LONG["ticker"][1:]]),
    "indexed": LONG.set_index(["date", "ticker"]),
    "tokyo": zoned("Asia/Tokyo"),
    "new york": zoned("America/New_York").set_index("date"),
    "utc shown in new york": zoned("UTC", "America/New_York"),
    "closing time": LONG.assign(date=LONG["date"] + pd.Timedelta(hours=16)),
    "numbered dates": LONG.assign(date=LONG["date"].dt.strftime("%Y%m%d").astype(int)),
    "unnamed index": LONG.set_index("date").rename_axis(None),
    "yfinance by field": BY_FIELD,
    "yfinance by ticker": BY_TICKER,
    "older yfinance": BY_TICKER.rename_axis(columns=[None, None]),
    "yfinance with no date row": BY_FIELD.rename_axis(index=None),
    "flattened": BY_FIELD.set_axis(["_".join(pair) for pair in BY_FIELD], axis=1),
    "quantmod": BY_TICKER.set_axis([".".join(pair).replace("Adj Close", "Adjusted") for pair in BY_TICKER], axis=1),
}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("frame", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts_give_the_same_rows(tmp_path, frame, suffix):
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"prices.{suffix}")
    assert_prices(path)


def test_a_wide_table_is_closes_by_ticker(tmp_path):
    LONG.pivot(index="date", columns="ticker", values="close").assign(Remarks="ok").to_csv(tmp_path / "prices.csv")
    assert_prices(tmp_path / "prices.csv", LONG.drop(columns="volume").assign(adj_close=LONG["close"]))
    assert "dividends" in load_prices(tmp_path / "prices.csv").notes[0]


def test_a_partitioned_parquet_folder(tmp_path):
    LONG.to_parquet(tmp_path / "prices.parquet", partition_cols=["ticker"])
    assert_prices(tmp_path / "prices.parquet")


def test_a_folder_of_tickers_names_what_it_could_not_use(write, tmp_path):
    for name, rows in YAHOO.groupby("Ticker"):
        write(f"prices/{name}.csv", rows.drop(columns="Ticker").to_csv(index=False))
    write("prices/GONE.csv", "Price,Close,Volume\nTicker,GONE,GONE\nDate,,\n")
    for name in ("VOID.csv", "MSFT.json", ".DS_Store"):
        write(f"prices/{name}", "")
    assert_prices(tmp_path / "prices")
    empty, unread = load_prices(tmp_path / "prices").notes
    assert "GONE.csv, VOID.csv" in empty and unread.endswith(": MSFT.json.")


VENDORS = {
    "stooq": "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<CLOSE>,<VOL>\nAAPL.US,D,20240131,000000,1,184.4,55500000",
    "investing": '"Date","Price","Open","Vol.","Change %"\n"01/31/2024","184.40","1","55.50M","-1.94%"',
    "alpha vantage": "date,1. open,4. close,5. volume\n2024-01-31,1,184.4,55500000",
    "polygon": "v,vw,o,c,h,l,t,n\n55500000,2,1,184.4,190,180,1706677200000,5",
    "sharadar": "ticker,date,close,volume,closeadj,closeunadj\nAAPL,2024-01-31,184.4,55500000,1,2",
    "bloomberg": "Dates,Ticker,PX_LAST,PX_VOLUME\n1/31/2024,AAPL US Equity,184.4,55500000",
    "marketwatch": 'Date,Open,Close,Volume\n01/31/2024,"1","184.40","55,500,000"',
    "company name": "Date,Name,Close,Volume\n2024-01-31,Apple Inc,184.4,55500000",
}


@pytest.mark.parametrize("text", VENDORS.values(), ids=VENDORS)
def test_vendors_headings(write, text):
    [row] = read_prices(write("AAPL.csv", text))[["ticker", "date", "close", "volume"]].to_numpy().tolist()
    assert row == ["AAPL", pd.Timestamp(2024, 1, 31), 184.4, 55_500_000]


@pytest.mark.parametrize(
    ("name", "ticker"),
    [
        ("aapl.us.txt", "AAPL"),
        ("brk-b_us_d.csv", "BRK-B"),
        ("BRK_B.csv", "BRK-B"),
        ("BRK.B.csv", "BRK-B"),
        ("AAPL (1).csv", "AAPL"),
        ("d_us_d.csv", "D"),
        ("D_daily.csv", "D"),
        ("daily_adjusted_msft.csv", "MSFT"),
        ("AAPL Historical Data.csv", "AAPL"),
        ("AAPL_2020-01-01_2024-01-01.csv", "AAPL"),
        ("BAJAJ-AUTO.NS.csv", "BAJAJ-AUTO.NS"),
        ("7203.T.csv", "7203.T"),
    ],
)
def test_ticker_from_the_file_name(name, ticker):
    assert ticker_in_name(Path(name)) == ticker


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("HistoricalData_1742.csv", "Date,Close\n2024-01-31,1", "name it like AAPL.csv"),
        ("A.csv", "Date,Open,High,Low,Volume\n2024-01-31,1,1,1,1", "no column 'close'"),
        ("A.csv", "ticker,date,foo\nA,2024-01-31,1", "no column 'close'"),
        ("A.csv", "Date,Close\n", "holds no price"),
        ("A.csv", "Date,Close\n2024-01-31,1\n,2", "A with no date"),
        ("A.csv", "Date,Close\n9999-12-31,1", "dated 9999-12-31"),
        ("A.csv", "ticker,date,close\nA,2024-01-31,1\n,2024-01-31,2", "no ticker"),
        (
            "A.csv",
            "ticker,date,close\nBRK.B,2024-01-31,1\nBRK-B,2024-01-31,2",
            "conflicting rows for BRK-B on 2024-01-31",
        ),
        ("A.csv", "date,BRK.B,BRK-B\n2024-01-31,1,2", "two columns for BRK-B"),
    ],
)
def test_mistakes_are_named(write, name, text, message):
    with pytest.raises(GbmError, match=message):
        read_prices(write(name, text))


def test_a_blank_repeat_of_a_row_is_no_conflict(write):
    prices = read_prices(write("A.csv", "Date,Close\n2024-01-31,null\n2024-01-30,4\n2024-01-31,5"))
    assert prices["close"].tolist() == [4, 5]


def test_a_conflict_between_files_names_both(write, tmp_path):
    write("prices/A.csv", "Date,Close\n2024-01-31,1")
    write("prices/A (1).csv", "Date,Close\n2024-01-31,2")
    with pytest.raises(GbmError, match=r"A \(1\)\.csv and .*A\.csv"):
        read_prices(tmp_path / "prices")


def test_a_ticker_without_volume_among_others_is_named(write, tmp_path):
    write("prices/A.csv", "Date,Close,Adj Close,Volume\n2024-01-31,1,1,5")
    write("prices/B.csv", "Date,Close,Adj Close\n2024-01-31,2,2")
    [note] = load_prices(tmp_path / "prices").notes
    assert note.startswith("No volume for B,")


@pytest.mark.parametrize(
    ("days", "message"),
    [
        (pd.date_range("2020-01-03", periods=200, freq="W-FRI"), "not daily"),
        (pd.bdate_range("2020-01-03", periods=200) - pd.Timedelta(days=1), "wrong weekdays"),
    ],
)
def test_dates_that_are_not_trading_days_are_refused(tmp_path, days, message):
    pd.DataFrame({"ticker": "A", "date": days, "close": 1.0}).to_csv(tmp_path / "prices.csv")
    with pytest.raises(GbmError, match=message):
        SourceFolder(tmp_path, Data()).profile()


def test_a_spelling_setting_makes_stored_months_stale(write, tmp_path):
    write("prices.csv", "")
    sources = [Source(settings_for(tmp_path, tmp_path, data={"decimal": mark}), tmp_path) for mark in ".,"]
    assert sources[0].signature("prices") != sources[1].signature("prices")


def test_a_run_on_a_wide_table_says_what_it_assumed(small_source, tmp_path):
    prices = pd.read_parquet(small_source / "prices.parquet")
    prices.pivot(index="date", columns="ticker", values="adj_close").to_csv(tmp_path / "prices.csv")
    results, _ = build_quickly(settings_for(tmp_path, tmp_path / "data", models=["ridge"]), "oos_predictions")
    assert results.table("oos_predictions")["score"].notna().sum() > 500
    assert results.snapshot.source.notes[0].startswith("No adjusted close")


# Rows, and the last date and close of one ticker, as the files' own text has them.
REAL_FILES = {
    "nasdaq_com_HistoricalData_AAPL.csv": ("AAPL", 2515, "2025-03-18", 212.69),
    "stooq_aapl_us_d.csv": ("AAPL", 1000, "2024-03-01", 179.66),
    "tiingo_AAPL.csv": ("AAPL", 1258, "2020-05-22", 318.89),
    "wide_date_x_ticker.csv": ("FB", 1483, "2018-04-11", 166.320007),
    "yahoo_website_AAPL.csv": ("AAPL", 6084, "2024-03-08", 170.729996),
    "yfinance_history_tz_NVDA.csv": ("NVDA", 3817, "2025-03-06", 110.57),
    "yfinance_multiindex_SPY.csv": ("SPY", 2282, "2026-01-30", 691.97),
}


@needs_shared
@pytest.mark.parametrize("name", REAL_FILES)
def test_real_files_load_as_they_are(tmp_path, name):
    ticker, count, day, close = REAL_FILES[name]
    (tmp_path / "prices").mkdir()
    for file in (name, "yfinance_failed_download_header_only.csv"):
        shutil.copy(SHARED / "formats" / "prices" / file, tmp_path / "prices")
    folder = SourceFolder(tmp_path, Data())
    profile = folder.profile()
    assert profile.quotes[ticker] == (day, pytest.approx(close))
    assert (folder.prices["ticker"] == ticker).sum() == count
    assert any("yfinance_failed_download" in note for note in profile.notes)
    alone = read_prices(Path(shutil.copy(tmp_path / "prices" / name, tmp_path / "prices.csv")))
    pd.testing.assert_frame_equal(alone.drop(columns="ticker"), folder.prices.drop(columns="ticker"))
