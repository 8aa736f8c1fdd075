"""Walk-forward stock ranking with gradient-boosted trees. In a notebook, start from `run`, `open` or `factor`."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path

    from gbm_pipeline.apps.notebook import FactorStudy, Study


def open(data_dir: str | Path = "data") -> Study:
    """A data directory's active results, as DataFrames and figures."""
    from gbm_pipeline.apps.notebook import Study
    from gbm_pipeline.engine.settings import unrun_edits
    from gbm_pipeline.results import Results
    from gbm_pipeline.results.rebooked import Books

    results = Results.open(data_dir)
    if edits := unrun_edits(results.snapshot):
        warnings.warn(edits, stacklevel=2)
    return Study(Books(results))


def run(
    source: Any = None,
    *,
    config: str | Path | None = None,
    synthetic: bool = False,
    progress: bool = True,
    **keywords: Any,
) -> Study:
    """Build all that is not up to date, as `gbm run` does, and give the study.

    The data is `source` (a folder, "demo" or "live"), or DataFrames named like a source folder's files: `prices=`,
    `securities=` and so on. `synthetic` labels those as made up. `models` takes names, estimators and frames of
    scores, and `factors` takes functions and frames; a dictionary names them. Other keywords are the settings of
    gbm.toml, such as `data_dir="data"`, `start="2015-01"` or `costs={"spread_bps": 5}`.
    """
    from gbm_pipeline.apps.notebook import Study
    from gbm_pipeline.apps.running import build, settings_from
    from gbm_pipeline.results import Results
    from gbm_pipeline.results.rebooked import Books

    with settings_from({"source": source, **keywords}, config, synthetic) as settings:
        snapshot, built = build(settings, progress)
    study = Study(Books(Results(snapshot)))
    study.built = built
    return study


def factor(
    *factors: object,
    all_sets: bool = False,
    quantiles: int = 5,
    config: str | Path | None = None,
    synthetic: bool = False,
    **keywords: Any,
) -> FactorStudy:
    """Like `Study.factor`, with no run: the keywords are those of `run`, and the active results stay as they are."""
    from gbm_pipeline.apps.factor_panels import base_results
    from gbm_pipeline.apps.notebook import study_factors
    from gbm_pipeline.apps.running import build_aside, settings_from

    with settings_from(keywords, config, synthetic, "judged") as settings:
        return study_factors(base_results(settings, None, build_aside), factors, all_sets, quantiles)
