"""Scores of the rules that need no fit, straight from the normalised panel."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import month_numbers, month_slices
from gbm_pipeline.config.research import Model
from gbm_pipeline.models.catalogue import MODELS
from gbm_pipeline.models.data import Features, TrainingSet
from gbm_pipeline.models.walk_forward import FitJob


def scorable(panel: pd.DataFrame, settings: Model) -> np.ndarray:
    """Which rows come after enough labelled months for a fit. Baselines are judged on those alone, like the models."""
    month = month_numbers(panel["month"])
    return np.searchsorted(np.unique(month), month - settings.horizon, side="right") >= settings.min_months


def baseline_scores(panel: pd.DataFrame, model: str, names: Sequence[str], settings: Model) -> np.ndarray:
    """One score per row, the same as `--model MODEL` gives it."""
    features, learner = Features.from_panel(panel, names), MODELS[model].learner
    nothing = np.empty(0)
    unlabelled = TrainingSet(features.names, features.values[:0], nothing, nothing, nothing, settings.horizon)
    scores = np.empty(len(panel))
    for month, rows in month_slices(features.month).items():
        saved, _ = learner.fit(unlabelled, slice(0), FitJob(model, month, settings).options)
        scores[rows] = learner(saved).predict(features.values[rows])
    return scores
