"""What assets can ask for of a user's own models, and what makes those stale."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated

import pandas as pd

from gbm_pipeline.config.data import Data
from gbm_pipeline.engine.features import in_source_names, naming_signature
from gbm_pipeline.engine.needs import Derived, Setup
from gbm_pipeline.models.catalogue import ModelSpec
from gbm_pipeline.models.learner import OwnEstimator
from gbm_pipeline.sources.custom import read_scores
from gbm_pipeline.sources.own_code import load_object, own_code_version
from gbm_pipeline.sources.source import file_signature


def estimator_of(spec: ModelSpec) -> OwnEstimator | None:
    if spec.estimator is None:
        return None
    from gbm_pipeline.models.estimator import own_estimator

    return own_estimator(spec.name, load_object(spec.estimator))


def scores_in(path: Path, data: Data) -> pd.DataFrame:
    return _read_once(path, data.model_dump_json(), str(file_signature(path)))


@lru_cache(8)
def _read_once(path: Path, spelling: str, signature: str) -> pd.DataFrame:
    return read_scores(path, Data.model_validate_json(spelling))


def _scores_signature(setup: Setup) -> object:
    path, data = setup.spec.scores, setup.settings.data
    return path and [file_signature(path), data.date_order, data.decimal, naming_signature(setup)]


def _scores_by_name(setup: Setup) -> pd.DataFrame | None:
    if setup.spec.scores is None:
        return None
    # A company that was renamed within a month has a score under each ticker.
    named = in_source_names(setup, scores_in(setup.spec.scores, setup.settings.data))
    return named.drop_duplicates(["ticker", "month"], keep="last")


def _estimator_key(setup: Setup) -> object:
    return (reference := setup.spec.estimator) and [reference.file.name, reference.attribute]


EstimatorToFit = Annotated[
    OwnEstimator | None,
    Derived(
        lambda setup: estimator_of(setup.spec),
        keyed=_estimator_key,
        signed=lambda setup: setup.spec.estimator and own_code_version(setup.spec.estimator),
    ),
]
ScoresInFile = Annotated[
    pd.DataFrame,
    Derived(
        _scores_by_name,
        keyed=lambda setup: setup.spec.scores and setup.spec.scores.name,
        signed=_scores_signature,
    ),
]
