import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.forecasts.lags import Quarters
from gbm_pipeline.forecasts.quarters import company_names, quarterly_panel
from gbm_pipeline_tests.fundamentals.made_up import CAPEX, OCF, filing

FILED = {1: "{}-05-01", 2: "{}-08-01", 3: "{}-11-01"}


def report(year, quarter, kept=1.0, extra=None):
    """Revenue is 100 a quarter and 130 in the fourth, and cash flow half of it. `kept` recasts for a disposal."""
    periods = {}
    for shown in (year - 1, year):
        so_far = (100 * quarter + 30 * (quarter == 4)) * kept
        periods[f"{shown}Q{quarter}"] = {"Revenues": 100 * kept} if quarter < 4 else {}
        periods[f"{shown}Q1-{shown}Q{quarter}"] = {"Revenues": so_far, OCF: so_far / 2, CAPEX: 10 * quarter}
    for period, values in (extra or {}).items():
        periods[period] = periods.get(period, {}) | values
    return filing(
        FILED[quarter].format(year) if quarter < 4 else f"{year + 1}-02-20", "10-Q" if quarter < 4 else "10-K", periods
    )


BEFORE = [report(2019, quarter) for quarter in (1, 2, 3, 4)] + [report(2020, 1), report(2020, 2)]


def panel_of(*filings):
    return quarterly_panel(pd.concat([*BEFORE, *filings]), {"T": [1]}).set_index("period_end").sort_index()


def fourth(*filings):
    return panel_of(*filings).loc["2020-12-31"]


def test_quarters_are_discrete_and_dated_by_their_own_filing():
    year = panel_of(report(2020, 3), report(2020, 4)).loc["2020"]
    assert (year["revenue"] / 1e6).tolist() == [100, 100, 100, 130]
    assert (year["free_cash_flow"] / 1e6).tolist() == [40, 40, 40, 55]
    assert year["filed"].astype(str).tolist() == ["2020-05-01", "2020-08-01", "2020-11-01", "2021-02-20"]
    assert year["revenue_check"].iloc[-1] == "agrees"


def test_the_earliest_filing_wins():
    amended = filing("2020-09-01", "10-Q/A", {"2020Q2": {"Revenues": 77}})
    pd.testing.assert_frame_equal(panel_of(amended), panel_of())


def test_comparatives_are_history_and_not_origins():
    panel = panel_of()
    assert panel.loc["2018-03-31", ["filed", "is_newest"]].tolist() == [pd.Timestamp("2019-05-01"), False]
    assert panel.loc["2019":, "is_newest"].all()


def test_a_recast_year_less_recast_nine_months():
    quarter = fourth(report(2020, 3, 0.6), report(2020, 4, 0.6))
    assert quarter[["revenue", "revenue_year_ago"]].tolist() == pytest.approx([78e6, 78e6])
    assert quarter["revenue_check"] == "restated"
    assert quarter["revenue_gap"] == pytest.approx((100 + 100 + 60 + 78) / 258 - 1)


@pytest.mark.parametrize("kept", [0.6, 0.9])
def test_a_year_recast_after_the_nine_months_gives_no_fourth_quarter(kept):
    assert fourth(report(2020, 3), report(2020, 4, kept))[["revenue", "free_cash_flow"]].isna().all()


def test_a_reported_fourth_quarter_is_taken_unless_it_repeats_the_year():
    assert fourth(report(2020, 3), report(2020, 4, 0.6, {"2020Q4": {"Revenues": 78}}))["revenue"] == 78e6
    assert fourth(report(2020, 3), report(2020, 4, 1, {"2020Q4": {"Revenues": 430}}))["revenue"] == 130e6


def test_a_misread_quarter_is_told_from_a_restatement():
    quarter = fourth(report(2020, 3, 1, {"2020Q3": {"Revenues": 10}}), report(2020, 4))
    assert quarter["revenue_check"] == "unexplained"


@pytest.mark.parametrize(
    ("tags", "expected", "derived"),
    [
        ({"OperatingIncomeLoss": 21, "CostsAndExpenses": 70}, 21, False),
        ({"GrossProfit": 50, "OperatingExpenses": 28, "CostsAndExpenses": 70}, 22, True),
        ({"CostsAndExpenses": 70}, 30, True),
        ({"CostOfRevenue": 50, "SellingGeneralAndAdministrativeExpense": 20}, np.nan, False),
    ],
)
def test_operating_income_comes_from_totals_only(tags, expected, derived):
    quarter = panel_of(report(2020, 3, 1, {"2020Q3": tags})).loc["2020-09-30"]
    assert quarter["operating_income"] / 1e6 == pytest.approx(expected, nan_ok=True)
    assert quarter["operating_income_derived"] == derived


def test_lags_go_by_fiscal_quarter_and_hold_only_what_was_filed():
    ends = ["2022-08-28", "2022-11-20", "2023-02-12", "2023-09-03", "2023-05-07"]
    panel = pd.DataFrame({"ticker": "T", "period_end": pd.to_datetime(ends), "x": [1.0, 2, 3, 5, 4]})
    panel["filed"] = pd.to_datetime(["2022-10-05", "2022-12-29", "2023-03-09", "2023-10-11", "2024-06-01"])
    quarters = Quarters(panel)
    np.testing.assert_array_equal(quarters.lags("x")[3, :6], [5, np.nan, 3, 2, 1, np.nan])
    np.testing.assert_array_equal(quarters.following("x"), [2, 3, 4, np.nan, 5])


def test_share_classes_are_one_company():
    listings = pd.DataFrame({"month": [2, 1, 2, 2], "ticker": ["A", "B", "B", "C"], "ciks": ["7", "7", "7", None]})
    assert company_names(listings)["company"].tolist() == ["B"] * 3
