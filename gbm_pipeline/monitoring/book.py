"""Whether the scores still rank, and the book keeps to its risk and its limits.

Series run from the first month to the one being judged. A monitor gives None while there are too few months.
"""

import numpy as np

from gbm_pipeline.monitoring.readings import Reading, at_most
from gbm_pipeline.portfolio.conflicts import advice

RECENT_MONTHS, FEWEST_EARLIER_MONTHS = 12, 24
IC_STANDARD_ERRORS = 2.0
"""An unchanged signal falls this far short in one month of forty. A wider range would miss half of the dead ones."""
LARGEST_RISK_RATIO = 1.6
"""Twelve normal returns of the predicted size exceed this three times in a thousand."""
LARGEST_LOSS = 4.0
CLIPPED_AT = 3.0
"""In standard deviations, so that no one month decides a year's figure."""
MAD_TO_DEVIATION = 1.4826


def without_outsized_losses(series: np.ndarray, surprises: np.ndarray) -> np.ndarray:
    """NaN in the months that `outsized_loss` reports, so that one crash does not sound other alarms for a year."""
    return np.where(-surprises > LARGEST_LOSS, np.nan, series)


def fading_ic(ics: np.ndarray) -> Reading | None:
    """The mean of the last 12 rank ICs, against the lowest that the mean and spread of the earlier ones allow."""
    known = ics[~np.isnan(ics)]
    if len(known) < RECENT_MONTHS + FEWEST_EARLIER_MONTHS or np.isnan(ics[-1]):
        return None
    middle = np.median(known[:-RECENT_MONTHS])
    reach = CLIPPED_AT * MAD_TO_DEVIATION * np.median(np.abs(known[:-RECENT_MONTHS] - middle))
    earlier, recent = np.split(known.clip(middle - reach, middle + reach), [-RECENT_MONTHS])
    error = earlier.std(ddof=1) * np.sqrt(1 / len(recent) + 1 / len(earlier))
    value, floor = float(recent.mean()), float(earlier.mean() - IC_STANDARD_ERRORS * error)
    alarm = (
        f"Rank IC is {value:.3f} over the last {RECENT_MONTHS} months, against {earlier.mean():.3f} before; "
        f"luck seldom takes it below {floor:.3f}. The signal may have faded."
    )
    return Reading(value, floor, alarm if value < floor else "")


def excess_risk(surprises: np.ndarray) -> Reading | None:
    """From each month's return over its predicted standard deviation."""
    recent = surprises[~np.isnan(surprises)][-RECENT_MONTHS:]
    if len(recent) < RECENT_MONTHS or np.isnan(surprises[-1]):
        return None
    ratio = (recent - np.median(recent)).clip(-CLIPPED_AT, CLIPPED_AT).std(ddof=1)
    alarm = f"The book has been {ratio:.1f} times as volatile as predicted over {RECENT_MONTHS} months. See `gbm risk`."
    return at_most(ratio, LARGEST_RISK_RATIO, alarm)


def outsized_loss(surprises: np.ndarray) -> Reading | None:
    if np.isnan(loss := -surprises[-1]):
        return None
    alarm = f"The month's loss was {loss:.1f} times the book's predicted monthly volatility. See `gbm risk`."
    return at_most(loss, LARGEST_LOSS, alarm)


def broken_limits(broken: str) -> Reading:
    """`broken` is `Forecast.limits_broken`."""
    return at_most(len(broken.split(", ")), 0, f"The limits conflict. {advice(broken)}") if broken else Reading(0.0, 0)
