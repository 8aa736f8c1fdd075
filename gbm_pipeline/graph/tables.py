"""Every table, upstream before downstream."""

from gbm_pipeline.graph import forecast_tables, model_tables, panel_tables, portfolio_tables, source_tables

# The quarterly forecasts read the monthly returns, and the factors may read the forecasts.
_RETURNS, *_PANEL = panel_tables.TABLES
_ORDERED = [
    *source_tables.TABLES,
    _RETURNS,
    *forecast_tables.QUARTERLY,
    *_PANEL,
    *model_tables.TABLES,
    *portfolio_tables.TABLES,
    *forecast_tables.PRICES,
]
TABLES = {table.name: table for table in _ORDERED}
ASSETS = [name for name, table in TABLES.items() if table.part_of is None]
