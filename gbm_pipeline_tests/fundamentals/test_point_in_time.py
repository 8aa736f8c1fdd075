import numpy as np
import pytest

from gbm_pipeline_tests.fundamentals.made_up import AVERAGE, COVER, OCF, RFC, filing, known

ANNUAL = filing(
    "2021-02-26",
    "10-K",
    {
        "2020": {"Revenues": 400, "NetIncomeLoss": 40, OCF: 50},
        "2020Q4": {"Revenues": 120},
        "2020-12-31": {"Assets": 900},
    },
)


def test_a_filing_counts_from_the_day_after():
    assert known([ANNUAL], "2021-02-26").isna().all()
    assert known([ANNUAL], "2021-03-01")["revenue_ttm"] == 400


def test_values_expire():
    assert known([ANNUAL], "2022-03-31")["total_assets"] == 900
    assert known([ANNUAL], "2022-04-29").isna().all()


def test_year_to_date_flows_roll_the_year_forward_across_a_tag_switch():
    half = filing("2021-08-01", "10-Q", {"2021Q1-2021Q2": {RFC: 230, OCF: 31}, "2020Q1-2020Q2": {RFC: 190, OCF: 20}})
    assert known([ANNUAL, half], "2021-08-31")[["revenue_ttm", "operating_cash_flow_ttm"]].tolist() == [440, 61]


def test_without_last_years_part_the_old_year_stands():
    assert known([ANNUAL, filing("2021-05-01", "10-Q", {"2021Q1": {RFC: 99}})], "2021-05-28")["revenue_ttm"] == 400


def test_a_53_week_year_and_a_16_week_quarter():
    annual = filing("2023-10-11", "10-K", {"2022-08-29/2023-09-03": {RFC: 242}, "2023-05-08/2023-09-03": {RFC: 79}})
    first = filing("2023-12-20", "10-Q", {"2023-09-04/2023-11-26": {RFC: 58}, "2022-08-29/2022-11-20": {RFC: 54}})
    assert known([annual, first], "2023-10-31")["revenue_ttm"] == 242
    assert known([annual, first], "2023-12-29")["revenue_ttm"] == 246


def test_a_change_of_fiscal_year():
    earlier = filing("2020-11-01", "10-Q", {"2020Q3": {"Revenues": 105}})
    stub = filing("2021-08-20", "10-KT", {"2021Q1-2021Q2": {"Revenues": 250}})
    assert known([earlier, ANNUAL, stub], "2021-08-31")["revenue_ttm"] == 105 + 120 + 250


def test_an_amendment_replaces_single_facts_from_its_own_date():
    filings = [ANNUAL, filing("2021-04-15", "10-K/A", {"2020": {"NetIncomeLoss": 33}})]
    assert known(filings, "2021-03-31")["net_income_ttm"] == 40
    assert known(filings, "2021-04-30")[["net_income_ttm", "revenue_ttm"]].tolist() == [33, 400]


@pytest.mark.parametrize(
    "later",
    [
        filing("2021-03-10", "10-K/A", {"2019": {"Revenues": 1}, "2019-12-31": {"Assets": 700}}),
        filing("2021-03-10", "8-K", {"2020": {"Revenues": 1}}),
        filing("2021-03-10", "10-K/A", {"2021-12-31": {"Assets": 700}}),
    ],
    ids=["an older period", "another form", "a period that ends after its filing"],
)
def test_what_does_not_displace_the_newest_values(later):
    assert known([ANNUAL, later], "2021-03-31")[["revenue_ttm", "total_assets"]].tolist() == [400, 900]


def test_two_filings_on_one_day_resolve_the_same_in_any_order():
    pair = [filing("2021-03-10", "10-K/A", {"2020": {"Revenues": 400 + n}}, accession=f"a{n}") for n in (1, 2)]
    assert known(pair, "2021-03-31")["revenue_ttm"] == known(pair[::-1], "2021-03-31")["revenue_ttm"] == 402


def test_a_predecessor_that_files_on_as_a_subsidiary_is_ignored():
    parent = filing("2021-05-01", "10-Q", {"2021-03-31": {"Assets": 2000}}, cik=2)
    subsidiary = filing("2021-05-05", "10-Q", {"2021-03-31": {"Assets": 950}})
    values = known([ANNUAL, parent, subsidiary], "2021-05-28", ciks=(1, 2))
    assert values[["total_assets", "revenue_ttm"]].tolist() == [2000, 400]


def counts(quarter, cover=None, average=None, implied=None):
    filed, day, end = {1: ("2021-05-05", "2021-04-30", "2021-03-31"), 2: ("2021-08-05", "2021-07-20", "2021-06-30")}[
        quarter
    ]
    flows = {"NetIncomeLoss": 100} | ({AVERAGE: average} if average else {})
    flows |= {"EarningsPerShareBasic": 100 / implied} if implied else {}
    periods = {f"2021Q{quarter}": flows, end: {"Assets": 900}} | ({} if cover is None else {day: {COVER: cover}})
    return filing(filed, "10-Q", periods)


SECOND_QUARTER = {
    "the cover comes first": ({"cover": 91, "average": 89}, 91),
    "a cover of one share class": ({"cover": 66, "average": 89}, 89),
    "a buyback that the average shows too": ({"cover": 66, "average": 78}, 66),
    "no cover": ({"average": 89}, 89),
    "a cover 1,000 times too large": ({"cover": 91_000, "average": 89}, 89),
    "a cover in thousands, alone": ({"cover": 0.091}, 91),
    "a cover of zero": ({"cover": 0, "average": 89}, 89),
    "both off alike": ({"cover": 91_000, "average": 89_000, "implied": 89}, 91),
    "a merger doubles the count": ({"cover": 200, "average": 89, "implied": 89}, 200),
    "earnings per share carry the count on": ({"implied": 88}, 88),
    "but not another class's": ({"implied": 40}, 90),
}


@pytest.mark.parametrize(("witnesses", "expected"), SECOND_QUARTER.values(), ids=SECOND_QUARTER)
def test_share_counts(witnesses, expected):
    assert known([counts(1, 90), counts(2, **witnesses)], "2021-08-31")["shares"] == pytest.approx(expected)


def test_an_old_count_is_not_carried_forward():
    old = filing("2011-05-05", "10-Q", {"2011-04-30": {COVER: 0.94}})
    assert np.isnan(known([old, counts(2, implied=1.4)], "2021-08-31")["shares"])


def test_a_cover_copied_from_last_year_gives_way():
    balances = {"2020-12-31": {"CommonStockSharesOutstanding": 46}, "2021-06-30": {"CommonStockSharesOutstanding": 67}}
    filings = [counts(1, 67), filing("2021-08-05", "10-Q", balances)]
    assert known([*filings, counts(2, 46.1)], "2021-08-31")["shares"] == 67
    assert known([*filings, counts(2, 50)], "2021-08-31")["shares"] == 50


@pytest.mark.parametrize(
    ("day", "ratio", "expected"),
    [
        ("2021-08-20", 10, 900),
        ("2021-08-20", 0.2, 18),
        ("2021-07-25", 7, 90),
        ("2021-09-01", 10, 90),
        ("2021-08-20", 2.376, 90),
        ("2021-08-20", 1.3348, 90),
        ("2021-08-20", 0.4725, np.nan),
        ("2021-09-01", 0.4725, 90),
        ("2021-07-25", 0.4725, 90),
    ],
    ids=[
        "after the filing",
        "reverse",
        "between the count and its filing",
        "in the future",
        "a spin-off",
        "a spin-off near 4:3",
        "a spin-off with a reverse split",
        "that, in the future",
        "that, before the filing",
    ],
)
def test_splits(day, ratio, expected):
    assert known([counts(2, 90)], "2021-08-31", [(day, ratio)])["shares"] == pytest.approx(expected, nan_ok=True)
