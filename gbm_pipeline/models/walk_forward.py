"""One month's fit, and the scores that average the latest fits. Each task is independent, so they run in parallel."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gbm_pipeline.common.arrays import month_slices
from gbm_pipeline.config.research import Model
from gbm_pipeline.models.catalogue import ESTIMATOR, MODELS, ModelSpec
from gbm_pipeline.models.data import Features, TrainingSet
from gbm_pipeline.models.learner import FitOptions, Learner, OwnEstimator
from gbm_pipeline.models.recipes import Recipe, recipe_for
from gbm_pipeline.models.selection import stable_features

SEEDS_A_SETTING = 2000
Mapper = Callable[[Callable[[Any, Any], Any], Any, Sequence[Any]], Iterator[Any]]
"""`mapper(task, shared, items)` yields `task(shared, item)` for each item, in order."""


@dataclass(frozen=True)
class FitJob:
    model: str
    month: int
    settings: Model
    device: str = "cpu"
    tuned: Mapping[str, Any] | None = None
    estimator: OwnEstimator | None = None

    @property
    def spec(self) -> ModelSpec:
        return ESTIMATOR if self.estimator else MODELS[self.model]

    @property
    def recipe(self) -> Recipe:
        return replace(recipe_for(self.settings, self.model, self.spec.fitted), **(self.tuned or {}))

    @property
    def options(self) -> FitOptions:
        seed = self.settings.seed * SEEDS_A_SETTING + self.month % SEEDS_A_SETTING
        return FitOptions(self.recipe, seed, self.device, self.spec.reads, self.estimator)

    @property
    def turn(self) -> float:
        """Where its sample begins. The fits of a score share the rows out, and a new one takes over the oldest's."""
        vintages = self.recipe.vintages
        return (self.month % vintages / vintages + np.random.default_rng(self.settings.seed).random()) % 1


@dataclass(frozen=True)
class Fit:
    saved: bytes
    importance: np.ndarray
    selected: np.ndarray
    months: np.ndarray
    rows: int
    seconds: float


def fit_month(data: TrainingSet, job: FitJob) -> Fit | None:
    """The fit made at a month's close, seeded by that month. None while too few months are labelled."""
    if len(data.known_months(job.month)) < job.settings.min_months:
        return None
    return fit_on(data, data.known_months(job.month, job.settings.window), job)


def fit_on(data: TrainingSet, months: np.ndarray, job: FitJob) -> Fit:
    """The fit on the rows of those month numbers. Its importances add up to 1, or are all 0."""
    spec, rows = job.spec, data.rows(months[0], months[-1])
    learner = spec.learner
    started = time.thread_time()
    count, selected = rows.stop - rows.start, np.ones(len(data.names), bool)
    if job.settings.select and spec.fitted:
        selected = stable_features(data, months, job.settings.select_min_t)
        data, rows = data.keeping(rows, selected), slice(0, count)
    if learner.slows_with_rows and count > job.settings.max_rows:
        data = data.sample(rows, job.settings.max_rows, job.turn)
        rows = slice(0, count := len(data.label))
    saved, importance = learner.fit(data, rows, job.options)
    return Fit(saved, importance / (importance.sum() or 1), selected, months, count, time.thread_time() - started)


@dataclass(frozen=True)
class ScoreJob:
    learner: type[Learner]
    saved: bytes
    rows: slice
    explain: bool
    device: str


def score_rows(features: Features, job: ScoreJob) -> np.ndarray:
    learner, values = job.learner(job.saved, job.device), features.values[job.rows]
    output = learner.explain if job.explain else learner.predict
    if learner.one_month_at_a_time:
        return np.concatenate([output(values[rows]) for rows in month_slices(features.month[job.rows]).values()])
    return output(values)


def average_vintages(
    learner: type[Learner],
    vintages: int,
    device: str,
    mapper: Mapper,
    panel: Features,
    saved: Mapping[int, bytes],
    explain: bool,
) -> Iterator[tuple[int, np.ndarray, int]]:
    """For each month of `panel` that has a fit: the mean output of its latest `vintages` fits, and their count.

    `saved` holds the fits by month number. A fit serves its own month and later ones, never an earlier one.
    """
    served = {month: panel.rows(month, month + vintages - 1) for month in sorted(saved)}
    jobs = {
        m: ScoreJob(learner, saved[m], rows, explain, device) for m, rows in served.items() if rows.stop > rows.start
    }
    outputs: dict[int, list[np.ndarray]] = {}
    for (fit, job), output in zip(jobs.items(), mapper(score_rows, panel, list(jobs.values())), strict=True):
        for month in range(fit, fit + vintages):
            rows = panel.rows(month, month)
            if rows.stop > rows.start and month in saved:
                outputs.setdefault(month, []).append(output[rows.start - job.rows.start : rows.stop - job.rows.start])
        if parts := outputs.pop(fit, None):
            yield fit, sum(parts[1:], parts[0]) / len(parts), len(parts)
