"""Walk-forward stock ranking with gradient-boosted trees. In a notebook, start from `gbm_pipeline.open`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from gbm_pipeline.apps.notebook import Study


def open(data_dir: str | Path = "data") -> Study:
    """A data directory's active results, as DataFrames and figures."""
    from gbm_pipeline.apps.notebook import Study
    from gbm_pipeline.results import Results
    from gbm_pipeline.results.scenario import Books

    return Study(Books(Results.open(data_dir)))
