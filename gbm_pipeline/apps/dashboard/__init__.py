"""`gbm dashboard`: the report's tabs with controls, a page per stock, and the forecasts."""
