"""Fundamentals from a table. Every sample here is made up, in the vendors' documented layouts."""

import shutil

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.assets.graph import asset_graph
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.fundamentals import point_in_time
from gbm_pipeline.fundamentals.shares import hides_a_reverse_split, is_share_split
from gbm_pipeline.fundamentals.statements import companies, statements
from gbm_pipeline.fundamentals.tags import BALANCES, FLOWS
from gbm_pipeline.results.audit.truncation import truncation
from gbm_pipeline.sources.folder import SourceFolder
from gbm_pipeline.sources.identities import Identities
from gbm_pipeline.sources.naming import Naming
from gbm_pipeline.sources.vendors.figures import read_figures
from gbm_pipeline_tests.support import SHARED, build_quickly, needs_shared, settings_for

ENDS = pd.date_range("2020-03-31", periods=6, freq="QE")
SALES = np.array([10, 20, 30, 40, 55, 66]) * 1e6
SPLIT = pd.DataFrame({"ticker": ["AAA"], "date": pd.to_datetime(["2021-06-01"]), "ratio": [4.0]})
SHARES = np.array([1, 1, 1, 1, 1, 4]) * 5e6
PLAIN = pd.DataFrame(
    {"ticker": "AAA", "period_end": ENDS, "known": ENDS + pd.Timedelta(days=35), "revenue": SALES}
    | {"net_income": SALES / 10, "operating_cash_flow": SALES / 5, "gross_profit": SALES / 2}
    | {"total_assets": SALES * 8, "equity": SALES * 3, "shares": SHARES}
)
COMPUSTAT = pd.DataFrame(
    {"gvkey": "001004", "datadate": ENDS.strftime("%Y%m%d"), "tic": "AAA", "rdq": PLAIN["known"], "fqtr": ENDS.quarter}
    | {"indfmt": "INDL", "curcdq": "USD", "saleq": SALES / 1e6, "cogsq": SALES / 2e6, "niq": SALES / 1e7}
    | {"oancfy": pd.Series(SALES / 5e6).groupby(ENDS.year).cumsum(), "atq": SALES * 8e-6, "ceqq": SALES * 3e-6}
    | {"cshoq": SHARES / 1e6}
)
# A receipt for two shares of a company that reports in a currency worth half a dollar.
SF1 = pd.DataFrame(
    {"ticker": "AAA", "dimension": "ARQ", "calendardate": ENDS, "datekey": PLAIN["known"], "reportperiod": ENDS}
    | {"revenue": SALES * 2, "netinc": SALES / 5, "ncfo": SALES / 2.5, "gp": SALES, "assets": SALES * 16}
    | {"equity": SALES * 6, "sharesbas": 4e7, "sharefactor": 0.5, "fxusd": 2}
)


def values(tmp_path, table, *days, securities=None, identities=None):
    table.to_csv(path := tmp_path / "fundamentals.csv", index=False)
    naming = Naming(pd.Index(["AAA", "AAB"]), identities or Identities(), securities)
    rows = read_figures(path, Data(), naming, SPLIT).rows
    return point_in_time.from_figures(rows, SPLIT, np.array(days, "datetime64[D]"))


@pytest.mark.parametrize(
    "table",
    [
        PLAIN,
        PLAIN.assign(months="Q").rename(columns={"ticker": "id", "period_end": "Period", "known": "Date Known"}),
        PLAIN.assign(period_start=ENDS.to_period("Q").start_time),
        PLAIN.assign(shares=2e7),
        PLAIN.assign(unread="text")[::-1],
        pd.concat([COMPUSTAT, COMPUSTAT.assign(indfmt="FS", saleq=1), COMPUSTAT.assign(tic=None)]),
        pd.concat(
            [
                SF1.assign(dimension="MRQ", datekey=ENDS, revenue=1),
                SF1[5:].assign(dimension="ART", revenue=382e6, netinc=None, ncfo=None, gp=None, assets=1),
                SF1,
            ]
        ),
    ],
)
def test_each_layout_gives_what_was_known(tmp_path, table):
    on_the_day, after = values(tmp_path, table, "2021-08-04", "2021-08-05").to_dict("records")
    assert (on_the_day["revenue_ttm"], on_the_day["shares"]) == pytest.approx((145e6, 2e7))
    expected = {"revenue_ttm": 191e6, "net_income_ttm": 19.1e6, "operating_cash_flow_ttm": 38.2e6, "equity": 198e6}
    expected |= {"gross_profit_ttm": 95.5e6, "total_assets": 528e6, "total_assets_year_ago": 160e6}
    expected |= {"revenue_change": 46e6, "shares": 2e7, "shares_year_ago": 2e7}
    assert {name: after[name] for name in expected} == pytest.approx(expected)


def test_a_restatement_counts_from_its_own_day(tmp_path):
    restated = PLAIN.iloc[[4]].assign(known=pd.Timestamp("2021-09-10"), revenue=45e6)
    found = values(tmp_path, pd.concat([PLAIN, restated]), "2021-08-31", "2021-09-30")
    assert list(found["revenue_ttm"]) == [191e6, 181e6]


def test_a_missing_quarter_is_not_taken_for_a_half_year(tmp_path):
    assert values(tmp_path, PLAIN.drop(2), "2021-08-31")["revenue_ttm"].isna().all()


def test_twelve_month_columns_and_yearly_rows(tmp_path):
    trailing = PLAIN.rename(columns={"revenue": "Revenue TTM"})
    assert values(tmp_path, trailing, "2021-08-31")["revenue_ttm"].item() == 66e6
    assert values(tmp_path, PLAIN.iloc[[1, 5]], "2021-08-31")["revenue_ttm"].item() == 66e6


@pytest.mark.parametrize("count", [5e6, 2e7])
def test_a_split_between_the_period_and_its_report_counts_once(tmp_path, count):
    late = PLAIN.iloc[:5].copy()
    late.loc[4, ["known", "shares"]] = pd.Timestamp("2021-06-10"), count
    assert values(tmp_path, late, "2021-06-30")["shares"].item() == 2e7


def test_companies_by_cik_or_permanent_id(tmp_path):
    unnamed, securities = PLAIN.drop(columns="ticker"), pd.DataFrame({"ticker": ["AAA", "AAB"], "cik": 320193.0})
    by_cik = values(tmp_path, unnamed.assign(cik="0000320193"), "2021-08-31", securities=securities)
    assert list(by_cik["ticker"]) == ["AAA", "AAB"]
    by_id = values(tmp_path, PLAIN.assign(lpermno=14593), "2021-08-31", identities=Identities({"14593": "AAB"}))
    assert list(by_id["ticker"]) == ["AAB"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (PLAIN.drop(columns="known"), "no column 'known'"),
        (PLAIN.assign(known=ENDS), "would leak"),
        (PLAIN.assign(ticker="ZZZ"), "such as ZZZ"),
        (PLAIN.assign(currency="EUR"), "not in USD"),
        (PLAIN.assign(months=5), "no period's length"),
        (PLAIN.iloc[:1], "how long its periods are"),
        (pd.concat([PLAIN, PLAIN.assign(revenue=1)]), "conflicting rows for AAA revenue"),
        (SF1.assign(dimension="MRQ"), "ARQ or ARY or ART"),
        (SF1.drop(columns="dimension"), "no column 'dimension'"),
        (COMPUSTAT.drop(columns="fqtr"), "no fqtr"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, table, message):
    with pytest.raises(GbmError, match=message):
        values(tmp_path, table, "2021-08-31")


def test_a_feature_table_of_the_same_name_is_only_named(source_copy):
    PLAIN[["ticker", "known", "revenue"]].rename(columns={"known": "date"}).to_csv(source_copy / "fundamentals.csv")
    profile = SourceFolder(source_copy, Data()).profile()
    assert profile.has_sec_filings
    assert "no column period_end" in profile.notes[-1]


def exported(source):
    """A source's filings as the plain table: each filing's statements, and the share count that was trusted."""
    folder, parts = SourceFolder(source, Data()), []
    ciks = folder.securities.dropna(subset="cik").astype({"cik": int}).groupby("ticker")["cik"].agg(list).to_dict()
    for ticker, company in companies(statements(folder.facts().to_pandas(date_as_object=False)), ciks):
        own = folder.splits[folder.splits["ticker"] == ticker]
        events = list(zip(own["date"].to_numpy("datetime64[D]").astype(int).tolist(), own["ratio"], strict=True))
        splits = [event for event in events if is_share_split(event[1])]
        breaks = [day for day, ratio in events if hides_a_reverse_split(ratio)]
        counts = [
            (filed, count.end, count.end, count.amount * point_in_time._split_factor(splits, filed))
            for filed, state in point_in_time._replay(company, splits, breaks)
            if (count := state.get("shares")) and count.filings[0].endswith(str(np.datetime64(filed, "D")))
        ]
        keys = ["filed", "start", "end"]
        rows = pd.concat([pd.DataFrame(company), pd.DataFrame(counts, columns=[*keys, "shares"]).astype(float)])
        parts.append(rows.groupby(keys)[[*FLOWS, *BALANCES, "shares"]].last().reset_index().assign(ticker=ticker))
    table = pd.concat(parts).rename(columns={"filed": "known", "start": "period_start", "end": "period_end"})
    return table.assign(**{day: pd.to_datetime(table[day], unit="D") for day in table.columns[:3]})


def with_table(source, folder):
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("companyfacts*"), copy_function=shutil.copyfile)
    folder.chmod(0o755)
    (table := exported(source)).to_csv(folder / "fundamentals.csv", index=False)
    return table


@pytest.mark.slow
def test_a_table_passes_the_audit_follows_edits_and_refuses_millions(small, small_source, tmp_path):
    table = with_table(small_source, source := tmp_path / "source")
    settings = settings_for(source, tmp_path / "data", models=["ridge"])
    results = build_quickly(settings)[0]
    pd.testing.assert_frame_equal(results.table("factor_panel"), small.table("factor_panel"))
    assert truncation(results, asset_graph(), 1).status == "pass"

    table.assign(equity=table["equity"] * 2).to_csv(source / "fundamentals.csv", index=False)
    doubled = build_quickly(settings, "factor_panel")[0].table("factor_panel")
    np.testing.assert_allclose(doubled["equity"], 2 * small.table("factor_panel")["equity"])
    for column, what in (("shares", "share counts"), ("total_assets", "amounts")):
        table.assign(**{column: table[column] / 1e3}).to_csv(source / "fundamentals.csv", index=False)
        with pytest.raises(GbmError, match=f"the {what} .* thousands or millions"):
            build_quickly(settings)


@pytest.mark.slow
@needs_shared
def test_real_filings_as_a_table_give_the_same_factors(tmp_path):
    """Every fourth company."""
    (source := tmp_path / "filed").mkdir()
    securities, prices = pd.read_csv(SHARED / "sp500/securities.csv")[::4], SHARED / "sp500/prices.parquet"
    securities.to_csv(source / "securities.csv", index=False)
    pd.read_parquet(prices, filters=[("ticker", "in", list(securities["ticker"]))]).to_parquet(source / prices.name)
    for name in ("splits.csv", "companyfacts.zip"):
        shutil.copyfile(SHARED / "sp500" / name, source / name)
    with_table(source, tmp_path / "plain")
    filed, plain = (
        build_quickly(settings_for(folder, tmp_path / "data"), "factor_panel")[0].table("factor_panel")
        for folder in (source, tmp_path / "plain")
    )
    assert filed["earnings_yield"].count() > 8_000
    pd.testing.assert_frame_equal(filed, plain, rtol=1e-9)
