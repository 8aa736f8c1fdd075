"""The names that the forecast tables share. Light enough for the graph's declarations."""

from collections.abc import Sequence

TARGETS = ("revenue", "operating_income", "free_cash_flow")
SERVED = "served"
"""On the leaderboard, the forecasts of whichever model was being served when each was made."""

FLOWS = ("revenue", "operating_income", "operating_cash_flow", "capital_expenditure", "gross_profit", "net_income")
QUARTER_VALUES = (*FLOWS, "free_cash_flow", "total_assets", *(f"{target}_year_ago" for target in TARGETS))

REVENUE_FEATURES = {
    "growth": "Revenue growth on the year, last quarter",
    "growth_lag_1": "Revenue growth on the year, a quarter earlier",
    "growth_lag_3": "Revenue growth on the year, three quarters earlier",
    "acceleration": "Change in revenue growth, last quarter",
    "acceleration_lag_1": "Change in revenue growth, a quarter earlier",
    "growth_mean": "Mean revenue growth over two years",
    "growth_sd": "Variability of revenue growth over two years",
    "recast": "Recast of last year's revenue",
    "usual_step": "Usual revenue step into this season",
    "last_step": "Revenue step into last quarter",
    "step_1y": "Revenue step into this season a year ago",
    "step_2y": "Revenue step into this season two years ago",
    "step_3y": "Revenue step into this season three years ago",
    "unusual_step": "Last quarter's revenue step against its usual",
    "unusual_step_lag_1": "The revenue step before that against its usual",
    "revenue_mean": "Mean revenue over a year",
    "revenue_1y": "Revenue in this season a year ago",
    "asset_step": "Growth of assets, last quarter",
    "asset_step_lag_1": "Growth of assets, a quarter earlier",
    "asset_growth": "Growth of assets over a year",
    "revenue_size": "Size of revenue",
    "extra_days": "Extra days in last quarter",
    "extra_days_1y": "Extra days in this season a year ago",
    "after_year_end": "The first quarter of the fiscal year is next",
    "before_year_end": "The last quarter of the fiscal year is next",
    "calendar_month": "Time of year",
    "return_3m": "Stock return over 3 months",
    "return_6m": "Stock return over 6 months",
    "return_12m": "Stock return over 12 months",
}
MARGIN_FEATURES = {
    "last_quarter": "Last quarter's figure",
    "lag_1": "The figure two quarters back",
    "lag_2": "The figure three quarters back",
    "season_1y": "This season's figure a year ago",
    "lag_4": "Last quarter's figure a year earlier",
    "season_2y": "This season's figure two years ago",
    "season_median": "This season's median figure",
    "mean_1y": "Mean figure over a year",
    "season_and_trend": "This season's mean, moved by the trend",
    "season_recast": "This season a year ago, as recast",
    "season_margin": "This season's usual margin",
    "last_margin": "Last quarter's margin",
    "median_margin_1y": "Median margin over a year",
    "mean_margin_1y": "Mean margin over a year",
    "median_margin": "Median margin over three years",
    "margin_on_year": "Change in margin on the year",
    "margin_on_usual": "Last quarter's margin against its usual",
    "margin_trend": "Trend of the margin",
    "break_even": "Distance from zero",
    "net_margin_change": "Change in net margin",
    "net_margin": "Net margin over a year",
    "capex_change": "Change in capital expenditure",
    "catch_up": "Shortfall of the last three quarters",
    "cash_by_parts": "Usual operating cash flow less expected capital expenditure",
    "level_and_season": "Recent margin plus this season's usual swing",
    "accruals": "Accruals last quarter against their usual",
    "accruals_1y": "Accruals over a year against their usual",
    "operating_margin_change": "Change in operating margin",
    "season_reliability": "How well the seasons repeat",
    "season_sd": "Variability of this season's margin",
    "gross_margin_change": "Change in gross margin",
    "operating_leverage": "Gross profit on the expected change in revenue",
    "baseline_margin": "Margin of the baseline",
    "margin_sd": "Variability of the margin",
}


def macro_feature(series: str) -> str:
    return f"macro_{series.lower()}"


def describe_features(macro_series: Sequence[str]) -> dict[str, str]:
    """Every feature of any target. Revenue itself is forecast without `MARGIN_FEATURES`."""
    macro = {macro_feature(series): f"Change in {series} over 3 months" for series in macro_series}
    return REVENUE_FEATURES | macro | MARGIN_FEATURES
