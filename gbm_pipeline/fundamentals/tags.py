"""The XBRL tags behind each field, best first, and the fields that come out."""

TOTAL_REVENUE = ("Revenues", "RevenuesNetOfInterestExpense")
BANK_REVENUE_PARTS = ("InterestIncomeExpenseNet", "NoninterestIncome")
SALES = ("RevenueFromContractWithCustomerExcludingAssessedTax", "SalesRevenueNet")
SALES_PARTS = ("SalesRevenueGoodsNet", "SalesRevenueServicesNet")
SALES_WITH_TAX = "RevenueFromContractWithCustomerIncludingAssessedTax"
INDUSTRY_REVENUE = ("RealEstateRevenueNet", "RegulatedAndUnregulatedOperatingRevenue", "OilAndGasRevenue")
PREMIUMS = "PremiumsEarnedNet"
CLAIMS = ("PolicyholderBenefitsAndClaimsIncurredNet", "PolicyholderBenefitsAndClaimsIncurredHealthCare")
COST = ("CostOfRevenue", "CostOfGoodsAndServicesSold")
COST_PARTS = ("CostOfGoodsSold", "CostOfServices")
COST_BEFORE_DEPRECIATION = (
    "CostOfGoodsAndServiceExcludingDepreciationDepletionAndAmortization",
    "CostOfGoodsSoldExcludingDepreciationDepletionAndAmortization",
)
RESEARCH = ("ResearchAndDevelopmentExpense", "ResearchAndDevelopmentExpenseExcludingAcquiredInProcessCost")
OVERHEADS = "SellingGeneralAndAdministrativeExpense"
OVERHEAD_PARTS = ("GeneralAndAdministrativeExpense", "SellingAndMarketingExpense")
NET_INCOME = (
    "NetIncomeLoss",
    "NetIncomeLossAvailableToCommonStockholdersBasic",
    "ProfitLoss",
    "NetIncomeLossAttributableToNoncontrollingInterest",
)
OPERATING_CASH_FLOW = (
    "NetCashProvidedByUsedInOperatingActivities",
    "NetCashProvidedByUsedInOperatingActivitiesContinuingOperations",
)
CAPITAL_EXPENDITURE = (
    "PaymentsToAcquirePropertyPlantAndEquipment",
    "PaymentsToAcquireProductiveAssets",
    "PaymentsToAcquireOilAndGasPropertyAndEquipment",
    "PaymentsForCapitalImprovements",
)
EQUITY = (
    "StockholdersEquity",
    "StockholdersEquityIncludingPortionAttributableToNoncontrollingInterest",
    "MinorityInterest",
)
COVER_SHARES = "EntityCommonStockSharesOutstanding"
PUBLIC_FLOAT = "EntityPublicFloat"
COVER_TAGS = (COVER_SHARES, PUBLIC_FLOAT)
"""In the taxonomy `dei`; all others are in `us-gaap`."""
FLOAT_MONTHS = 24
"""How old a public float may be. A 10-K gives it as of the half year before."""
BALANCE_SHEET_SHARES = "CommonStockSharesOutstanding"
AVERAGE_SHARES = ("WeightedAverageNumberOfSharesOutstandingBasic", "WeightedAverageNumberOfDilutedSharesOutstanding")
EARNINGS_PER_SHARE = ("EarningsPerShareBasic", "EarningsPerShareBasicAndDiluted")

DOLLAR_TAGS = (
    *TOTAL_REVENUE,
    *BANK_REVENUE_PARTS,
    *SALES,
    *SALES_PARTS,
    SALES_WITH_TAX,
    *INDUSTRY_REVENUE,
    PREMIUMS,
    *CLAIMS,
    *COST,
    *COST_PARTS,
    *COST_BEFORE_DEPRECIATION,
    *RESEARCH,
    OVERHEADS,
    *OVERHEAD_PARTS,
    *NET_INCOME,
    *OPERATING_CASH_FLOW,
    *CAPITAL_EXPENDITURE,
    *EQUITY,
    PUBLIC_FLOAT,
    "Assets",
    "GrossProfit",
    "OperatingIncomeLoss",
    "OperatingExpenses",
    "CostsAndExpenses",
)
UNITS = {
    **dict.fromkeys(DOLLAR_TAGS, "USD"),
    **dict.fromkeys((COVER_SHARES, BALANCE_SHEET_SHARES, *AVERAGE_SHARES), "shares"),
    **dict.fromkeys(EARNINGS_PER_SHARE, "USD/shares"),
}
PERIODIC_FORMS = tuple(form + amended for form in ("10-K", "10-Q", "10-KT", "10-QT") for amended in ("", "/A"))

FLOWS = ("revenue", "net_income", "operating_cash_flow", "gross_profit")
BALANCES = ("total_assets", "equity")
FILED_FIELDS = (*(f"{flow}_ttm" for flow in FLOWS), *BALANCES, "shares")
"""Fields that name the filings they come from."""
VALUE_FIELDS = {
    **{
        f"{flow}_ttm": f"{flow.replace('_', ' ').capitalize()} over the latest twelve months on file." for flow in FLOWS
    },
    "total_assets": "On the latest balance sheet.",
    "equity": "The parent's, on the latest balance sheet.",
    "shares": "The latest trusted count, moved by later splits.",
    "total_assets_year_ago": "A year before the latest.",
    "shares_year_ago": "A year before the latest, on the same split basis.",
    "revenue_change": "The latest quarter less the same quarter a year before.",
    "net_income_change": "The latest quarter less the same quarter a year before.",
}
"""Every field, with its meaning."""
