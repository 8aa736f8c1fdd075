"""Walk-forward stock ranking with gradient-boosted trees. In a notebook, start from `gbm_pipeline.open`."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from gbm_pipeline.apps.notebook import Study


def open(data_dir: str | Path = "data") -> Study:
    """A data directory's active results, as DataFrames and figures."""
    from gbm_pipeline.apps.notebook import Study
    from gbm_pipeline.engine.settings import unrun_edits
    from gbm_pipeline.results import Results
    from gbm_pipeline.results.scenario import Books

    results = Results.open(data_dir)
    if edits := unrun_edits(results.snapshot):
        warnings.warn(edits, stacklevel=2)
    return Study(Books(results))
