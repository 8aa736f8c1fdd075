"""The audit's tests that refit nothing."""

import numpy as np
import pandas as pd

from gbm_pipeline.portfolio.statistics import figure_or_undefined
from gbm_pipeline.portfolio.summary import summarise
from gbm_pipeline.results import Results, limits
from gbm_pipeline.results.findings import TOO_GOOD, Finding
from gbm_pipeline.results.own_scores import too_good, unaudited

FOLDS = 4


def too_good_to_be_true(results: Results) -> Finding:
    if alarms := results.alarms:
        return Finding(TOO_GOOD, "fail", "A feature seems to know the future.", tuple(how for _, how in alarms))
    for model in results.settings.models:
        if unaudited(results.settings, model):
            for fault in too_good(model, results.table("portfolio_report", model, last=results.last_judged)):
                return Finding(TOO_GOOD, "fail", f"{fault.headline}.", fault.details)
    if (ics := results.feature_ics.groupby("feature")["rank_ic"].mean().dropna()).empty:
        return Finding(TOO_GOOD, "pass", "No feature has met a month's returns yet.")
    best = ics.abs().idxmax()
    return Finding(
        TOO_GOOD, "pass", f"The strongest feature is {best} (rank IC {ics[best]:+.3f}), and being missing tells little."
    )


def stability(results: Results) -> Finding:
    """Each fold is out of sample already. Its first months are dropped, so that no label or book spans two folds."""
    settings, judged = results.settings, results.model() in results.judged_models
    if not judged:
        return Finding("Stability", "pass", f"Nothing to test: {results.why_no_returns}.")
    report, holdout = results.monthly(), settings.evaluation.holdout
    held_out = report["month"] >= pd.Timestamp(holdout or "2200")
    folds = np.array_split(np.flatnonzero(~held_out), FOLDS)
    periods = {f"Fold {n + 1}": report.iloc[rows[settings.model.horizon * (n > 0) :]] for n, rows in enumerate(folds)}
    details, ics = [], []
    for name, rows in (periods | {"Hold-out": report[held_out]}).items():
        if len(rows):
            found = summarise(rows, settings)
            ic, first, last = found.signal.rank_ic, rows["month"].min(), rows["month"].max()
            if name in periods and np.isfinite(ic.value):
                ics.append(ic.value)
            details.append(
                f"{name}, {first:%Y-%m} to {last:%Y-%m}: rank IC {figure_or_undefined(ic.value, '+.3f')} "
                f"(t = {figure_or_undefined(ic.t, '.1f')}), "
                f"net Sharpe {figure_or_undefined(found.net.sharpe.value, '+.2f')}."
            )
    if holdout is None:
        details.append("No hold-out is set; evaluation.holdout hides the last months while you choose settings.")
    elif not settings.evaluation.reveal:
        details.append(f"The hold-out from {holdout} stays hidden until evaluation.reveal is set.")
    positive = f"Rank IC is positive in {sum(ic > 0 for ic in ics)} of {len(ics)} fold{'s' * (len(ics) != 1)}."
    return Finding("Stability", "pass", positive if ics else "No fold has a rank IC.", tuple(details))


def survivorship(results: Results) -> Finding:
    details = limits.survivorship(results.snapshot, results.universe)
    summary = f"{len(details)} thing{'s' * (len(details) != 1)} to weigh." if details else "No sign of it."
    return Finding("Survivorship", "pass", summary, tuple(details))
