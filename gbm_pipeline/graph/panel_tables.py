"""From raw data to the features that models see."""

from gbm_pipeline.factors.factor import HISTORY_MONTHS
from gbm_pipeline.factors.registry import RISK_INPUTS
from gbm_pipeline.fundamentals.tags import FILED_FIELDS, FLOAT_MONTHS, VALUE_FIELDS
from gbm_pipeline.graph.features import custom_columns, custom_signature, panel_factors
from gbm_pipeline.graph.table import ALL_HISTORY, Input, Scope, Table, floats

PANEL_INPUTS = ("market_cap", *(field for field in FILED_FIELDS if field != "shares"), "close")


def _factor_inputs(scope: Scope) -> list[Input]:
    factors = [*panel_factors(scope), *RISK_INPUTS]
    needs = {need for factor in factors for need in factor.needs}
    return [
        Input("raw_prices", back=max(factor.price_months for factor in factors)),
        Input("monthly_returns", back=max(HISTORY_MONTHS, *(factor.months for factor in factors))),
        Input("listings"),
        Input("fundamentals"),
        Input("macro", back=ALL_HISTORY if any(need.startswith("macro:") for need in needs) else 0),
        *(Input(need.removeprefix("table:")) for need in sorted(needs) if need.startswith("table:")),
    ]


def _factor_columns(scope: Scope) -> dict[str, str]:
    return floats(*(factor.name for factor in panel_factors(scope)))


TABLES = [
    Table(
        "monthly_returns",
        "panel",
        "One row per ticker: the return earned in the month, split at its first close, and whether it was written off.",
        step="prices:monthly_returns",
        columns=lambda scope: {
            "ticker": "text",
            **floats("total_return", "first_day_return", "rest_return", "price_return"),
            **floats("dollar_volume", "daily_vol", "close"),
            **dict.fromkeys(["priced_at_close", "stopped"], "bool"),
        },
        code=["factors/realised.py", "factors/daily.py"],
        inputs=lambda scope: [Input("raw_prices", back=scope.settings.universe.write_off_months), Input("listings")],
        settings=lambda scope: [scope.settings.universe.delisting_return, scope.settings.universe.write_off_months],
    ),
    Table(
        "fundamentals",
        "panel",
        "One row per ticker with filings: the values on file at the month's close, and the filings behind each.",
        step="panel:fundamentals",
        columns=lambda scope: {
            "ticker": "text",
            **floats(*VALUE_FIELDS),
            **{f"{field}_filings": "text" for field in FILED_FIELDS},
        },
        code=["fundamentals", "steps/checks.py"],
        inputs=lambda scope: [
            Input("edgar_facts", back=ALL_HISTORY),
            Input("raw_prices", back=ALL_HISTORY),
            Input("listings", back=1),
            Input("monthly_returns", back=FLOAT_MONTHS),
        ],
        settings=lambda scope: scope.settings.data.shares_per_receipt,
        outside=lambda scope: scope.settings.checks.min_fundamentals_kept,
        checks=["fundamentals_coverage"],
    ),
    Table(
        "custom_values",
        "panel",
        "One row per ticker: the latest unexpired values of your own feature tables.",
        step="panel:custom_values",
        columns=lambda scope: {"ticker": "text", **floats(*custom_columns(scope))},
        code=["sources"],
        settings=lambda scope: [scope.settings.features.tables, scope.settings.data],
        outside=lambda scope: custom_signature(table.path for table in scope.settings.features.tables),
        part_of="factor_panel",
    ),
    Table(
        "factor_panel",
        "panel",
        "One row per eligible ticker: raw factors and the inputs behind them, as known at the month's close.",
        step="panel:factor_panel",
        columns=lambda scope: {
            "ticker": "text",
            "sector": "text",
            **_factor_columns(scope),
            **floats(*PANEL_INPUTS, *(factor.name for factor in RISK_INPUTS)),
        },
        code=["factors", "graph/features.py", "steps/prices.py"],
        inputs=_factor_inputs,
        settings=lambda scope: [
            scope.settings.universe,
            list(_factor_columns(scope)),
            scope.settings.features.functions,
        ],
        outside=lambda scope: [
            scope.source.profile.provides,
            custom_signature(name.rpartition(":")[0] for name in scope.settings.features.functions),
        ],
    ),
    Table(
        "normalised_panel",
        "panel",
        "One row per eligible ticker: each factor winsorised at 3 sigma, then ranked within the month, in (0, 1].",
        step="panel:normalised_panel",
        columns=lambda scope: {"ticker": "text", "sector": "text", **_factor_columns(scope)},
        code=["factors/normalise.py"],
        outside=lambda scope: [factor.ranked for factor in panel_factors(scope)],
        inputs=lambda scope: [Input("factor_panel")],
    ),
]
