"""What needs a person now. `gbm status --check` and the notifications both ask here."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.status import UNFINISHED, damage
from gbm_pipeline.monitoring.book import broken_limits
from gbm_pipeline.monitoring.readings import Reading, from_metadata
from gbm_pipeline.store.snapshot import Snapshot

GRACE_DAYS = 7
"""Days after a month's end by which its prices are due."""


@dataclass(frozen=True)
class Alarm:
    """`name` and `month` identify it: a fault that lasts is a new alarm only in a new month."""

    name: str
    month: Month
    message: str


def needs_attention(catalog: Catalog) -> list[Alarm]:
    """Overdue data, failed checks or a failed run, damage, and the newest published month's alarms."""
    active = Snapshot.read(catalog.store.root)
    month, readings = newest_readings(active)
    lost = " ".join(damage(catalog))
    return [
        *overdue(catalog),
        *(_failed_checks(catalog) or _failed_run(catalog, active)),
        *[Alarm("damage", catalog.months[-1], lost)] * bool(lost),
        *(Alarm(name, month, reading.alarm) for name, reading in readings.items() if reading.alarm),
    ]


def newest_readings(snapshot: Snapshot | None, until: Month = "9999") -> tuple[Month, dict[str, Reading]]:
    """The last month that was monitored, and its readings. Both are empty if there is none."""
    if snapshot is None or not (monitored := [month for month in snapshot.months("monitors") if month <= until]):
        return "", {}
    readings = from_metadata(snapshot.metadata["monitors"][month := monitored[-1]])
    # Where this book exists it is the one to trade. It uses today's closes, so it is no part of the table.
    if floored := snapshot.metadata.get("floored_holdings", {}).get(month):
        readings["limits"] = broken_limits(floored.get("limits_broken", ""))
    return month, readings


def overdue(catalog: Catalog) -> Iterator[Alarm]:
    settings, last = catalog.settings, catalog.months[-1]
    due = min(months.shift(months.of(months.today() - timedelta(GRACE_DAYS)), -1), settings.end or "9999")
    if settings.source != "demo" and last < due:
        cure = (
            "`gbm run` downloads it" if settings.source == "live" else f"update it, or set end = {last} for an archive"
        )
        yield Alarm("overdue", due, f"The source ends with {last}, though {due} is over; {cure}.")


def _failed_checks(catalog: Catalog) -> list[Alarm]:
    """The first month that fails each check, since later ones wait for it."""
    first: dict[str, Alarm] = {}
    for asset in catalog.assets:
        for month, failed in catalog.store.failures(asset).items():
            for check, words in failed.items() if month <= (catalog.settings.end or month) else ():
                first.setdefault(check, Alarm(check, month, f"{words}."))
    return list(first.values())


def _failed_run(catalog: Catalog, active: Snapshot | None) -> list[Alarm]:
    last = min(catalog.months[-1], catalog.settings.end or "9999")
    if catalog.store.has_writer():
        return []
    if (catalog.store.root / UNFINISHED).exists():
        return [Alarm("run", last, "The last run failed or was stopped; `gbm run` finishes it, or says why it cannot.")]
    if active is None or active.months("holdings")[-1:] < [last]:
        return [Alarm("run", last, f"No run has published a book for {last}; `gbm run` makes it.")]
    return []
