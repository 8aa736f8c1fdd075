"""Books and what they earned."""

from gbm_pipeline.graph.table import ALL_HISTORY, Input, Scope, Table, floats
from gbm_pipeline.models.catalogue import SIGNED_CORE
from gbm_pipeline.portfolio.columns import BOOK_COLUMNS, IC_COLUMNS, PLAIN_COLUMNS, SIGNAL_COLUMNS


def _since_inception(scope: Scope, table: str, model: str | None = None, lag: int = 0) -> Input:
    return Input(table, back=ALL_HISTORY, lag=lag, model=model, since=scope.settings.inception)


def _market_inputs(scope: Scope) -> list[Input]:
    since = scope.settings.inception
    return [
        Input("factor_panel", back=ALL_HISTORY, lag=1, since=since),
        Input("monthly_returns", back=ALL_HISTORY, since=since),
        Input("macro", back=ALL_HISTORY, lag=1),
    ]


def _report_inputs(scope: Scope) -> list[Input]:
    since = scope.settings.inception
    return [
        _since_inception(scope, "holdings", scope.model, lag=1),
        _since_inception(scope, "oos_predictions", scope.model, lag=1),
        # Not read, but no month is reported before its scores are explained and the baselines are in.
        Input("shap_values", model=scope.model, since=since),
        Input("baseline_report"),
        *_market_inputs(scope),
    ]


def _book_settings(scope: Scope) -> object:
    return [scope.settings.portfolio.model_dump(exclude={"inception"}), scope.settings.inception]


def _report_settings(scope: Scope) -> object:
    return [_book_settings(scope), scope.settings.costs, scope.settings.evaluation.risk_free]


TABLES = [
    Table(
        "holdings",
        "portfolio",
        "One row per held ticker and model: the target weight, to be traded at the next trading day's close.",
        step="portfolio:holdings",
        columns=lambda scope: {"ticker": "text", "model": "text", "weight": "float"},
        code=["portfolio"],
        inputs=lambda scope: [
            _since_inception(scope, "oos_predictions", scope.model),
            _since_inception(scope, "factor_panel"),
            Input("macro", back=ALL_HISTORY),
        ],
        settings=_book_settings,
        per_model=True,
    ),
    Table(
        "floored_holdings",
        "portfolio",
        "The newest book held to the price floor, where as-traded prices are known only for the newest closes.",
        step="portfolio:floored_holdings",
        columns=lambda scope: {"ticker": "text", "model": "text", "weight": "float"},
        code=["portfolio"],
        inputs=lambda scope: [
            _since_inception(scope, "oos_predictions", scope.model),
            _since_inception(scope, "factor_panel"),
            Input("macro", back=ALL_HISTORY),
        ],
        settings=_book_settings,
        outside=lambda scope: scope.source.signature("prices"),
        per_model=True,
        part_of="holdings",
        newest_only=True,
    ),
    Table(
        "baseline_report",
        "portfolio",
        "One row per baseline: what the same book on the same rows earned in the month under a rule with no fit.",
        step="portfolio:baseline_report",
        columns=lambda scope: {"model": "text", **floats(*IC_COLUMNS, *BOOK_COLUMNS)},
        code=["portfolio", "models"],
        inputs=lambda scope: [
            Input("normalised_panel", back=ALL_HISTORY, lag=1),
            *_market_inputs(scope),
        ],
        settings=lambda scope: [
            _report_settings(scope),
            scope.settings.model.model_dump(include={"min_months", "horizon", "seed"}),
            SIGNED_CORE,
        ],
        part_of="portfolio_report",
    ),
    Table(
        "portfolio_report",
        "portfolio",
        "One row per model: the IC of last month's scores, and what the book earned and paid in this month.",
        step="portfolio:portfolio_report",
        columns=lambda scope: {
            "model": "text",
            **floats(*IC_COLUMNS, *BOOK_COLUMNS, *PLAIN_COLUMNS, *SIGNAL_COLUMNS),
        },
        code=["portfolio"],
        inputs=_report_inputs,
        settings=_report_settings,
        per_model=True,
    ),
]
