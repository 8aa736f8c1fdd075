import numpy as np
import pytest

from gbm_pipeline_tests.fundamentals.made_up import COVER, OCF, RFC, filing, known

INCOME, COSTS, COGS = "OperatingIncomeLoss", "CostsAndExpenses", "CostOfGoodsAndServicesSold"
CLAIMS = "PolicyholderBenefitsAndClaimsIncurredNet"
RESEARCH, OVERHEADS = "ResearchAndDevelopmentExpense", "SellingGeneralAndAdministrativeExpense"
PARENT, WHOLE = "StockholdersEquity", "StockholdersEquityIncludingPortionAttributableToNoncontrollingInterest"
COMMON, MINORITY = (
    "NetIncomeLossAvailableToCommonStockholdersBasic",
    "NetIncomeLossAttributableToNoncontrollingInterest",
)


def year(field, tags):
    return known([filing("2021-02-20", "10-K", {"2020": {"NetIncomeLoss": 1, **tags}})], "2021-02-26")[field]


REVENUE = {
    "Revenues holds only a part": ({"Revenues": 20, RFC: 200}, 200),
    "Revenues is zero": ({"Revenues": 0, "SalesRevenueNet": 200}, 200),
    "Revenues is negative": ({"Revenues": -1, "SalesRevenueNet": 200}, 200),
    "a landlord's contracts are a sliver": ({"Revenues": 200, RFC: 1}, 200),
    "the larger tag is gross of rebates": ({"Revenues": 190, RFC: 300}, 190),
    "excise is left out": ({RFC: 30, "RevenueFromContractWithCustomerIncludingAssessedTax": 80}, 30),
    "the costs confirm the larger tag": ({"Revenues": 130, RFC: 200, INCOME: 70, COSTS: 130}, 200),
    "the costs confirm a total net of hedges": ({"Revenues": 30, RFC: 70, INCOME: -14, COSTS: 44}, 30),
    "goods and services are parts": ({"SalesRevenueGoodsNet": 57, "SalesRevenueServicesNet": 33}, 90),
    "a bank has interest and fees": ({"InterestIncomeExpenseNet": 170, "NoninterestIncome": 30, RFC: 12}, 200),
    "net interest alone makes no bank": ({"InterestIncomeExpenseNet": -5, RFC: 90}, 90),
    "an insurer's contracts are only its fees": ({"PremiumsEarnedNet": 200, RFC: 4}, 200),
    "an insurer's total is net of investment losses": ({"Revenues": 80, "PremiumsEarnedNet": 180}, 80),
    "no tag, but both totals": ({INCOME: 20, COSTS: 80}, 100),
    "no tag, and costs that include interest": ({INCOME: 20, COSTS: 88, "OperatingExpenses": 80}, 100),
    "no tag and no total of costs": ({INCOME: 20, "OperatingExpenses": 30}, np.nan),
    "a zero that the costs contradict": ({RFC: 0, INCOME: 20, COSTS: 80}, 100),
    "a true zero": ({RFC: 0, INCOME: -80, COSTS: 80}, 0),
    "an industry's tag dwarfed by income": ({"OilAndGasRevenue": 0.1}, np.nan),
}
GROSS_PROFIT = {
    "tagged": ({"Revenues": 100, "GrossProfit": 41, COGS: 60}, 41),
    "revenue less its cost": ({"Revenues": 100, COGS: 60}, 40),
    "one cost tag is a line of the other": ({"Revenues": 100, COGS: 20, "CostOfRevenue": 60}, 40),
    "goods and services": ({"Revenues": 100, "CostOfGoodsSold": 40, "CostOfServices": 20}, 40),
    "a health insurer's claims are a cost": ({"Revenues": 100, COGS: 5, CLAIMS: 80, INCOME: 4}, 15),
    "claims already in the cost": ({"Revenues": 100, "CostOfRevenue": 85, CLAIMS: 80}, 15),
    "the cost of a side line": ({"Revenues": 100, COGS: 2, INCOME: 10}, np.nan),
    "a side line, with no operating income": ({"Revenues": 100, COGS: 9}, np.nan),
    "a drug maker's small cost": ({"Revenues": 100, COGS: 4, RESEARCH: 50, OVERHEADS: 25, INCOME: 20}, 96),
    "a bank has none": ({"InterestIncomeExpenseNet": 170, "NoninterestIncome": 30}, np.nan),
    "nor has a plain insurer": ({"Revenues": 100, CLAIMS: 70}, np.nan),
}


@pytest.mark.parametrize(("tags", "expected"), REVENUE.values(), ids=REVENUE)
def test_revenue(tags, expected):
    assert year("revenue_ttm", tags) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(("tags", "expected"), GROSS_PROFIT.values(), ids=GROSS_PROFIT)
def test_gross_profit(tags, expected):
    assert year("gross_profit_ttm", tags) == pytest.approx(expected, nan_ok=True)


def test_fallback_tags_and_negative_equity():
    flows = {"ProfitLoss": 28, "NetIncomeLossAvailableToCommonStockholdersBasic": 6, OCF + "ContinuingOperations": 9}
    balances = {"Assets": 500, "StockholdersEquityIncludingPortionAttributableToNoncontrollingInterest": -40}
    values = known([filing("2021-02-20", "10-K", {"2020": flows, "2020-12-31": balances})], "2021-02-26")
    assert values[["net_income_ttm", "operating_cash_flow_ttm", "equity"]].tolist() == [6, 9, -40]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [({WHOLE: 85, "MinorityInterest": 52}, 33), ({WHOLE: 85, PARENT: 12}, 12), ({WHOLE: 85, PARENT: -1}, 85)],
    ids=["less minority holders", "a large minority", "one line tagged as the parent's"],
)
def test_equity(tags, expected):
    assert known([filing("2021-02-20", "10-K", {"2020-12-31": tags})], "2021-02-26")["equity"] == expected


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"ProfitLoss": 80, MINORITY: 50}, 30),
        ({"NetIncomeLoss": -78, "ProfitLoss": 80, MINORITY: 2, COMMON: 70}, 78),
        ({"NetIncomeLoss": 30, "ProfitLoss": 80, COMMON: 29}, 30),
    ],
    ids=["less minority holders", "a flipped sign", "an untagged minority"],
)
def test_net_income(tags, expected):
    assert known([filing("2021-02-20", "10-K", {"2020": tags})], "2021-02-26")["net_income_ttm"] == expected


def test_a_total_that_losses_take_below_sales_stands():
    periods = {"2019": {"Revenues": 110, RFC: 100}, "2020": {"Revenues": 40, RFC: 100}}
    assert known([filing("2021-02-20", "10-K", periods)], "2021-02-26")["revenue_ttm"] == 40


@pytest.mark.parametrize(("tagged_before", "expected"), [(100, 120), (300, np.nan)])
def test_operating_expenses_give_revenue_only_where_they_did_before(tagged_before, expected):
    costs = {"NetIncomeLoss": 9, INCOME: 40}
    before = filing("2020-02-20", "10-K", {"2019": {**costs, "OperatingExpenses": 60, RFC: tagged_before}})
    now = filing("2021-02-20", "10-K", {"2020": {**costs, "OperatingExpenses": 80}})
    assert known([before, now], "2021-02-26")["revenue_ttm"] == pytest.approx(expected, nan_ok=True)


def test_a_note_in_a_10q_does_not_restate_the_year():
    annual = filing("2021-02-20", "10-K", {"2020": {RFC: 400}})
    quarter = filing("2021-04-27", "10-Q", {"2021Q1": {RFC: 110}, "2020Q1": {RFC: 100}, "2020": {RFC: 13}})
    assert known([annual, quarter], "2021-04-30")["revenue_ttm"] == 410


@pytest.mark.parametrize(("assets", "equity"), [(0.000111, 0.000111), (1.3, 0), (9, -11)])
def test_a_shell_does_not_displace_the_company_it_will_own(assets, equity):
    old = filing("2020-08-01", "10-Q", {"2020-06-30": {"Assets": 5000, "StockholdersEquity": 2000}})
    shell = filing("2020-11-01", "10-Q", {"2020-09-30": {"Assets": assets, "StockholdersEquity": equity}}, cik=2)
    assert known([old, shell], "2020-11-30", ciks=(1, 2))["total_assets"] == 5000
    assert known([shell], "2020-11-30", ciks=(2,)).isna().all()


def test_a_small_company_without_sales_is_no_shell():
    biotech = filing("2020-11-01", "10-Q", {"2020-09-30": {"Assets": 9, "StockholdersEquity": 7, COVER: 3}})
    assert known([biotech], "2020-11-30")[["total_assets", "shares"]].tolist() == [9, 3]


def test_a_filing_that_gives_millions_as_dollars_is_set_aside():
    annual = filing("2021-02-20", "10-K", {"2020": {RFC: 400, "NetIncomeLoss": 40}})
    periods = {"2020": {"NetIncomeLoss": 40e-6}, "2021Q1": {RFC: 110e-6}, "2021-03-31": {"Assets": 900e-6}}
    assert known([annual, filing("2021-04-27", "10-Q", periods)], "2021-04-30")["net_income_ttm"] == 40
