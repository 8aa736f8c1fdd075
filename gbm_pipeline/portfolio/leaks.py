"""The too-good-to-be-true test: a feature that ranks next month's returns better than any honest one can."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import centred_rank, month_numbers, month_slices, ratio
from gbm_pipeline.factors.registry import factors_in, set_names
from gbm_pipeline.models.labels import forward_returns
from gbm_pipeline.portfolio.statistics import regress

HONEST_IC = 0.075
"""The best single factor on the real markets that were measured."""
IMPLAUSIBLE_IC, IMPLAUSIBLE_OWN_IC = 0.15, 0.085
"""A user's own feature is held to the lower one, since nothing else checks its dates."""
STEADY = 2.0
"""A true factor has good and bad months. A leak's IC has under this many times the variance of chance."""
IMPLAUSIBLE_RUNS = {12: 0.35, 6: 0.45, 3: 0.7, 2: 0.8}
"""Months running, and about one and a half times the highest mean IC that an honest factor had over them."""
IMPLAUSIBLE_GAP = 0.1
"""In return percentile, between names that lack a feature and names that have it."""
ALARM_T = 4.0
FEWEST_MONTHS = 6


def feature_ics(panel: pd.DataFrame, returns: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The rows of `feature_ic`, from rows of `normalised_panel` and of `monthly_returns`.

    Columns: month (earned), feature, rank_ic over the `known` names, and missing_gap, the mean return percentile of the
    `missing` names less that of the others. Either figure is NaN where it is undefined.
    """
    forward = forward_returns(panel, returns, 1)
    judged = ~np.isnan(forward)
    values, forward = panel[list(names)].to_numpy()[judged], forward[judged]
    months, columns = (
        month_slices(month_numbers(panel["month"])[judged]),
        ["rank_ic", "missing_gap", "known", "missing"],
    )
    figures = [_month_figures(values[rows], centred_rank(forward[rows])) for rows in months.values()]
    earned = np.repeat(np.array(list(months), int) + 1, len(names)).astype("datetime64[M]").astype("datetime64[ms]")
    frame = pd.DataFrame(np.concatenate(figures or [np.empty((0, len(columns)))]), columns=columns)
    return frame.assign(month=earned, feature=list(names) * len(months))


def _month_figures(values: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    is_known = ~np.isnan(values)
    known, missing, outcomes = is_known.sum(0), (~is_known).sum(0), outcome[:, None] * is_known
    x, y = (np.where(is_known, v - ratio(np.nansum(v, 0), known), 0) for v in (values, outcomes))
    spread = (x * x).sum(0) * (y * y).sum(0)
    ic = ratio((x * y).sum(0), np.sqrt(spread) * (spread > 1e-20) * (known >= 3))
    gap = ratio(outcome.sum() - outcomes.sum(0), missing) - ratio(outcomes.sum(0), known)
    return np.column_stack([ic, gap, known, missing])


def alarms(ics: pd.DataFrame, implausible_own: float = IMPLAUSIBLE_OWN_IC) -> Iterator[tuple[str, str]]:
    """Each feature that seems to know the future, with a sentence that says how. `ics` is as `feature_ics` gives it."""
    ic, gap, known, missing = ics[["rank_ic", "missing_gap", "known", "missing"]].to_numpy().T
    built_in = {factor.name for factor in factors_in(set_names())}
    for name, rows in ics.groupby("feature", sort=False).indices.items():
        rated, split = rows[~np.isnan(ic[rows])], rows[~np.isnan(gap[rows])]
        by_chance, implausible = 1 / (known[rated] - 1), IMPLAUSIBLE_IC if name in built_in else implausible_own
        is_steady = len(rated) and ic[rated].var() < STEADY * by_chance.mean()
        if _is_sure(ic[rated], by_chance, implausible, implausible / 2 if is_steady else HONEST_IC):
            yield name, f"{name} has a mean rank IC of {ic[rated].mean():+.3f}."
        elif run := _implausible_run(ic[rated], by_chance):
            yield name, f"{name} has a rank IC of {run[1]:.2f} in size over {run[0]} months running."
        if _is_sure(gap[split], (1 / known[split] + 1 / missing[split]) / 12, IMPLAUSIBLE_GAP, IMPLAUSIBLE_GAP / 2):
            yield name, f"Names that lack {name} go on to rank {gap[split].mean():+.0%} in return against the others."


def _is_sure(series: np.ndarray, by_chance: np.ndarray, size: float, honest: float) -> bool:
    """The mean is beyond `size`, and surely beyond `honest`. `by_chance` is each month's variance with no effect."""
    if len(series) < FEWEST_MONTHS or (mean := abs(series.mean())) <= size:
        return False
    error = np.fmax(mean / abs(regress(series)[1][0]), np.sqrt(by_chance.sum()) / len(series))
    return bool(mean - honest > ALARM_T * error)


def _implausible_run(ics: np.ndarray, by_chance: np.ndarray) -> tuple[int, float] | None:
    for months, size in IMPLAUSIBLE_RUNS.items():
        if len(ics) >= months:
            mean, variance = (np.convolve(series, np.ones(months), "valid") / months for series in (ics, by_chance))
            # A handful of names can line up by chance, and there are many runs to try.
            if (is_odd := np.abs(mean) > np.maximum(size, (ALARM_T + 1) * np.sqrt(variance / months))).any():
                return months, float(np.abs(mean[is_odd]).max())
    return None
