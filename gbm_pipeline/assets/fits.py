"""Each month's fit, and each year's search. Dagster shows them as part of `oos_predictions`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.config.research import Model
from gbm_pipeline.engine.asset import MODEL, Inputs, counts, flags, floats, monthly_asset, texts
from gbm_pipeline.engine.features import FeatureNames
from gbm_pipeline.engine.needs import Derived, History, Memo, ModelName, Recent, Setup, Wanted
from gbm_pipeline.engine.own_models import EstimatorToFit
from gbm_pipeline.engine.stored_months import Months, Partition
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.models.data import TrainingSet
from gbm_pipeline.models.labels import panel_columns, training_set
from gbm_pipeline.models.recipes import recipe_for
from gbm_pipeline.models.tuning import TUNED, search
from gbm_pipeline.models.walk_forward import FitJob, fit_month

Device = Annotated[
    str, Derived(lambda setup: setup.settings.compute.device if setup.model.startswith("xgboost") else "cpu")
]


@dataclass(frozen=True)
class Training(Inputs):
    model: ModelName
    panel: Annotated[Months, History("normalised_panel", lag=lambda setup: setup.settings.model.horizon)]
    returns: Annotated[Months, History("monthly_returns")]
    names: FeatureNames
    settings: Model
    device: Device
    memo: Memo

    def job(self, month: Month) -> FitJob:
        return FitJob(self.model, months.number(month), self.settings, self.device)

    def data(self) -> TrainingSet:
        return self.memo("training set", [self.panel, self.returns, self.names], self._load)

    def _load(self) -> TrainingSet:
        rows = self.panel.read(panel_columns(self.names), categories=["ticker"])
        recipe = recipe_for(self.settings, self.model)
        return training_set(rows, self.returns.by_ticker("total_return"), self.names, recipe, self.settings.horizon)


TUNING_TRIALS = (
    MODEL
    | counts(trial="Its place in the search.", trees="Trees in a booster.", depth="Depth of a tree.")
    | floats(rate="Learning rate.", rank_ic="The mean over the folds.")
    | flags(chosen="The year's fits use it.")
)


@monthly_asset(group="models", columns=TUNING_TRIALS, per_model=True, part_of="oos_predictions", judges=True)
def tuning_trials(wanted: Wanted, training: Training, workers: Workers) -> Iterator[Partition]:
    """One row per trial of each January's search, scored on purged folds inside the training window."""
    januaries = [month for month in wanted if month.endswith("-01")]
    searches = workers.map(search, training.data(), map(training.job, januaries))
    for month in wanted:
        trials = next(searches) if month in januaries else []
        seconds = float(sum(trial.seconds for trial in trials))
        yield Partition(month, pd.DataFrame(trials) if trials else None, {"fit_seconds": seconds})


def _is_tuned(setup: Setup) -> bool:
    return setup.settings.model.tune != "off" and setup.spec.tunable


FITS = (
    MODEL
    | texts(feature="A column of normalised_panel.")
    | floats(gain="Its share of the fit's gain.")
    | flags(selected="It passed model.select.")
)


@monthly_asset(group="models", columns=FITS, per_model=True, part_of="oos_predictions")
def fits(
    wanted: Wanted,
    training: Training,
    estimator: EstimatorToFit,
    searches: Annotated[Months | None, Recent("tuning_trials", 11, when=_is_tuned)],
    workers: Workers,
) -> Iterator[Partition]:
    """One row per model and feature: its share of the gain in the month's fit. The saved model is attached."""
    best = searches.read().query("chosen").to_dict("records") if searches else []
    winners = {row["month"].year: {name: row[name] for name in TUNED} for row in best}
    jobs = [replace(training.job(month), tuned=winners.get(int(month[:4])), estimator=estimator) for month in wanted]
    data, suffix = training.data(), jobs[0].spec.learner.suffix
    for month, fit in zip(wanted, workers.map(fit_month, data, jobs), strict=True):
        if fit is None:
            yield Partition(month)
            continue
        metadata = {
            "training_rows": fit.rows,
            "training_months": len(fit.months),
            "training_window": " to ".join(months.from_number(int(number)) for number in fit.months[[0, -1]]),
            "features_used": int(fit.selected.sum()),
            "fit_seconds": fit.seconds,
        }
        rows = {"feature": data.names, "gain": fit.importance, "selected": fit.selected}
        yield Partition(month, rows, metadata, (fit.saved, suffix))
