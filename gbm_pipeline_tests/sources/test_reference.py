import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.custom import read_feature_table, values_known_before
from gbm_pipeline.sources.membership import members_on
from gbm_pipeline.sources.reference import read_aliases, read_membership, read_securities, read_splits
from gbm_pipeline.sources.vendors.macro import read_macro

SPLITS, MEMBERS, ALIASES = "ticker,date,ratio\n", "ticker,start_date,end_date\n", "ticker,former_ticker,until\n"


def test_securities(write):
    text = (
        "Symbol,Security,GICS Sector,CIK\nNA,Nano,Energy,0000000012\nNA,Nano,Energy,CIK13\nbrk.b,B, energy ,14.0\nTRUE"
    )
    rows = read_securities(write("securities.csv", text)).fillna({"cik": 0, "sector": "", "name": ""})
    assert rows.to_numpy().tolist() == [
        ["NA", 12, "Energy", "Nano"],
        ["NA", 13, "Energy", "Nano"],
        ["BRK-B", 14, "Energy", "B"],
        ["TRUE", 0, "", ""],
    ]
    assert read_securities(write("securities.csv", "ticker\nA\n"))["sector"].isna().all()


def test_split_ratios_as_people_write_them(write):
    ratios = ["4", "3:2", "1-for-10", "2/1", "0.5"]
    rows = "".join(f"A,202{year}-01-06,{ratio}\n" for year, ratio in enumerate(ratios))
    announced = "A,2099-01-06,2\n"
    assert read_splits(write("splits.csv", SPLITS + rows * 2 + announced))["ratio"].tolist() == [4, 1.5, 0.1, 2, 0.5, 2]
    assert read_splits(write("splits.csv", SPLITS)).empty


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_splits, SPLITS + "A,2020-01-06,0", "A on 2020-01-06 has the ratio 0"),
        (read_splits, SPLITS + "A,2020-01-06,-2", "has the ratio -2"),
        (read_splits, SPLITS + "A,2020-01-06,2:0", "has the ratio inf"),
        (read_splits, SPLITS + "A,2020-01-06,", "A with no ratio"),
        (read_splits, SPLITS + "A,2020-01-06,2\nA,2020-01-06,3", "conflicting rows for A on 2020-01-06"),
        (read_securities, "ticker,sector\nA,Energy\nA,Utilities", "conflicting rows for A;"),
        (read_securities, "ticker,cik\nA,12.5", "not a CIK"),
        (read_membership, MEMBERS + "A,2020-01-06,2019-01-06", "A leaves on 2019-01-06, before it joins"),
        (read_membership, MEMBERS, "lists no member"),
        (read_aliases, ALIASES + "B,A,", "B with no until"),
        (read_aliases, ALIASES + "B,A,2020-01-06\nC,A,2020-01-06", "conflicting rows for A on 2020-01-06"),
        (read_feature_table, "ticker,date,x\nA,2020-01-06,1\na,2020-01-06,2", "conflicting rows for A on 2020-01-06"),
        (read_feature_table, "ticker,date,rating\nA,2020-01-06,buy", "no numbers"),
    ],
)
def test_mistakes_are_named(write, read, text, message):
    with pytest.raises(GbmError, match=message):
        read(write("table.csv", text))


def members(write, day, membership, aliases=""):
    tables = read_membership(write("m.csv", MEMBERS + membership)), read_aliases(write("a.csv", ALIASES + aliases))
    return members_on(np.datetime64(day), *tables)


@pytest.mark.parametrize(
    ("day", "expected"), [("2010-01-01", "B"), ("2010-01-02", "ABCD"), ("2015-01-12", "ABCD"), ("2015-01-13", "BCD")]
)
def test_a_member_is_in_from_its_start_and_out_on_its_end(write, day, expected):
    table = "A,02/01/2010,13/01/2015\nB,,present\nC,02/01/2010\nD,02/01/2010,9999-12-31\n"
    assert members(write, day, table) == set(expected)


@pytest.mark.parametrize(
    ("day", "expected"), [("2012-01-03", {"NEW"}), ("2017-01-03", {"NEW"}), ("2022-01-03", {"NEW", "OLD"})]
)
def test_a_member_is_followed_through_two_renames_and_its_old_ticker_may_be_reused(write, day, expected):
    table = "OLD,2010-01-04,2015-01-05\nMID,2015-01-05,2020-01-06\nNEW,2020-01-06,\nOLD,2021-01-04,\n"
    assert members(write, day, table, "NEW,MID,2020-01-06\nMID,OLD,2015-01-05\n") == expected


def test_a_ticker_handed_from_one_member_to_another(write):
    aliases = "TT,IR,2020-03-02\nIR,GDI,2020-03-02\n"
    assert members(write, "2019-01-03", "IR,2010-01-04,\nGDI,2018-01-04,\n", aliases) == {"TT", "IR"}


def test_a_feature_waits_for_the_next_day_and_expires(write):
    text = "Symbol,Date,My Score,Analyst\nA,2020-01-30,1,Ann\nA,2020-01-31,2,Ann\nB,2019-01-30,3,Bo\n"
    known = values_known_before(np.datetime64("2020-01-31"), read_feature_table(write("f.csv", text)), 90)
    assert known.to_dict() == {"my_score": {"A": 1}}


def macro(write, text, **lags):
    rows = read_macro(write("macro/gdp.csv", text).parent, Data(macro_lags=lags))
    return [(series, f"{day:%m-%d}", value, f"{out:%m-%d}") for series, day, value, out in rows.to_numpy()]


def test_a_daily_series_is_published_on_its_day(write):
    rows = macro(write, "DATE,VIXCLS\n2020-01-02,12.5\n2020-01-03,.\n2020-01-06,14\n")
    assert rows == [("VIXCLS", "01-02", 12.5, "01-02"), ("VIXCLS", "01-06", 14, "01-06")]


def test_a_slow_series_needs_its_lag(write):
    text = "observation_date,GDP\n2020-01-01,1\n2020-04-01,2\n"
    with pytest.raises(GbmError, match=r"GDP is not daily.*data\.macro_lags\.GDP"):
        macro(write, text)
    assert macro(write, text, gdp=120) == [("GDP", "01-01", 1, "04-30"), ("GDP", "04-01", 2, "07-30")]


def test_a_slow_series_cannot_hide_in_a_daily_file(write):
    days = pd.date_range("2020-01-01", "2020-03-31")
    table = pd.DataFrame({"date": days, "VIXCLS": 15.0, "CPI": np.where(days.day == 1, 250.0, np.nan)})
    with pytest.raises(GbmError, match="CPI is not daily"):
        macro(write, table.to_csv(index=False))


@pytest.mark.parametrize(
    "text",
    [
        "realtime_start,realtime_end,date,value\n2020-05-28,9999-12-31,2020-01-01,2\n2020-04-29,2020-05-27,2020-01-01,1",
        "period_start_date,GDP,realtime_start_date,realtime_end_date\n2020-01-01,1,2020-04-29,\n2020-01-01,2,2020-05-28,",
        "observation_date,GDP_20200429,GDP_20200528\n2020-01-01,1,2",
    ],
)
def test_each_vintage_is_published_on_its_own_day(write, text):
    assert macro(write, text) == [("GDP", "01-01", 1, "04-29"), ("GDP", "01-01", 2, "05-28")]


def test_two_values_for_one_day_are_refused(write):
    with pytest.raises(GbmError, match="conflicting rows for VIXCLS on 2020-01-03"):
        macro(write, "date,VIXCLS\n2020-01-02,1\n2020-01-03,2\n2020-01-03,3\n")
