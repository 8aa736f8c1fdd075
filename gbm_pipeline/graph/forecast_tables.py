"""Company forecasts."""

from gbm_pipeline.graph.table import Table

TABLES: list[Table] = []
