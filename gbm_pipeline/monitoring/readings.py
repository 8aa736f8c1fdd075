"""What each monitor measures, and what it gives for a month."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Monitor(NamedTuple):
    measures: str
    spec: str
    """The format of its value and its threshold."""


MONITORS = {
    "prices": Monitor("Share of names whose price has vanished or stands still", ".0%"),
    "filings": Monitor("Fall in three months' filings from a year before", ".0%"),
    "macro": Monitor("Macro series without a current value", ".0f"),
    "features": Monitor("Distance of a feature's values from the most alike recent month's", ".2f"),
    "coverage": Monitor("Share of names that have lost a feature", ".0%"),
    "shap": Monitor("Share of SHAP importance that has moved to other features", ".0%"),
    "ic": Monitor("Rank IC over 12 months, against the floor of its earlier range", ".3f"),
    "risk": Monitor("Realised over predicted volatility, over 12 months", ".2f"),
    "loss": Monitor("The month's loss, in predicted standard deviations", ".1f"),
    "limits": Monitor("Limits that the month's book breaks", ".0f"),
}


class Reading(NamedTuple):
    value: float
    threshold: float
    alarm: str = ""
    """What was found and where to look, if the monitor fired."""


def at_most(value: float, threshold: float, alarm: str) -> Reading:
    return Reading(float(value), threshold, alarm if value > threshold else "")


def as_metadata(readings: Mapping[str, Reading]) -> dict[str, Any]:
    """Values stand alone, so that Dagster plots them."""
    return {
        **{name: reading.value for name, reading in readings.items()},
        "thresholds": {name: reading.threshold for name, reading in readings.items()},
        "alarms": {name: reading.alarm for name, reading in readings.items() if reading.alarm},
    }


def from_metadata(found: Mapping[str, Any]) -> dict[str, Reading]:
    return {
        name: Reading(found[name], found["thresholds"][name], found["alarms"].get(name, ""))
        for name in MONITORS
        if name in found
    }
