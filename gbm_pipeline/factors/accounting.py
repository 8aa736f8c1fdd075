"""Value and quality, from the filings on file at the month's close."""

import numpy as np

from gbm_pipeline.common.arrays import ratio
from gbm_pipeline.factors.factor import FILINGS, MARKET_CAP, factor
from gbm_pipeline.factors.window import Window


@factor("value", needs=FILINGS + MARKET_CAP, sign=1, feature_set="core")
def earnings_yield(window: Window) -> np.ndarray:
    """Twelve-month net income over market cap."""
    return ratio(window.value("net_income_ttm"), window.value("market_cap"))


@factor("value", needs=FILINGS + MARKET_CAP, sign=1, feature_set="core")
def book_yield(window: Window) -> np.ndarray:
    """Equity over market cap."""
    return ratio(window.value("equity"), window.value("market_cap"))


@factor("quality", needs=FILINGS, sign=1, feature_set="core")
def roe(window: Window) -> np.ndarray:
    """Twelve-month net income over equity; missing unless equity is positive."""
    return ratio(window.value("net_income_ttm"), window.value("equity"))


@factor("quality", needs=FILINGS, sign=1, feature_set="core")
def gross_profitability(window: Window) -> np.ndarray:
    """Twelve-month gross profit over assets."""
    return ratio(window.value("gross_profit_ttm"), window.value("total_assets"))


@factor("quality", needs=FILINGS, sign=-1, feature_set="core")
def accruals(window: Window) -> np.ndarray:
    """Net income less operating cash flow, over assets."""
    return ratio(window.value("net_income_ttm") - window.value("operating_cash_flow_ttm"), window.value("total_assets"))


@factor("quality", needs=FILINGS, sign=-1, feature_set="core")
def asset_growth(window: Window) -> np.ndarray:
    """Growth of assets over a year."""
    return ratio(window.value("total_assets"), window.value("total_assets_year_ago")) - 1


@factor("quality", needs=FILINGS, sign=-1, feature_set="core")
def leverage(window: Window) -> np.ndarray:
    """Assets less equity, over assets."""
    return ratio(window.value("total_assets") - window.value("equity"), window.value("total_assets"))
