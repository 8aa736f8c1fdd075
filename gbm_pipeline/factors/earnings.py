"""Documented return patterns in what companies report."""

import numpy as np

from gbm_pipeline.common.arrays import ratio
from gbm_pipeline.factors.factor import CAPS_FROM_FILINGS, FILINGS, MARKET_CAP, factor
from gbm_pipeline.factors.window import Window


@factor("earnings", needs=FILINGS, sign=1, feature_set="anomalies")
def earnings_surprise(window: Window) -> np.ndarray:
    """The latest quarter's net income less the same quarter's a year before, over assets."""
    return ratio(window.value("net_income_change"), window.value("total_assets"))


@factor("earnings", needs=FILINGS, sign=1, feature_set="anomalies")
def revenue_surprise(window: Window) -> np.ndarray:
    """The latest quarter's revenue less the same quarter's a year before, over twelve-month revenue."""
    return ratio(window.value("revenue_change"), window.value("revenue_ttm"))


@factor("quality", needs=CAPS_FROM_FILINGS, sign=-1, feature_set="anomalies")
def net_issuance(window: Window) -> np.ndarray:
    """Log growth of the split-adjusted share count over a year."""
    return np.log(ratio(window.value("shares"), window.value("shares_year_ago")))


@factor("value", needs=FILINGS + MARKET_CAP, sign=1, feature_set="anomalies")
def cash_flow_yield(window: Window) -> np.ndarray:
    """Twelve-month operating cash flow over market cap."""
    return ratio(window.value("operating_cash_flow_ttm"), window.value("market_cap"))
