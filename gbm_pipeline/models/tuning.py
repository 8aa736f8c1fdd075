"""A search over rate, trees and depth, on purged folds inside one training window."""

import time
from dataclasses import replace
from itertools import count, product
from typing import Any, NamedTuple

import numpy as np

from gbm_pipeline.common.arrays import rank_correlation
from gbm_pipeline.models.catalogue import MODELS
from gbm_pipeline.models.data import TrainingSet
from gbm_pipeline.models.walk_forward import FitJob, fit_on

FOLDS = 3
FEWEST_TRAINING_MONTHS = 6
TUNED = ("rate", "trees", "depth")


class Trial(NamedTuple):
    trial: int
    rate: float
    trees: int
    depth: int
    rank_ic: float
    seconds: float
    chosen: bool = False


def purged_folds(months: np.ndarray, horizon: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The later half of `months` in three blocks, each with the earlier months whose labels end before it begins."""
    blocks = [block for block in np.array_split(months[len(months) // 2 :], FOLDS) if len(block)]
    folds = [(months[months <= block[0] - horizon], block) for block in blocks]
    return [(train, test) for train, test in folds if len(train) >= FEWEST_TRAINING_MONTHS]


def shortest_window(horizon: int) -> int:
    """The fewest labelled months that hold all the folds."""
    return next(length for length in count(1) if len(purged_folds(np.arange(length), horizon)) == FOLDS)


def search(data: TrainingSet, job: FitJob) -> list[Trial]:
    """Every trial, with its mean monthly rank IC (0 where there is none). Empty while there are under three folds."""
    folds = purged_folds(data.known_months(job.month, job.settings.window), data.horizon)
    if len(folds) < FOLDS:
        return []
    trials: list[Trial] = []

    def attempt(*values: Any) -> float:
        tuned, ics, started = dict(zip(TUNED, values, strict=True)), [], time.thread_time()
        for train, test in folds:
            learner = MODELS[job.model].learner(fit_on(data, train, replace(job, tuned=tuned)).saved, job.device)
            for rows in (data.rows(month, month) for month in test):
                ics.append(rank_correlation(learner.predict(data.values[rows]), data.percentile[rows]))
        rank_ic, seconds = float(np.nan_to_num(ics).mean()), time.thread_time() - started
        trials.append(Trial(len(trials), rank_ic=rank_ic, seconds=seconds, **tuned))
        return rank_ic

    rate, trees, depth = (getattr(job.recipe, name) for name in TUNED)
    if job.settings.tune == "grid":
        for values in product([rate, rate / 2], [trees, 2 * trees], sorted({depth, max(depth - 2, 1)}, reverse=True)):
            attempt(*values)
    else:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(seed=job.options.seed, n_startup_trials=5)
        )
        study.enqueue_trial({"rate": rate, "trees": trees, "depth": depth})
        study.optimize(
            lambda trial: attempt(
                trial.suggest_float("rate", rate / 4, min(2 * rate, 1), log=True),
                trial.suggest_int("trees", max(trees // 2, 1), 3 * trees, log=True),
                trial.suggest_int("depth", min(depth, 2), depth + 1),
            ),
            n_trials=job.settings.tune_trials,
        )
    best = max(trials, key=lambda trial: trial.rank_ic)
    return [trial._replace(chosen=trial is best) for trial in trials]
