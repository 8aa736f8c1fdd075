"""Company forecasts: next quarter's financials, and price paths."""

from gbm_pipeline.forecasts.columns import FORECAST_FACTORS, QUARTER_VALUES, TARGETS, describe_features
from gbm_pipeline.graph.table import ALL_HISTORY, Input, Scope, Table, floats

CODE = ["forecasts", "models", "steps/forecasts_inputs.py"]
LIBRARIES = ["lightgbm", "xgboost", "xgboost-cpu", "prophet", "torch"]
PRICE_MONTHS = 160
"""Enough for three years of training before the first validation origin of the longest path."""
POINT = {"ticker": "text", "target": "text", "model": "text"}
FORECAST = {**POINT, "period_end": "date", **floats("forecast", "year_ago", "baseline", "scale", "usual_miss")}


def _history(*tables: str) -> list[Input]:
    return [Input(table, back=ALL_HISTORY) for table in tables]


def _examples(*others: Input) -> list[Input]:
    return [*_history("quarterly_panel", "monthly_returns", "macro", "listings"), *others]


def _prices(scope: Scope) -> list[Input]:
    return [Input("raw_prices", back=PRICE_MONTHS)]


QUARTERLY = [
    Table(
        "quarterly_panel",
        "forecasts",
        "One row per company and discrete quarter, as originally filed, in the month it became known.",
        step="forecasts:quarterly_panel",
        columns=lambda scope: {
            "ticker": "text",
            **dict.fromkeys(["period_start", "period_end", "filed"], "date"),
            **dict.fromkeys(["accession", "form"], "text"),
            **dict.fromkeys(["is_newest", "operating_income_derived"], "bool"),
            **floats(*QUARTER_VALUES, *(f"{target}_gap" for target in TARGETS)),
            **{f"{target}_check": "text" for target in TARGETS},
        },
        code=["fundamentals", "forecasts/quarters.py", "steps/forecasts_inputs.py"],
        inputs=lambda scope: _history("edgar_facts", "listings"),
        outside=lambda scope: scope.settings.forecasts.max_unreconciled,
        checks=["reconciliation"],
    ),
    Table(
        "forecast_fits",
        "forecasts",
        "One row per target and model each January: the fit on all quarters filed before, in its library's format.",
        step="forecasts:forecast_fits",
        columns=lambda scope: {"target": "text", "model": "text", "training_rows": "int", "saved": "text"},
        code=CODE,
        libraries=LIBRARIES,
        inputs=lambda scope: _examples(),
        settings=lambda scope: [scope.settings.forecasts.models, scope.settings.forecasts.start],
        outside=lambda scope: scope.source.profile.macro_series,
        part_of="fundamental_forecasts",
    ),
    Table(
        "forecast_points",
        "forecasts",
        "One row per newly filed quarter, target and model: the forecast of the next quarter.",
        step="forecasts:forecast_points",
        columns=lambda scope: FORECAST,
        code=CODE,
        libraries=LIBRARIES,
        inputs=lambda scope: _examples(Input("forecast_fits", back=11)),
        settings=lambda scope: scope.settings.forecasts.tickers,
        part_of="fundamental_forecasts",
    ),
    Table(
        "forecast_shap",
        "forecasts",
        "One row per tree forecast: a base value and each feature's part, adding up to its change from the baseline.",
        step="forecasts:forecast_shap",
        columns=lambda scope: POINT | floats("base_value", *describe_features(scope.source.profile.macro_series)),
        code=CODE,
        inputs=lambda scope: _examples(Input("forecast_fits", back=11)),
        settings=lambda scope: scope.settings.forecasts.tickers,
        part_of="fundamental_forecasts",
    ),
    Table(
        "fundamental_forecasts",
        "forecasts",
        "One row per newly filed quarter, target and model: next quarter's forecast, its 80% interval, and if served.",
        step="forecasts:fundamental_forecasts",
        columns=lambda scope: {**FORECAST, **floats("low", "high"), "served": "bool"},
        code=CODE,
        # `forecast_shap` is not read, but no forecast is served before it is explained.
        inputs=lambda scope: [*_history("forecast_points", "quarterly_panel"), Input("forecast_shap")],
    ),
    Table(
        "forecast_leaderboard",
        "forecasts",
        "One row per target and model: MASE with 95% intervals, on all the forecasts settled so far.",
        step="forecasts:forecast_leaderboard",
        columns=lambda scope: {
            "target": "text",
            "model": "text",
            "points": "int",
            "companies": "int",
            **floats(*(name + end for name in ("mase", "versus_naive") for end in ("", "_low", "_high")), "coverage"),
            "served": "bool",
        },
        code=CODE,
        inputs=lambda scope: _history("fundamental_forecasts", "quarterly_panel"),
    ),
    Table(
        "forecast_features",
        "forecasts",
        "One row per ticker: forecast growth and the latest surprise, for the feature set `forecast`.",
        step="forecasts:forecast_features",
        columns=lambda scope: {"ticker": "text", **floats(*FORECAST_FACTORS)},
        code=CODE,
        inputs=lambda scope: _history("fundamental_forecasts", "quarterly_panel", "listings"),
        part_of="factor_panel",
    ),
]
PRICES = [
    Table(
        "price_backtest",
        "forecasts",
        "One row per watched ticker, test origin and day ahead, under the settings chosen on earlier origins.",
        step="forecasts_prices:price_backtest",
        columns=lambda scope: {
            "ticker": "text",
            "origin": "date",
            **dict.fromkeys(["days_ahead", "lags", "depth", "trees"], "int"),
            **floats("forecast", "last_price", "actual"),
        },
        code=["forecasts/prices.py"],
        libraries=["xgboost", "xgboost-cpu"],
        inputs=_prices,
        settings=lambda scope: [scope.settings.forecasts.watchlist, scope.settings.forecasts.price_days],
        part_of="price_forecasts",
    ),
    Table(
        "price_importance",
        "forecasts",
        "One row per watched ticker and feature: its share of the gain in the fit behind the path.",
        step="forecasts_prices:price_importance",
        columns=lambda scope: {"ticker": "text", "feature": "text", "gain": "float"},
        code=["forecasts/prices.py"],
        inputs=lambda scope: [*_prices(scope), Input("price_backtest")],
        part_of="price_forecasts",
    ),
    Table(
        "price_forecasts",
        "forecasts",
        "One row per watched ticker and trading day after the month's close: the forecast price and its 80% interval.",
        step="forecasts_prices:price_forecasts",
        columns=lambda scope: {
            "ticker": "text",
            "days_ahead": "int",
            "date": "date",
            **floats("forecast", "low", "high", "last_price"),
            "is_index": "bool",
        },
        code=["forecasts/prices.py"],
        inputs=lambda scope: [*_prices(scope), Input("price_backtest"), Input("price_importance")],
        newest_only=True,
    ),
]
