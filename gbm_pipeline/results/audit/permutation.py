"""Refits on labels shuffled within each month. Nothing can be learned from them, so any IC is a leak."""

from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import month_slices, rank_correlation
from gbm_pipeline.engine.own_models import estimator_of
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.models.catalogue import MODELS, ModelSpec, specs_behind
from gbm_pipeline.models.data import TrainingSet
from gbm_pipeline.models.labels import panel_columns, training_set
from gbm_pipeline.models.recipes import recipe_for
from gbm_pipeline.models.walk_forward import FitJob, ScoreJob, fit_month, score_rows
from gbm_pipeline.results import Results
from gbm_pipeline.results.findings import Finding
from gbm_pipeline.results.picks import NOT_FEATURES

REFIT_MONTHS = 12
"""A monthly refit of every shuffle would take twelve times as long. The real labels get the same treatment."""
ALARM_Z = 4.0


def permutation(results: Results, permutations: int = 39) -> Finding:
    settings = results.settings
    fitted = [spec for spec in specs_behind(settings, [results.model(), *settings.models]) if spec.fitted]
    if not fitted:
        return Finding("Permutation", "pass", "No model here is fitted, so no label can leak into one.")
    # Built-in models share one training set and one walk-forward, so one stands for all; for an ensemble, its faster
    # member. A user's estimator can leak in ways of its own, so each is tested.
    first = MODELS[fitted[0].members[-1]] if fitted[0].members else fitted[0]
    found = [_test(results, spec, permutations) for spec in [first, *(s for s in fitted[1:] if s.estimator)]]
    worst = next((finding for finding in found if finding.status == "fail"), found[0])
    return replace(worst, details=tuple(line for finding in found for line in finding.details))


def _test(results: Results, spec: ModelSpec, permutations: int) -> Finding:
    settings, model = results.settings, spec.name
    unseen = {*NOT_FEATURES, *(name.lower() for name in settings.features.exclude)}
    names = [name for name in results.snapshot.columns["shap_values"] if name.lower() not in unseen]
    panel, returns = (
        results.table(table, last=results.last_judged, columns=columns, categories=["ticker"])
        for table, columns in (
            ("normalised_panel", panel_columns(names)),
            ("monthly_returns", ["month", "ticker", "total_return"]),
        )
    )
    data = training_set(panel, returns, names, recipe_for(settings.model, model), settings.model.horizon)
    judged = [number for number in map(months.number, results.scored_months) if number in data.month]
    if not judged:
        return Finding(
            "Permutation", "pass", "No scored month has a label yet outside any hold-out, so there is nothing to test."
        )
    # Trees that are held to known signs rank better than chance even on noise, which would pass for a leak.
    unsigned = settings.model.model_copy(update={"survivor_proof": False})
    job = partial(FitJob, model, settings=unsigned, device=settings.compute.device, estimator=estimator_of(spec))
    jobs = list(map(job, judged[::REFIT_MONTHS]))
    with closing(Workers(settings.compute)) as workers:
        (real, _), *shuffled = workers.map(partial(_mean_ics, jobs), data, [None, *range(permutations)])

    null, recalled = np.array(shuffled).T
    p_value = (1 + np.count_nonzero(null >= real)) / (1 + permutations)
    details = (
        f"{model}, refitted yearly, has a rank IC of {real:.3f} on the real labels: "
        f"p = {p_value:.3f} against {permutations} shuffles, whose ICs have a standard deviation of {null.std():.3f}.",
    )
    if _z(recalled) > ALARM_Z:
        summary = (
            f"{model} recalls the scored month's own shuffled labels (IC {recalled.mean():.3f}): it is in training."
        )
        return Finding("Permutation", "fail", summary, details)
    if (null == real).all():
        return Finding("Permutation", "pass", f"{model} takes nothing from its labels, so none can leak.", details)
    if _z(null) > ALARM_Z:
        return Finding(
            "Permutation", "fail", f"Fits of {model} on shuffled labels still have an IC of {null.mean():.3f}.", details
        )
    return Finding("Permutation", "pass", f"On shuffled labels the rank IC collapses to {null.mean():.3f}.", details)


def _z(values: np.ndarray) -> float:
    return values.mean() / (values.std(ddof=1) + 1e-12) * np.sqrt(len(values))


def _mean_ics(jobs: list[FitJob], real: TrainingSet, seed: int | None) -> tuple[float, float]:
    """Mean rank IC against the real labels over all months, and against the shuffled ones in the months of fits."""
    data = real
    if seed is not None:
        rng = np.random.default_rng(seed)
        order = np.concatenate([r.start + rng.permutation(r.stop - r.start) for r in month_slices(real.month).values()])
        data = real.relabelled(order)
    against_real, against_own = [], []
    for job in jobs:
        if (fit := fit_month(data, job)) is None:
            continue
        served = data.rows(job.month, job.month + REFIT_MONTHS - 1)
        scores = score_rows(data, ScoreJob(job.spec.learner, fit.saved, served, False, job.device))
        for month, rows in month_slices(data.month[served]).items():
            against_real.append(rank_correlation(scores[rows], real.percentile[served][rows]))
            if month == job.month:
                against_own.append(rank_correlation(scores[rows], data.percentile[served][rows]))
    return float(np.nan_to_num(against_real).mean()), float(np.nan_to_num(against_own).mean())
