"""A data directory's results as DataFrames and statistics. Every front end gets its numbers here."""

from gbm_pipeline.results.results import Results

__all__ = ["Results"]
