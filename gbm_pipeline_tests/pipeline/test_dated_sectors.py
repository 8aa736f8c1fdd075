import pandas as pd
import pytest

from gbm_pipeline.assets.graph import asset_graph
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.results.audit.truncation import truncation
from gbm_pipeline.sources.folder import SourceFolder
from gbm_pipeline_tests.support import SHARED, build_quickly, needs_shared, published, settings_for

HEADER = "date,ticker,sector\n"


def listed_sectors(source, data_dir):
    """Months by tickers."""
    listings = build_quickly(settings_for(source, data_dir), "listings")[0].table("listings")
    listings["month"] = listings["month"].dt.strftime("%Y-%m")
    return listings.pivot(index="month", columns="ticker", values="sector").fillna("")


def changes(sectors):
    return sectors[sectors != sectors.shift(fill_value="")].to_dict()


def lasting_tickers(source):
    days = pd.read_parquet(source / "prices.parquet")["ticker"].astype(str).value_counts()
    return sorted(days.index[days == days.max()])


def test_each_month_has_the_sector_last_dated_by_its_close(source_copy, tmp_path):
    moved, renamed, late, absent = lasting_tickers(source_copy)[:4]
    (source_copy / "aliases.csv").write_text(f"ticker,former_ticker,until\n{renamed},OLD,2020-01-01\n")
    # February 2020 closed on Friday the 28th.
    (source_copy / "index_weights.csv").write_text(
        f"{HEADER}2020-02-28,{moved},Media\n2020-02-03,{moved},Retail\n2010-01-04,{moved},Tech\n2021-01-04,{moved},\n"
        f"2020-02-29,{late},TECH\n2019-05-01,OLD,Energy\n2020-06-01,OLD,Media\n2030-01-02,{absent},Tech\n"
    )
    sectors = listed_sectors(source_copy, tmp_path / "data")
    assert {ticker: changes(sectors[ticker]) for ticker in sectors if sectors[ticker].any()} == {
        moved: {"2018-09": "Tech", "2020-02": "Media"},
        late: {"2020-03": "Tech"},
        renamed: {"2019-05": "Energy"},
    }

    for sector in ("Banks", "Mines"):
        (source_copy / "sectors.csv").write_text(f"{HEADER}2021-06-15,{moved},{sector}\n")
        assert changes(listed_sectors(source_copy, tmp_path / "data")[moved]) == {"2021-06": sector}
    notes = " ".join(SourceFolder(source_copy, Data()).profile().notes)
    assert "begin on 2021-06-15" in notes and "no dated sector" in notes


@pytest.mark.parametrize("text", ["date,ticker,weight\n2020-01-02,A,1\n", "ticker,sector\nA,Tech\n", HEADER, ""])
def test_index_weights_without_dated_sectors_change_nothing(source_copy, text):
    before = SourceFolder(source_copy, Data()).profile()
    (source_copy / "index_weights.csv").write_text(text)
    assert SourceFolder(source_copy, Data()).profile() == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ticker,sector\nA,Tech\n", "no column 'date'"),
        (HEADER, "gives no sector"),
        (HEADER + ",A,Tech\n", "A with no date"),
        (HEADER + "2020-01-02,A,Tech\n2020-01-02,A,Media\n", "conflicting rows for A on 2020-01-02"),
    ],
)
def test_a_bad_file_of_sectors_is_refused(source_copy, text, cause):
    (source_copy / "sectors.csv").write_text(text)
    with pytest.raises(GbmError, match=cause):
        SourceFolder(source_copy, Data()).profile()


@pytest.mark.slow
def test_a_run_uses_dated_sectors_without_hindsight(source_copy, tmp_path, monkeypatch):
    (source_copy / "SYNTHETIC.txt").unlink()
    securities = pd.read_csv(source_copy / "securities.csv", keep_default_na=False)
    assert "only as of today" in " ".join(published(source_copy, tmp_path / "data").limits())

    securities.drop(columns="sector").to_csv(source_copy / "securities.csv", index=False)
    rows = [
        f"{day},{ticker},{day[:4]} {number % count}\n"
        for day, count in (("2019-12-02", 2), ("2021-12-01", 3))
        for number, ticker in enumerate(securities["ticker"])
    ]
    (source_copy / "sectors.csv").write_text(HEADER + "".join(rows))
    results = published(source_copy, tmp_path / "data", model={"sector_neutral": True})
    in_panel = results.table("factor_panel").groupby("month")["sector"].nunique()
    assert [in_panel[f"{month}-01"] for month in ("2019-11", "2019-12", "2021-11", "2021-12")] == [0, 2, 2, 3]
    assert "only as of today" not in " ".join(results.limits())
    assert truncation(results, asset_graph(), 1).status == "pass"

    def newest_throughout(closes, sectors, tickers):
        return pd.DataFrame([sectors.groupby("ticker")["sector"].last().reindex(tickers)] * len(closes), closes)

    monkeypatch.setattr("gbm_pipeline.assets.sources._sectors_at", newest_throughout)
    assert truncation(published(source_copy, tmp_path / "leaky"), asset_graph(), 1).status == "fail"


@pytest.mark.slow
@needs_shared
def test_alphabet_left_technology_in_2018(tmp_path):
    sectors = listed_sectors(SHARED / "index500", tmp_path)
    assert changes(sectors["GOOGL"]) == {"2011-06": "Information Technology", "2018-12": "Communication"}
