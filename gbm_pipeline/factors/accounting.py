"""Value and quality, from the filings on file at the month's close."""

import numpy as np

from gbm_pipeline.arrays import ratio
from gbm_pipeline.factors.factor import factor
from gbm_pipeline.factors.window import Window

FILINGS = ("filings",)
# Without splits, an as-filed share count times an adjusted price is wrong by every later split.
MARKET_CAP = ("filings", "splits")


@factor("value", needs=MARKET_CAP, sign=1)
def earnings_yield(window: Window) -> np.ndarray:
    """Twelve-month net income over market cap."""
    return ratio(window.value("net_income_ttm"), window.value("market_cap"))


@factor("value", needs=MARKET_CAP, sign=1)
def book_yield(window: Window) -> np.ndarray:
    """Equity over market cap."""
    return ratio(window.value("equity"), window.value("market_cap"))


@factor("quality", needs=FILINGS, sign=1)
def roe(window: Window) -> np.ndarray:
    """Twelve-month net income over equity; missing unless equity is positive."""
    return ratio(window.value("net_income_ttm"), window.value("equity"))


@factor("quality", needs=FILINGS, sign=1)
def gross_profitability(window: Window) -> np.ndarray:
    """Twelve-month gross profit over assets."""
    return ratio(window.value("gross_profit_ttm"), window.value("total_assets"))


@factor("quality", needs=FILINGS, sign=-1)
def accruals(window: Window) -> np.ndarray:
    """Net income less operating cash flow, over assets."""
    return ratio(window.value("net_income_ttm") - window.value("operating_cash_flow_ttm"), window.value("total_assets"))


@factor("quality", needs=FILINGS, sign=-1)
def asset_growth(window: Window) -> np.ndarray:
    """Growth of assets over a year."""
    return ratio(window.value("total_assets"), window.value("total_assets_year_ago")) - 1


@factor("quality", needs=FILINGS, sign=-1)
def leverage(window: Window) -> np.ndarray:
    """Assets less equity, over assets."""
    return ratio(window.value("total_assets") - window.value("equity"), window.value("total_assets"))


@factor("risk", needs=MARKET_CAP, sign=-1)
def size(window: Window) -> np.ndarray:
    """Log of market cap."""
    return np.log(window.value("market_cap"))


@factor("earnings", needs=FILINGS, sign=1)
def earnings_surprise(window: Window) -> np.ndarray:
    """The latest quarter's net income less the same quarter's a year before, over assets."""
    return ratio(window.value("net_income_change"), window.value("total_assets"))


@factor("earnings", needs=FILINGS, sign=1)
def revenue_surprise(window: Window) -> np.ndarray:
    """The latest quarter's revenue less the same quarter's a year before, over twelve-month revenue."""
    return ratio(window.value("revenue_change"), window.value("revenue_ttm"))


@factor("quality", needs=MARKET_CAP, sign=-1)
def net_issuance(window: Window) -> np.ndarray:
    """Log growth of the split-adjusted share count over a year."""
    return np.log(ratio(window.value("shares"), window.value("shares_year_ago")))


@factor("value", needs=MARKET_CAP, sign=1)
def cash_flow_yield(window: Window) -> np.ndarray:
    """Twelve-month operating cash flow over market cap."""
    return ratio(window.value("operating_cash_flow_ttm"), window.value("market_cap"))


CORE = [earnings_yield, book_yield, roe, gross_profitability, accruals, asset_growth, leverage]
ANOMALIES = [earnings_surprise, revenue_surprise, net_issuance, cash_flow_yield]
