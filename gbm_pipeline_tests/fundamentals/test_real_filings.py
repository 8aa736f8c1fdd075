"""Values read from the companies' own filings, in millions."""

import gzip

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.forecasts.quarters import quarterly_panel
from gbm_pipeline.fundamentals.point_in_time import point_in_time
from gbm_pipeline.fundamentals.statements import statements
from gbm_pipeline.sources.vendors.companyfacts import read_companyfacts
from gbm_pipeline_tests.support import SHARED, needs_shared

pytestmark = [pytest.mark.slow, needs_shared]
SPLITS = pd.DataFrame(
    {"ticker": ["NVDA", "NFLX"], "date": pd.to_datetime(["2024-06-10", "2015-07-15"]), "ratio": [10.0, 7.0]}
)
UNLISTED = {"IBKR": 1381197, "BRK-B": 1067983, "KHC": 1637459, "SYF": 1601712, "META": 1326801}
CASES = [
    ("AAPL", "2023-11-30", "revenue_ttm", 383_285),
    ("AAPL", "2023-10-31", "revenue_ttm", 383_933),
    ("AAPL", "2017-11-30", "revenue_ttm", 229_234),
    ("AAPL", "2018-11-30", "revenue_ttm", 265_595),
    ("AAPL", "2019-11-29", "revenue_ttm", 260_174),
    ("AAPL", "2009-12-31", "net_income_ttm", 5_704),
    ("AAPL", "2010-01-29", "net_income_ttm", 8_235 + 3_378 - 2_255),
    ("AAPL", "2024-05-31", "operating_cash_flow_ttm", 110_563),
    ("AAPL", "2014-10-31", "operating_cash_flow_ttm", 59_713),
    ("PG", "2015-09-30", "revenue_ttm", 76_279),
    ("KHC", "2019-06-10", "total_assets", 103_461),
    ("KHC", "2019-06-28", "net_income_ttm", -10_192),
    ("PG", "2014-08-29", "revenue_ttm", 83_062),
    ("GIS", "2024-06-28", "revenue_ttm", 19_857.2),
    ("AVB", "2025-02-28", "revenue_ttm", 2_913.757),
    ("MA", "2022-02-28", "revenue_ttm", 18_884),
    ("NVDA", "2024-02-29", "revenue_ttm", 60_922),
    ("COST", "2023-10-31", "revenue_ttm", 242_290),
    ("AMZN", "2023-08-31", "net_income_ttm", 13_072),
    ("IBKR", "2024-02-29", "net_income_ttm", 600),
    ("MCD", "2024-02-29", "equity", -4_706.7),
    ("WMT", "2024-03-28", "gross_profit_ttm", 157_983),
    ("GOOGL", "2025-02-28", "shares", 12_211),
    ("META", "2025-02-28", "shares", 2_534),
    ("BRK-B", "2024-12-31", "shares", np.nan),
    ("PKG", "2024-05-31", "shares", (89, 90)),
    ("NVDA", "2024-06-28", "shares", 24_600),
    ("NFLX", "2015-07-31", "shares", 426.004831),
    ("SYF", "2024-02-29", "revenue_ttm", 16_999 + 289),
    ("CHD", "2023-04-28", "revenue_ttm", 5_375.6 + 1_429.8 - 1_297.2),
    ("EMR", "2023-05-31", "revenue_ttm", 19_629 + 7_129 - 6_447),
    ("NWS", "2018-11-30", "revenue_ttm", 9_024 + 2_524 - 2_058),
    ("EQT", "2023-04-28", "revenue_ttm", (10_737, 10_739)),
    ("CNC", "2023-02-28", "gross_profit_ttm", (16_000, 27_000)),
    ("CCL", "2015-01-30", "revenue_ttm", 15_884),
    ("VLO", "2015-02-27", "revenue_ttm", 130_844),
    ("ICE", "2013-11-29", "total_assets", np.nan),
    ("LIN", "2018-11-30", "total_assets", np.nan),
    ("MLM", "2015-02-27", "shares", (67, 68)),
    ("VZ", "2013-02-28", "equity", 85_533 - 52_376),
    ("OXY", "2019-02-28", "equity", 21_330),
    ("MCHP", "2017-05-31", "equity", 3_270.711),
    ("MGM", "2012-03-01", "net_income_ttm", (3_114, 3_115)),
    ("TROW", "2017-02-28", "revenue_ttm", 4_222.9),
    ("CCI", "2016-11-30", "gross_profit_ttm", np.nan),
    ("CNP", "2021-03-31", "gross_profit_ttm", np.nan),
    ("CCL", "2016-07-29", "shares", 751),
    ("JBHT", "2021-02-26", "shares", (105, 106)),
    ("META", "2013-02-28", "shares", 2_420),
    ("FIS", "2010-12-31", "shares", (300, 302)),
    ("SPG", "2019-06-28", "shares", (305, 312)),
]


@pytest.fixture(scope="module")
def ciks():
    listed = pd.read_csv(SHARED / "sp500" / "securities.csv", keep_default_na=False)
    return {ticker: [int(cik)] for ticker, cik in (UNLISTED | dict(listed[["ticker", "cik"]].to_numpy())).items()}


@pytest.fixture(scope="module")
def facts(ciks):
    wanted = {cik for (cik,) in ciks.values()}
    return read_companyfacts(SHARED / "sp500" / "companyfacts.zip", wanted).to_pandas(date_as_object=False)


@pytest.mark.parametrize(("ticker", "day", "field", "expected"), CASES)
def test_known_values(facts, ciks, ticker, day, field, expected):
    own = facts[facts["cik"] == ciks[ticker][0]]
    assert len(own)
    found = point_in_time(own, {ticker: ciks[ticker]}, SPLITS, np.array([day], "datetime64[D]"))[field]
    value = found.iloc[0] / 1e6 if len(found) else np.nan
    if isinstance(expected, tuple):
        assert expected[0] <= value <= expected[1]
    else:
        assert value == pytest.approx(expected, rel=1e-5, nan_ok=True)


def test_derived_operating_income_matches_where_it_is_tagged_too(facts):
    both = statements(facts).dropna(subset=["tagged_operating_income", "derived_operating_income"])
    assert len(both) > 10_000
    assert np.isclose(both["derived_operating_income"], both["tagged_operating_income"], rtol=0.01).mean() > 0.9


def test_fourth_quarters_after_recasts(facts, ciks):
    chosen = {ticker: ciks[ticker] for ticker in ("EBAY", "JNJ", "PG", "ORCL", "HPE", "VST", "XEL")}
    panel = quarterly_panel(facts, chosen).set_index(["ticker", "period_end"])
    assert panel.loc[("EBAY", "2015-12-31"), "revenue"] == 2_322e6
    assert panel.loc[("JNJ", "2023-12-31"), "revenue"] == 21_395e6
    assert panel.loc[("ORCL", "2021-05-31"), "revenue"] == pytest.approx(11_227e6, rel=1e-3)
    assert np.isnan(panel.loc[("HPE", "2017-10-31"), "revenue"])
    assert panel.loc[("VST", "2021-03-31"), "revenue"] == 3_207e6
    assert panel.loc[("XEL", "2012-12-31"), "capital_expenditure"] == pytest.approx(764e6, rel=2e-3)
    assert not (panel["capital_expenditure"] < 0).any()
    gap, verdict = panel.loc[("PG", "2015-06-30"), ["operating_income_gap", "operating_income_check"]]
    assert (gap, verdict) == (pytest.approx(-0.07, abs=0.005), "restated")


def test_a_real_banks_figures(tmp_path):
    packed = SHARED / "formats" / "sec" / "bank_trimmed_CIK0000019617.json.gz"
    (tmp_path / "CIK0000019617.json").write_bytes(gzip.decompress(packed.read_bytes()))
    facts = read_companyfacts(tmp_path, {19617}).to_pandas(date_as_object=False)
    # Without its totals, revenue must come out the same from net interest and other income.
    for own in (facts, facts[~facts["tag"].isin(["Revenues", "RevenuesNetOfInterestExpense"])]):
        found = point_in_time(own, {"JPM": [19617]}, SPLITS, np.array(["2026-02-27", "2026-05-29"], "datetime64[D]"))
        assert list(found["revenue_ttm"] / 1e6) == [182_447, 182_447 + 49_836 - 45_310]
        assert list(found["net_income_ttm"] / 1e6) == [57_048, 57_048 + 16_494 - 14_643]
        assert list(found["equity"] / 1e6) == [362_438, 364_038]
        assert found["gross_profit_ttm"].isna().all() and found["shares"].between(2.6e9, 2.8e9).all()
