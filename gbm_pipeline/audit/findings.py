"""The audit's tests that refit nothing."""

import numpy as np
import pandas as pd

from gbm_pipeline.arrays import centred_rank, correlation, month_numbers, month_slices
from gbm_pipeline.models.labels import forward_returns
from gbm_pipeline.portfolio.statistics import regress, worded
from gbm_pipeline.portfolio.summary import summarise
from gbm_pipeline.results import Results, limits
from gbm_pipeline.results.audit import Finding

IMPLAUSIBLE_IC = 0.15
"""About three times the best single factors on record."""
IMPLAUSIBLE_YEAR_IC = 0.6
IMPLAUSIBLE_GAP = 0.1
"""In return percentile, between names that lack a feature and names that have it."""
ALARM_T = 4.0
FEWEST_MONTHS = 6
FOLDS = 4


def too_good_to_be_true(results: Results) -> Finding:
    names = list(results.snapshot.factors)
    panel = results.table("normalised_panel", last=results.last_judged, columns=["month", "ticker", *names])
    returns = results.table("monthly_returns", last=results.last_judged, columns=["month", "ticker", "total_return"])
    forward = forward_returns(panel, returns, 1)
    panel, forward = panel[~np.isnan(forward)], forward[~np.isnan(forward)]
    by_month = [(rows, centred_rank(forward[rows])) for rows in month_slices(month_numbers(panel["month"])).values()]
    alarms, mean_ics = [], {}
    for name in names:
        values = panel[name].to_numpy()
        monthly = np.array([_ic_and_gap(values[rows], outcome) for rows, outcome in by_month]).reshape(-1, 2)
        ics, gaps = (series[~np.isnan(series)] for series in monthly.T)
        mean_ics[name] = ics.mean() if len(ics) else 0.0
        best_year = pd.Series(ics).rolling(12).mean().abs().max()
        if _is_sure(ics, IMPLAUSIBLE_IC):
            alarms.append(f"{name} has a mean rank IC of {ics.mean():+.2f}.")
        elif best_year > IMPLAUSIBLE_YEAR_IC:
            alarms.append(f"{name} has a rank IC of {best_year:.2f} in size over twelve months running.")
        if _is_sure(gaps, IMPLAUSIBLE_GAP):
            alarms.append(f"Names that lack {name} go on to rank {gaps.mean():+.0%} in return against the others.")
    if alarms:
        return Finding("Too good to be true", "fail", "A feature seems to know the future.", tuple(alarms))
    best = max(mean_ics, key=lambda name: abs(mean_ics[name]))
    summary = f"The strongest feature is {best} (rank IC {mean_ics[best]:+.3f}), and being missing tells little."
    return Finding("Too good to be true", "pass", summary)


def _ic_and_gap(values: np.ndarray, outcome: np.ndarray) -> tuple[float, float]:
    missing = np.isnan(values)
    gap = outcome[missing].mean() - outcome[~missing].mean() if 0 < missing.sum() < len(missing) else np.nan
    return correlation(values[~missing], outcome[~missing]), gap


def _is_sure(series: np.ndarray, size: float) -> bool:
    # A series that never varies has no t-statistic, and is as sure as can be.
    return len(series) >= FEWEST_MONTHS and abs(series.mean()) > size and not abs(regress(series)[1][0]) < ALARM_T


def stability(results: Results) -> Finding:
    """Each fold is out of sample already. Its first months are dropped, so that no label or book spans two folds."""
    settings, judged = results.settings, results.snapshot.files("portfolio_report", last=results.last_judged)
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
                f"{name}, {first:%Y-%m} to {last:%Y-%m}: rank IC {worded(ic.value, '+.3f')} "
                f"(t = {worded(ic.t, '.1f')}), net Sharpe {worded(found.net.sharpe.value, '+.2f')}."
            )
    if holdout is None:
        details.append("No hold-out is set; evaluation.holdout hides the last months while you choose settings.")
    elif not settings.evaluation.reveal:
        details.append(f"The hold-out from {holdout} stays hidden until evaluation.reveal is set.")
    positive = f"Rank IC is positive in {sum(ic > 0 for ic in ics)} of {len(ics)} fold{'s' * (len(ics) != 1)}."
    return Finding("Stability", "pass", positive if ics else "No fold has a rank IC.", tuple(details))


def survivorship(results: Results) -> Finding:
    details = limits.survivorship(results.snapshot, results.scored_months)
    summary = f"{len(details)} thing{'s' * (len(details) != 1)} to weigh." if details else "No sign of it."
    return Finding("Survivorship", "pass", summary, tuple(details))
