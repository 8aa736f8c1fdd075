"""Vendors' files with dead names. All are made up, except those from ../shared."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.common.sessions import sessions
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.folder import SourceFolder
from gbm_pipeline.sources.source import Source
from gbm_pipeline.sources.tables import delimited
from gbm_pipeline_tests.sources.vendor_layouts import SHARES, with_ids, write_as
from gbm_pipeline_tests.support import SHARED, build_quickly, needs_shared, settings_for

LAYOUTS = ["legacy", "ciz", "sharadar"]
DAYS = pd.to_datetime(sessions("2021-01", "2021-04"))
SPLITS = pd.DataFrame({"ticker": ["SPLT"], "date": [pd.Timestamp("2021-02-16")], "ratio": [4.0]})
UNCHECKED = {"checks": {"min_price_coverage": 0}}
CRSP = """PERMNO,date,TICKER,SHRCLS,DLRET,DLPDT,PRC,VOL,RET,SHROUT,CFACPR
1,20210128,AAA,,,,10,100,C,500,2
1,20210129,AAA,,,,-11,0,0.100000,500,2
1,20210201,AAA,,,,,-99,B,500,2
1,20210202,AAA,,,,6,100,-66.0,1000,1
1,20210203,AAA,,A,,6,100,0.050000,1000,1
2,20210128,BRK,A,,,100,100,C,10,1
2,20210129,BRK,A,,,110,100,0.1,10,1
2,20210201,BRK,A,,,121,100,0.1,10,1
3,20210129,BRK,B,,,20,100,C,10,1
3,20210201,BRK,B,-0.5,20210310,22,100,0.1,10,1
"""


def made_up():
    """OLD becomes NEW. DEAD ends at -90% in February, and its ticker is reused. LATE ends on a month's last day."""
    rng = np.random.default_rng(1)
    spans = {"OLD": DAYS, "SPLT": DAYS, "DEAD": DAYS[:28], "REUSED": DAYS[50:], "LATE": DAYS[DAYS < "2021-03"]}
    levels = {name: pd.Series(50 * np.exp(rng.normal(0, 0.01, len(d)).cumsum()), d) for name, d in spans.items()}
    prices = pd.concat(levels, names=["ticker", "date"]).rename("adj_close").reset_index()
    rows = with_ids(prices.assign(close=prices["adj_close"], volume=1e6), SPLITS)
    rows["close"] *= rows["factor"]
    rows.loc[rows[rows["ticker"].isin(["DEAD", "LATE"])].groupby("id").tail(1).index, "delisting"] = -0.9
    rows.loc[(rows["ticker"] == "OLD") & (rows["date"] >= "2021-03-15"), "ticker"] = "NEW"
    return rows.replace({"ticker": {"REUSED": "DEAD"}}), levels


def monthly(source, data_dir, **sections):
    results = build_quickly(settings_for(source, data_dir, **UNCHECKED, **sections), "monthly_returns")[0]
    table = results.table("monthly_returns").astype({"ticker": str})
    return table.set_index(["ticker", table.pop("month").dt.strftime("%Y-%m")]).sort_index()


def opened(path):
    return SourceFolder(path if path.is_dir() else path.parent, Data())


def moves(folder, ticker):
    return folder.prices.query("ticker == @ticker")["adj_close"].dropna().pct_change().dropna().tolist()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_renames_reused_tickers_splits_and_delistings(tmp_path, layout):
    rows, levels = made_up()
    source = write_as(layout, rows, SPLITS, tmp_path / "source")
    table = monthly(source, tmp_path / "data")
    earned = table["total_return"]
    assert set(earned.index.unique("ticker")) == {"OLD", "SPLT", "DEAD", "DEAD-2", "LATE"}
    for name, planted in {"OLD": "OLD", "SPLT": "SPLT", "DEAD-2": "REUSED"}.items():
        assert (1 + earned[name]).prod() == pytest.approx(levels[planted].iloc[-1] / levels[planted].iloc[0])
    assert earned["DEAD"].index.tolist() == ["2021-01", "2021-02"]
    assert earned["DEAD", "2021-02"] == pytest.approx(0.1 * levels["DEAD"].iloc[-1] / levels["DEAD"]["2021-01-29"] - 1)
    # At February's close, LATE's end was still to come.
    assert earned["LATE", "2021-03"] == pytest.approx(-0.9)
    assert table.index[table["stopped"]].tolist() == [("DEAD", "2021-02"), ("LATE", "2021-03")]
    assert table.loc[("SPLT", "2021-01"), "close"] == pytest.approx(4 * levels["SPLT"]["2021-01-29"])
    if layout != "sharadar":
        assert table.loc["SPLT", "market_cap"].tolist() == pytest.approx(
            SHARES * levels["SPLT"].resample("MS").last().to_numpy()
        )
    profile = opened(source).profile()
    assert [profile.ticker_of(name) for name in ("OLD", "DEAD-2", "SPLT")] == ["NEW", "DEAD", "SPLT"]
    assert profile.name_of("DEAD") == "DEAD-2" and profile.ticker_of("DEAD") != "DEAD" and not profile.notes

    earlier = write_as(layout, rows[rows["date"] < "2021-03"].assign(delisting=np.nan), SPLITS, tmp_path / "earlier")
    then = monthly(earlier, tmp_path / "then").drop(index="DEAD")
    pd.testing.assert_frame_equal(then, table.loc[then.index], check_exact=True)


def test_crsps_codes_quotes_classes_and_late_payments(write):
    folder = opened(write("anything.csv", CRSP))
    assert moves(folder, "AAA") == pytest.approx([0.1, 12 / 11 - 1, 0.05])
    assert folder.prices["market_cap"].iloc[1] == 11 * 500_000
    assert folder.identities.newest_tickers() == {"BRK": "BRK-A"}
    assert folder.delistings[["ticker", "date", "delisting_return"]].to_numpy().tolist() == [
        ["BRK-B", pd.Timestamp("2021-03-10"), -0.5]
    ]


def test_crsps_separate_tables_and_a_file_for_each_year(write):
    write("dsf_2020.csv", "permno,date,prc,ret,cfacpr\n7.0,2020-12-30,10,,2\n7.0,2020-12-31,11,0.1,2\n")
    write("dsf_2021.csv", "permno,date,prc,ret,cfacpr\n7,2021-01-04,6.05,0.1,1\n")
    write("dsenames.csv", "permno,namedt,ticker\n7,1990-01-01,GONE\n7,2000-01-01,AAA\n7,2021-01-02,BBB\n")
    folder = opened(write("dsedelist.csv", "permno,dlstdt,dlstcd,dlret\n7,2021-01-04,574,-1\n8,2021-01-04,100,A\n"))
    assert moves(folder, "AAA") == pytest.approx([0.1, 0.1])
    assert folder.splits["ratio"].tolist() == [2] and folder.identities.newest_tickers() == {"AAA": "BBB"}
    assert folder.delistings["delisting_return"].tolist() == [-1]


def test_other_tables_may_use_each_days_ticker_or_todays(tmp_path, write):
    source = write_as("legacy", made_up()[0], SPLITS, tmp_path / "source")
    write("source/membership.csv", "ticker,start_date,end_date\nDEAD,2021-01-04,\nDEAD,2021-04-01,\nNEW,2021-01-04,\n")
    assert opened(source).membership["ticker"].tolist() == ["DEAD", "DEAD-2", "OLD"]
    values = write("mine.csv", "ticker,date,mine\nNEW,2021-04-05,1\nDEAD,2021-04-05,2\nDEAD,2021-01-05,3\n")
    settings = settings_for(source, tmp_path / "data", features={"tables": [{"path": values}]}, **UNCHECKED)
    own = build_quickly(settings, "factor_panel")[0].table("custom_values", first="2021-04").set_index("ticker")
    assert own["mine"][["OLD", "DEAD-2"]].tolist() == [1, 2]


def test_sharadars_index_changes_and_sectors(tmp_path, write):
    source = write_as("sharadar", made_up()[0], SPLITS, tmp_path / "source")
    before = Source(settings_for(source, tmp_path), source).signature("membership")
    steps = ["2021-03-31,historical,NEW", "2021-03-31,historical,SPLT", "2021-02-11,removed,DEAD1"]
    steps += ["2021-02-11,added,SPLT", "2021-04-05,added,DEAD", "2021-04-30,current,DEAD", "2021-04-30,current,NEW"]
    write("source/SHARADAR_SP500_1b.csv", "date,action,ticker,contraticker\n" + "".join(f"{s},N/A\n" for s in steps))
    assert Source(settings_for(source, tmp_path), source).signature("membership") != before
    assert sorted(opened(source).membership.to_csv(index=False, header=False).split()) == [
        "DEAD,,2021-02-11",
        "DEAD-2,2021-04-05,",
        "OLD,,",
        "SPLT,2021-02-11,2021-04-30",
    ]
    assert opened(source).securities.set_index("ticker").loc["OLD", "sector"] == "Energy"


@pytest.mark.parametrize("written", [lambda r: r, lambda r: 100 * r, np.log1p])
def test_a_return_column_brings_the_dividends(tmp_path, written):
    returns = np.array([np.nan, 0.1, -0.2, 0.05, 0.1, 0.03])
    table = pd.DataFrame({"ticker": "A", "date": DAYS[:6], "close": [10, 11, 8.8, 8.8, 9.68, 9.9704]})
    table.assign(Return=written(returns)).to_csv(tmp_path / "prices.csv", index=False)
    assert moves(opened(tmp_path), "A") == pytest.approx(returns[1:])


def test_the_next_days_return_is_not_taken_and_returns_alone_size_no_order(tmp_path):
    rows = made_up()[0].query("ticker == 'LATE'")
    rows[["ticker", "date", "close"]].assign(ret=rows["ret"].shift(-1)).to_csv(tmp_path / "prices.csv")
    assert moves(opened(tmp_path), "LATE") == pytest.approx(rows["ret"][1:].tolist())
    assert any("return column" in note for note in opened(tmp_path).profile().notes)
    rows[["ticker", "date", "ret", "volume"]][1:].to_csv(tmp_path / "prices.csv")
    assert moves(opened(tmp_path), "LATE") == pytest.approx(rows["ret"][2:].tolist())
    assert not opened(tmp_path).profile().quotes


@pytest.mark.parametrize("close_as_traded", [True, False])
@pytest.mark.parametrize("count_steps_on", ["2021-02-16", "2021-03-10", "2020-01-01"])
def test_market_cap_is_right_on_any_split_basis(tmp_path, close_as_traded, count_steps_on):
    days = pd.to_datetime(sessions("2021-01", "2021-12"))
    close = np.where((days < "2021-02-16") & close_as_traded, 200, 50)
    table = pd.DataFrame({"ticker": "SPLT", "date": days, "close": close, "adj_close": 49, "volume": 1e4})
    table.assign(shares_outstanding=np.where(days < count_steps_on, 1e6, 4e6)).to_csv(tmp_path / "prices.csv")
    SPLITS.to_csv(tmp_path / "splits.csv")
    assert set(opened(tmp_path).prices["market_cap"]) == {2e8}
    table.assign(market_cap=200).to_csv(tmp_path / "prices.csv")
    assert "market caps" not in (profile := opened(tmp_path).profile()).provides and "millions" in profile.notes[0]


@pytest.mark.parametrize(
    ("row", "said"),
    [("AAA,2021-01-29,-0.3", "prices until"), ("AAA,2021-02-03,-30", "as -0.3"), ("BRK-B,2021-02-01,0.1", "two")],
)
def test_a_wrong_delisting_is_refused(write, row, said):
    write("prices.csv", CRSP)
    with pytest.raises(GbmError, match=said):
        opened(write("delistings.csv", f"ticker,date,delisting_return\n{row}\n")).profile()


def test_what_cannot_be_booked_or_read_is_named(tmp_path, write):
    rows = made_up()[0].assign(delisting=np.nan)
    source = write_as(
        "legacy",
        pd.concat([rows, rows[:1].assign(id=9, ticker="Z", date=pd.Timestamp("2021-12-31"))]),
        SPLITS,
        tmp_path / "s",
    )
    write("s/delistings.csv", 'permno,date,dlret\n"10,001",2021-11-15,-1\n555,2021-02-01,-1\n')
    write("s/k3j2h1.zip", "PK cut short")
    said = " ".join(opened(source).profile().notes)
    assert "no prices: 555" in said and "k3j2h1.zip" in said


def test_a_file_for_each_day(tmp_path, write):
    for day, close in (("04JAN2021", 100), ("05JAN2021", 110)):
        rows = [f"TCS,{series},{price},1,1,50,{day[:2]}-JAN-2021," for series, price in (("EQ", close), ("N1", 7))]
        with zipfile.ZipFile(write(f"nse/cm{day}bhav.csv.zip", ""), "w") as archive:
            archive.writestr("day.csv", "\n".join(["SYMBOL,SERIES,CLOSE,LAST,PREVCLOSE,TOTTRDQTY,TIMESTAMP,", *rows]))
        write(f"plain/prices/NYSE_202101{day[:2]}.csv", f"Symbol,Close,Volume\nTCS,{close},50\n")
    for name in ("nse", "plain"):
        assert moves(opened(tmp_path / name), "TCS") == pytest.approx([0.1])
        assert opened(tmp_path / name).prices["volume"].tolist() == [50, 50]
    assert "each split reads as a loss" in opened(tmp_path / "nse")._loaded.notes[0]


def test_packed_files(tmp_path, write):
    text = "date,close\n2021-01-04,10\n2021-01-05,11\n"
    with zipfile.ZipFile(write("zip/prices.zip", ""), "w") as archive:
        for name in ("all/A.csv", "all/B.csv", "__MACOSX/._A.csv", "README.txt"):
            archive.writestr(name, text)
    write("gz/prices/A.csv.gz", gzip.compress(text.encode()))
    write("gz/prices/B.csv.gz", gzip.compress(text.encode()))
    pd.testing.assert_frame_equal(opened(tmp_path / "zip").prices, opened(tmp_path / "gz").prices)
    assert opened(tmp_path / "gz").tickers.tolist() == ["A", "B"]
    for content, said in (
        (gzip.compress(text.encode())[:-9], "cannot read"),
        (gzip.compress(b"date,close\nx,1"), "line 2"),
    ):
        with pytest.raises(GbmError, match=said):
            _ = opened(write("gz/prices/B.csv.gz", content).parent.parent).prices


def test_a_file_read_in_pieces_is_the_same(write, monkeypatch):
    lines = [f'A,{day:%m/%d/%Y},"two\nlines",{10 + number}' for number, day in enumerate(DAYS[8:45])]
    path = write("prices.csv", "Made up\nticker,date,remark,close\n" + "\n".join(lines))
    whole = opened(path).prices
    monkeypatch.setattr(delimited, "PIECE_BYTES", 100)
    pd.testing.assert_frame_equal(opened(path).prices, whole)
    assert whole["date"].tolist() == list(DAYS[8:45])


@needs_shared
def test_real_files_of_eodhd_and_quandl(tmp_path, write):
    samples = SHARED / "formats" / "prices"
    write("eodhd/AAPL.US.csv", (samples / "eodhd_AAPL.csv").read_bytes())
    results = build_quickly(settings_for(tmp_path / "eodhd", tmp_path / "data"), "monthly_returns")[0]
    assert results.table("monthly_returns", first="2020-08")["total_return"].iloc[0] == pytest.approx(0.217, abs=1e-3)
    first = results.table("raw_prices").iloc[0]
    assert (first["close"], first["dollar_volume"]) == pytest.approx((300.35, 300.35 * 135647436 / 4))
    wiki = opened(write("wiki/WIKI-WFM.csv", (samples / "quandl_wiki_WFM.csv").read_bytes()))
    given = pd.read_csv(samples / "quandl_wiki_WFM.csv").sort_values("Date")
    assert moves(wiki, "WFM") == pytest.approx(given["AdjClose"].pct_change()[1:].tolist())
    assert wiki.splits["ratio"].tolist() == [ratio for ratio in given["SplitRatio"] if ratio != 1]


@pytest.fixture(scope="module")
def index500(tmp_path_factory):
    prices, splits = pd.read_parquet(SHARED / "index500/prices.parquet"), pd.read_csv(SHARED / "index500/splits.csv")
    prices = prices[(prices["close"] > 0) & (prices["adj_close"] > 0)]
    return with_ids(prices, splits), splits, monthly(SHARED / "index500", tmp_path_factory.mktemp("index500"))


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("layout", LAYOUTS)
def test_index500_gives_the_same_returns_in_each_layout(index500, tmp_path, layout):
    rows, splits, original = index500
    rows, lives = rows.copy(), rows.groupby("ticker")["date"].agg(["min", "max"])
    plain = lives.drop(splits["ticker"], errors="ignore").filter(regex="^[A-Z]+$", axis=0)
    dead = plain.index[(plain["max"] < "2016") & plain["max"].dt.day.between(5, 20)][0]
    newcomer = plain.index[plain["min"] > "2017"][0]
    rows.loc[rows.index[rows["ticker"] == dead][-1], "delisting"] = -0.9
    rows.loc[rows["ticker"] == newcomer, "ticker"] = dead
    rows.loc[(rows["ticker"] == "MSFT") & (rows["date"] >= "2018-05-15"), "ticker"] = "AAAA"
    found = monthly(write_as(layout, rows, splits, tmp_path / "source"), tmp_path / "data")

    ended = f"{lives.loc[dead, 'max']:%Y-%m}"
    expected = original.rename(index={newcomer: f"{dead}-2"}).sort_index()
    expected = expected.drop([(dead, month) for month in expected.loc[dead].index if month > ended])
    expected.loc[(dead, ended), "total_return"] = 0.1 * (1 + expected.loc[(dead, ended), "total_return"]) - 1
    compared = ["total_return", "first_day_return", "price_return", "dollar_volume"]
    pd.testing.assert_frame_equal(found[compared], expected[compared], atol=1e-9, rtol=1e-6)
    assert found.loc[("AAPL", "2020-08"), "total_return"] == pytest.approx(0.217, abs=5e-4)
