"""The company forecasts as factors: expected growth, and the latest surprise against the forecast."""

from operator import methodcaller

from gbm_pipeline.factors.factor import Factor
from gbm_pipeline.forecasts.columns import FORECAST_FACTORS

FACTORS = [
    Factor(name, "forecast", description, methodcaller("value", name), needs=("filings", "table:forecast_features"))
    for name, description in FORECAST_FACTORS.items()
]
