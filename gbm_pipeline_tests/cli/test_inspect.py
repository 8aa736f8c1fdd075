"""`gbm inspect`, on a made-up market with known faults."""

import re

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.common.sessions import sessions
from gbm_pipeline_tests.support import invoke


def write_market(folder, exchange="XNYS", last="2020-12", dead=0):
    days, rng, rows = sessions("2016-01", last, exchange), np.random.default_rng(0), []
    for number in range(40):
        own = days[: 530 + 30 * number] if number < dead else days
        close = 50 * np.exp(rng.normal(0, 0.005, len(own)).cumsum())
        rows.append(pd.DataFrame({"ticker": f"T{number}", "date": own, "close": close, "volume": 1e7}))
    folder.mkdir()
    (prices := pd.concat(rows, ignore_index=True)).to_parquet(folder / "prices.parquet")
    return prices


@pytest.mark.slow
def test_it_counts_what_was_planted_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prices = write_market(source := tmp_path / "source", dead=20)
    prices.loc[(prices["ticker"] == "T30") & (prices["date"] >= "2019-05-15"), "close"] /= 2
    is_halted = (prices["ticker"] == "T31") & prices["date"].between("2018-03-05", "2018-03-07")
    prices[~is_halted & (prices["date"] != "2017-07-12")].to_parquet(source / "prices.parquet")
    (source / "IVV_holdings.csv").touch()
    said = invoke("inspect", source).stdout
    ended = (prices.groupby("ticker")["date"].max().dt.year == 2018).sum()
    assert re.search(rf"2018 +40 +0 +{ended} ", said)
    assert re.search(r"T30 +2019-05-15 +-50%", said)
    for words in ("Not read: IVV_holdings.csv", "has a price: 2017-07-12.", "T31 (3)", "needs filings", "yes, if"):
        assert words in said
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.slow
def test_it_goes_on_past_a_wrong_calendar_and_knows_survivors(tmp_path):
    write_market(tmp_path / "source", "XBOM")
    said = invoke("inspect", tmp_path / "source", "--data-dir", tmp_path / "data").stdout
    for words in ('data.exchange = "XBOM"', "₹80.00M a day", "no, its names are survivors"):
        assert words in said


def test_it_names_a_vendors_files_and_columns(tmp_path):
    prices = write_market(source := tmp_path / "source", last="2017-06")
    (source / "prices.parquet").unlink()
    prices.assign(closeadj=prices["close"], closeunadj=prices["close"]).to_csv(source / "SHARADAR_SEP.csv", index=False)
    figures = {"ticker": ["T1", "T2"], "dimension": "ART", "datekey": "2017-02-01", "reportperiod": "2016-12-31"}
    pd.DataFrame(figures | {"netinc": 1e8, "assets": 1e10, "sharesbas": 1e8}).to_csv(source / "SHARADAR_SF1_ab.csv.zip")
    said = invoke("inspect", source, "--data-dir", tmp_path / "data").stdout
    assert re.search(r"SHARADAR_SF1_ab.csv.zip +fundamentals +Sharadar SF1 layout: 2 names", said)
    assert "closeunadj as traded close" in said


def test_it_names_a_failed_check_in_a_source_too_short_to_score(tmp_path):
    prices = write_market(tmp_path / "source", last="2016-06")
    prices[(prices["date"] < "2016-05") | (prices["ticker"] == "T0")].to_parquet(tmp_path / "source/prices.parquet")
    said = invoke("inspect", tmp_path / "source", "--data-dir", tmp_path / "data").stdout
    assert "too little history" in said
    assert "2016-05 failed the price_coverage check: 39 of 40" in said
