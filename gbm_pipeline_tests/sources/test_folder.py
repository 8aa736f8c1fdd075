"""A source folder as a whole: what is read, what is named as not read, and on which calendar."""

import exchange_calendars
import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.common.sessions import month_ends
from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.folder import SourceFolder
from gbm_pipeline_tests.support import build_quickly, settings_for


def wide_prices(exchange="XNYS", names=("A", "B", "C", "D"), start="2022-02-01", end="2023-12-31"):
    days = exchange_calendars.get_calendar(exchange, start=start, end=end).sessions.rename("date")
    walk = np.random.default_rng(0).normal(0, 0.01, (len(days), len(names))).cumsum(0)
    return pd.DataFrame(50 * np.exp(walk), days, list(names))


@pytest.mark.parametrize("other", ["Average", "Total", "TOTAL", "Sum", "mean"])
def test_a_wide_file_keeps_every_ticker_and_names_what_it_leaves(tmp_path, other):
    wide_prices(names=["AAPL", "MAX", "ko", "0700.hk", "Novo-B.CO", "reliance.ns", other]).to_csv(
        tmp_path / "prices.csv"
    )
    profile = SourceFolder(tmp_path, Data()).profile()
    assert set(profile.quotes) == {"AAPL", "MAX", "KO", "0700.HK", "NOVO-B.CO", "RELIANCE.NS"}
    assert any(other in note for note in profile.notes)


def test_workbooks_and_a_browsers_copies_are_read_and_the_rest_is_named(tmp_path, write):
    prices = wide_prices()
    prices.to_excel(tmp_path / "prices.xlsx")
    write("membership (1).csv", "ticker,start_date,end_date\nA,2020-01-01,\n")
    write("macro/VIXCLS.json", "{}")
    write("splits_2023.csv", "ticker,date,ratio\n")
    prices["A"].rename("DGS3MO").to_excel(tmp_path / "macro" / "DGS3MO.xlsx")
    folder = SourceFolder(tmp_path, Data())
    profile = folder.profile()
    assert {"membership", "macro:DGS3MO"} <= set(profile.provides)
    assert "macro/VIXCLS.json, splits_2023.csv" in profile.notes[-1]
    np.testing.assert_allclose(folder.prices["close"], prices.T.to_numpy().ravel())


@pytest.mark.slow
@pytest.mark.parametrize("exchange", exchange_calendars.get_calendar_names(include_aliases=False))
def test_every_calendar_works(exchange):
    days = exchange_calendars.get_calendar(exchange, start="2023-01-01", end="2023-12-31").sessions
    assert list(month_ends("2023-01", "2023-12", exchange)) == list(days.to_series().resample("MS").last())


@pytest.mark.parametrize(("exchange", "start", "end"), [("XBOM", "2022-02", "2023-12"), ("ASEX", "2014-02", "2015-12")])
def test_a_calendar_with_bounds_or_a_shut_month_builds(tmp_path, exchange, start, end):
    wide_prices(exchange, start=f"{start}-01", end=f"{end}-31").to_csv(tmp_path / "prices.csv")
    results, _ = build_quickly(settings_for(tmp_path, tmp_path / "data", data={"exchange": exchange}), "factor_panel")
    assert len(results.table("factor_panel", first=end)) == 4


@pytest.mark.parametrize("has_saturday", [False, True])
def test_no_month_ends_on_a_one_off_weekend_session(tmp_path, has_saturday):
    prices = wide_prices("XTAI", start="2014-02-01", end="2016-03-31")
    assert "2016-01-30" in prices.index
    (prices if has_saturday else prices.drop("2016-01-30")).to_csv(tmp_path / "prices.csv")
    results, _ = build_quickly(settings_for(tmp_path, tmp_path / "data", data={"exchange": "XTAI"}), "factor_panel")
    earned = results.table("monthly_returns", first="2016-01", last="2016-02")["total_return"]
    ends = prices.loc[["2015-12-31", "2016-01-29", "2016-02-26"]]
    np.testing.assert_allclose(earned, ends.pct_change()[1:].to_numpy().ravel(), atol=1e-6)


def test_london_prices_under_new_yorks_calendar_name_the_calendar(tmp_path):
    wide_prices("XLON").to_csv(tmp_path / "prices.csv")
    with pytest.raises(GbmError, match=r'calendar of XNYS.* data.exchange = "XLON"'):
        SourceFolder(tmp_path, Data()).profile()


def test_a_share_class_is_told_from_an_exchange():
    assert [canonical(name) for name in ("MKC.V", "mkc/v", "SHOP.V", "BP.L")] == ["MKC-V", "MKC-V", "SHOP.V", "BP.L"]
