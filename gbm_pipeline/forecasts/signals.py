"""The served forecasts as features of the stock model."""

import pandas as pd

from gbm_pipeline.common.arrays import month_numbers, ratio

FRESH_MONTHS = 5
"""A forecast or surprise counts for this many months: one quarter, and the longer wait for a 10-K."""


def signals(served: pd.DataFrame, month: int) -> pd.DataFrame:
    """`FORECAST_FACTORS` by company at the close of `month`, from the served rows of `with_outcomes`."""
    settled = served.dropna(subset="actual")

    def newest(rows: pd.DataFrame, target: str, known: str) -> pd.DataFrame:
        age = month - month_numbers(rows[known])
        fresh = rows[(age >= 0) & (age < FRESH_MONTHS) & (rows["target"] == target)]
        return fresh.drop_duplicates("ticker", keep="last").set_index("ticker")

    revenue, income = (newest(served, target, "month") for target in ("revenue", "operating_income"))
    columns = {
        "forecast_revenue_growth": ratio(revenue["forecast"], revenue["year_ago"]) - 1,
        "forecast_income_growth": (income["forecast"] - income["year_ago"]) / income["scale"],
    }
    for name, target in (("revenue", "revenue"), ("income", "operating_income")):
        rows = newest(settled, target, "actual_month")
        columns[f"{name}_forecast_surprise"] = rows["residual"] / rows["usual_miss"]
    return pd.DataFrame(columns)
