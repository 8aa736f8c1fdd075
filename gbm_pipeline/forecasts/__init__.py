"""Company-level forecasts."""
