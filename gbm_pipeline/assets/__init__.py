"""Dagster wiring. Each asset is made from its declaration in `gbm_pipeline.graph`."""
