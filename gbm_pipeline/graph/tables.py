"""Every table, upstream before downstream."""

from gbm_pipeline.graph import forecast_tables, model_tables, panel_tables, portfolio_tables, source_tables

TABLES = {
    table.name: table
    for module in (source_tables, panel_tables, model_tables, portfolio_tables, forecast_tables)
    for table in module.TABLES
}
ASSETS = [name for name, table in TABLES.items() if table.part_of is None]
