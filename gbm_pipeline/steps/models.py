"""Tuning, fits, scores and SHAP values."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gbm_pipeline import months
from gbm_pipeline.arrays import month_numbers, month_slices
from gbm_pipeline.graph.features import explained_factors, feature_names
from gbm_pipeline.models.catalogue import MODELS
from gbm_pipeline.models.data import Features, TrainingSet
from gbm_pipeline.models.labels import panel_columns, training_set
from gbm_pipeline.models.recipes import recipe_for
from gbm_pipeline.models.tuning import TUNED, search
from gbm_pipeline.models.walk_forward import FitJob, average_vintages, fit_month
from gbm_pipeline.months import Month
from gbm_pipeline.steps.checks import check_additivity
from gbm_pipeline.steps.context import Partition, StepContext, by_month, chunks

CHUNK_MONTHS = 60
Output = tuple[Month, Any, np.ndarray | None, dict[str, Any]]
"""A month, its tickers, their scores or SHAP values if it has any, and metadata."""


def load_training_set(context: StepContext, wanted: Sequence[Month]) -> TrainingSet:
    names, settings = feature_names(context.scope, context.model), context.settings.model
    recipe = recipe_for(settings, context.model)

    def load() -> TrainingSet:
        panel = context.read("normalised_panel", wanted, panel_columns(names), categories=["ticker"])
        returns = context.read("monthly_returns", wanted, ["month", "ticker", "total_return"], categories=["ticker"])
        return training_set(panel, returns, names, recipe, settings.horizon)

    return context.shared("training set", (names, wanted[-1]), load)


def fit_jobs(context: StepContext, wanted: Sequence[Month]) -> list[FitJob]:
    """Each month's job, with the winner of its year's search where there was one."""
    winners = {}
    if context.node.table == "fits" and context.settings.model.tune != "off" and MODELS[context.model].tunable:
        trials = context.read("tuning_trials", wanted)
        winners = {row["month"].year: {n: row[n] for n in TUNED} for row in trials[trials["chosen"]].to_dict("records")}
    settings, device = context.settings.model, context.settings.compute.device
    return [FitJob(context.model, months.number(m), settings, device, winners.get(int(m[:4]))) for m in wanted]


def tuning_trials(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    januaries = [month for month in wanted if month.endswith("-01")]
    searches = context.workers.map(search, load_training_set(context, wanted), fit_jobs(context, januaries))
    for month in wanted:
        trials = next(searches) if month in januaries else None
        seconds = sum(trial["seconds"] for trial in trials or [])
        yield Partition(month, pd.DataFrame(trials) if trials else None, {"fit_seconds": seconds})


def fits(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    data, suffix = load_training_set(context, wanted), MODELS[context.model].learner.suffix
    for month, fit in zip(wanted, context.workers.map(fit_month, data, fit_jobs(context, wanted)), strict=True):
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


def oos_predictions(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    is_ensemble = MODELS[context.model].members
    outputs = _mean_of_members(context, wanted, ["score"]) if is_ensemble else _from_fits(context, wanted, False)
    for month, tickers, scores, metadata in outputs:
        yield Partition(month, None if scores is None else {"ticker": tickers, "score": scores.ravel()}, metadata)


def shap_values(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    columns = [*(factor.name for factor in explained_factors(context.scope)), "base_value"]
    if MODELS[context.model].members:
        names, outputs = columns, _mean_of_members(context, wanted, columns)
    else:
        names, outputs = [*feature_names(context.scope, context.model), "base_value"], _from_fits(context, wanted, True)
    scores = context.read("oos_predictions", wanted, ["month", "score"], model=context.model)
    for (month, tickers, values, _), (_, scored) in zip(outputs, by_month(scores, wanted), strict=True):
        if values is None:
            yield Partition(month)
            continue
        error = float(np.abs(values.sum(1) - scored["score"].to_numpy()).max())
        check_additivity(month, context.model, error)
        rows = dict.fromkeys(columns, np.zeros(len(values))) | dict(zip(names, values.T, strict=True))
        yield Partition(month, {"ticker": tickers, **rows}, {"additivity_error": error})


def _from_fits(context: StepContext, wanted: Sequence[Month], explain: bool) -> Iterator[Output]:
    names, spec = feature_names(context.scope, context.model), MODELS[context.model]

    def load() -> tuple[Any, Features, np.ndarray]:
        panel = context.read("normalised_panel", wanted, ["month", "ticker", *names])
        known = panel[names].notna().to_numpy().mean(1) if names else np.ones(len(panel))
        return panel["ticker"].array, Features.from_panel(panel, names), known

    tickers, features, known = context.shared("features", (names, wanted[0], wanted[-1]), load)
    fitted, root = context.manifests("fits", wanted), context.catalog.store.root
    saved = {months.number(m): (root / fit.attachment).read_bytes() for m, fit in fitted.items() if fit.attachment}
    vintages = recipe_for(context.settings.model, spec.name, spec.fitted).vintages
    device = context.settings.compute.device
    averages = average_vintages(features, spec.name, saved, vintages, context.workers.map, explain, device)
    for month in wanted:
        rows = features.rows(months.number(month), months.number(month))
        if rows.stop == rows.start or months.number(month) not in saved:
            yield month, None, None, {}
            continue
        _, values, count = next(averages)
        metadata = {
            "fits_averaged": count,
            "coverage": float(known[rows].mean()),
            "saved_model": fitted[month].attachment,
        }
        yield month, tickers[rows], values, fitted[month].metadata | metadata


def _mean_of_members(context: StepContext, wanted: Sequence[Month], columns: list[str]) -> Iterator[Output]:
    members = MODELS[context.model].members
    for chunk in chunks(wanted, CHUNK_MONTHS):
        frames = [context.read(context.node.table, chunk, ["month", "ticker", *columns], model) for model in members]
        mean = np.mean([frame[columns].to_numpy() for frame in frames], axis=0)
        rows_of = month_slices(month_numbers(frames[0]["month"]))
        for month in chunk:
            rows = rows_of.get(months.number(month))
            yield (month, frames[0]["ticker"].array[rows], mean[rows], {}) if rows else (month, None, None, {})
