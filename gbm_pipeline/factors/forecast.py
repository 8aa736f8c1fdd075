"""The company forecasts as factors: expected growth, and the latest surprise against the forecast."""

from operator import methodcaller

from gbm_pipeline.factors.factor import Factor

FORECAST_FACTORS = {
    "forecast_revenue_growth": "Next quarter's forecast revenue over the same quarter's a year before, less 1.",
    "forecast_income_growth": "Forecast operating income less that of a year before, over its usual yearly change.",
    "revenue_forecast_surprise": "The latest quarter's revenue less its forecast, over the company's usual miss.",
    "income_forecast_surprise": "The latest quarter's operating income less its forecast, over the usual miss.",
}

FACTORS = [
    Factor(
        name,
        "forecast",
        description,
        methodcaller("value", name),
        needs=("filings", "table:forecast_features"),
        feature_set="forecast",
    )
    for name, description in FORECAST_FACTORS.items()
]
