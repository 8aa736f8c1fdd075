"""Whether the features, and the model's use of them, are still what they were.

Arrays have months first, oldest to newest, then features. A monitor gives None while there are too few months.
"""

from collections.abc import Sequence

import numpy as np

from gbm_pipeline.monitoring.readings import Reading, at_most

FEATURE_MONTHS, USUAL_MONTHS = 24, 12
QUANTILES = 20
"""A feature that fewer names have is not judged."""
LARGEST_DISTANCE = 0.35
"""A shift of every name by one standard deviation gives 0.38, and values that collapse to a point give 0.5."""
LARGEST_COVERAGE_LOSS = 0.2
LARGEST_SHAP_SHIFT = 1 / 3


def quantiles(values: np.ndarray) -> np.ndarray:
    """From names by features to features by `QUANTILES`: the middle value of each equal slice of the known ones."""
    if len(values) < QUANTILES:
        return np.full((values.shape[1], QUANTILES), np.nan)
    known = np.count_nonzero(~np.isnan(values), axis=0)[:, None]
    places = ((np.arange(QUANTILES) + 0.5) / QUANTILES * known).astype(int)
    return np.where(known >= QUANTILES, np.take_along_axis(np.sort(values.T), places, axis=1), np.nan)


def feature_drift(by_month: np.ndarray, names: Sequence[str], from_prices: Sequence[bool]) -> Reading | None:
    """The Kolmogorov-Smirnov distance of each feature's `quantiles` from those of the most alike earlier month.

    Those `from_prices` are first centred, since the market shifts them for all names at once, which changes no rank.
    """
    recent = by_month[-1 - FEATURE_MONTHS :]
    recent = recent - recent[..., QUANTILES // 2, None] * np.array(from_prices)[:, None]
    now, earlier = recent[-1], recent[:-1]
    was_known = ~np.isnan(earlier[..., 0])
    if not (is_judged := ~np.isnan(now[:, 0]) & (was_known.sum(0) >= USUAL_MONTHS)).any():
        return None
    # Two distributions are this many steps apart when a quantile of one is below the other's that many places back.
    steps = np.zeros(was_known.shape)
    for back in range(QUANTILES):
        kept = QUANTILES - back
        steps += ((now[:, back:] < earlier[..., :kept]) | (earlier[..., back:] < now[:, :kept])).any(-1)
    distance = np.where(was_known, steps / QUANTILES, 1).min(0) * is_judged
    alarm = (
        f"The values of {names[distance.argmax()]} are unlike those of any of the last {FEATURE_MONTHS} months. "
        "Unless the market explains it, check the units and the source."
    )
    return at_most(distance.max(), LARGEST_DISTANCE, alarm)


def coverage_drift(known_shares: np.ndarray, names: Sequence[str]) -> Reading | None:
    """The largest fall in the share of names that have a feature, from its median over the year before."""
    if (year := _with_year_before(known_shares)) is None:
        return None
    now, usual = year[-1], np.median(year[:-1], axis=0)
    worst = (usual - now).argmax()
    alarm = f"{now[worst]:.0%} of the names have {names[worst]}, against {usual[worst]:.0%} before. Check its source."
    return at_most(max(usual[worst] - now[worst], 0), LARGEST_COVERAGE_LOSS, alarm)


def shap_drift(shares: np.ndarray, names: Sequence[str]) -> Reading | None:
    """Half the summed change in the features' shares of the absolute SHAP values, from last year's mean."""
    if (year := _with_year_before(shares)) is None:
        return None
    now, usual = year[-1], year[:-1].mean(0)
    change = np.abs(now - usual)
    most = change.argmax()
    alarm = (
        f"The model leans on other features than in the last year: {names[most]} has {now[most]:.0%} of the SHAP "
        f"importance, against {usual[most]:.0%}. See the report's SHAP tab."
    )
    return at_most(change.sum() / 2, LARGEST_SHAP_SHIFT, alarm)


def _with_year_before(by_month: np.ndarray) -> np.ndarray | None:
    year = by_month[-1 - USUAL_MONTHS :]
    return year if len(year) > USUAL_MONTHS and year.size and not np.isnan(year).any() else None
