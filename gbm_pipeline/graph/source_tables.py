"""Raw data, partitioned by when it became known."""

from gbm_pipeline.graph.table import Input, Table, floats

TABLES = [
    Table(
        "raw_prices",
        "sources",
        "One row per ticker and trading day, with only what a later dividend or split cannot rewrite.",
        step="prices:raw_prices",
        columns=lambda scope: {
            "ticker": "text",
            "date": "date",
            **floats("total_return", "dollar_volume", "split_ratio", "close", "day_range"),
        },
        code=["sources", "steps/checks.py"],
        settings=lambda scope: scope.settings.data.exchange,
        outside=lambda scope: [scope.source.signature("prices", "splits"), scope.settings.checks],
        checks=["price_coverage", "possible_prices", "moving_prices", "explained_jumps"],
    ),
    Table(
        "listings",
        "sources",
        "One row per ticker that has prices or is an index member at the month's close, with its sector and CIKs.",
        step="sources:listings",
        columns=lambda scope: {
            **dict.fromkeys(["ticker", "name", "sector", "ciks"], "text"),
            **dict.fromkeys(["is_member", "has_prices", "fetch_failed"], "bool"),
        },
        code=["sources"],
        inputs=lambda scope: [Input("raw_prices")],
        outside=lambda scope: scope.source.signature("securities", "membership", "aliases", "unfetched"),
    ),
    Table(
        "edgar_facts",
        "sources",
        "One row per SEC fact and filing, in the first month whose last trading day is after the filing date.",
        step="sources:edgar_facts",
        columns=lambda scope: {
            "cik": "int",
            "tag": "text",
            "start": "date",
            "end": "date",
            "value": "float",
            "filed": "date",
            "accession": "text",
            "form": "text",
        },
        code=["sources", "fundamentals/tags.py"],
        settings=lambda scope: scope.settings.data.exchange,
        outside=lambda scope: scope.source.signature("companyfacts", "securities"),
    ),
    Table(
        "macro",
        "sources",
        "One row per series, observation and vintage, in the month it became known.",
        step="sources:macro",
        columns=lambda scope: {"series": "text", "date": "date", "value": "float", "published": "date"},
        code=["sources"],
        settings=lambda scope: [scope.settings.data.exchange, scope.settings.data.macro_lags],
        outside=lambda scope: scope.source.signature("macro"),
    ),
]
