"""What a run or a tick of the schedule has to tell."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from gbm_pipeline.common import months
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.errors import DataCheckError, FetchError, GbmError, NotYetError
from gbm_pipeline.notifications import delivery
from gbm_pipeline.notifications.outbox import ALARM, FAILURE, SUMMARY, News, post
from gbm_pipeline.results import Results, cautions
from gbm_pipeline.results.attention import needs_attention
from gbm_pipeline.store.files import digest_of
from gbm_pipeline.store.snapshot import Snapshot

RANDOM_NAME = re.compile(r"[0-9a-f]{16,}")
"""As of a temporary file, which would make the same failure look new each time."""


def notify(
    root: Path,
    warn: Callable[[str], None],
    errors: Sequence[Exception] = (),
    published: Snapshot | None = None,
    catalog: Callable[[], Catalog] | None = None,
) -> None:
    """Tell of `errors`, of the month that a whole run `published`, and of the catalog's alarms. Never raises."""
    try:
        if not delivery.addresses():
            return
        news = [_failure(error) for error in errors if not isinstance(error, NotYetError)]
        # What has failed the run may well keep the rest from being read, and must still be told.
        for items in (_summary(published), _alarms(catalog)):
            try:
                news += items
            except Exception as error:
                news += [] if errors else [_failure(error)]
        post(root, news, recovered=bool(published) and all(item.tone != FAILURE for item in news), warn=warn)
    except Exception as error:
        warn(f"Notifications could not be handled: {_in_words(error)}")


def _in_words(error: Exception) -> str:
    """The text of an error that is not ours may hold anything, so it stays on the machine."""
    if isinstance(error, GbmError | OSError):
        return " ".join(str(error).split())
    return f"an unexpected {type(error).__name__}; the run's output or Dagster's log has the details"


def _failure(error: Exception) -> News:
    words = _in_words(error)
    if isinstance(error, FetchError):
        # Which names are missing, and why, changes with every try.
        return News("download", FAILURE, "the download failed", f"The download failed: {words}")
    title = "a check failed" if isinstance(error, DataCheckError) else "the run failed"
    key = f"failure {digest_of(RANDOM_NAME.sub('', delivery.without_secrets(words)))}"
    return News(key, FAILURE, title, f"{title.capitalize()}: {words}\nThe last published results stand.")


def _alarms(open_catalog: Callable[[], Catalog] | None) -> Iterator[News]:
    if open_catalog is None:
        return
    catalog = open_catalog()
    # The run that failed has told of these itself.
    told = {"run", *(check.name for asset in catalog.graph.values() for check in asset.checks if check.blocking)}
    for alarm in needs_attention(catalog):
        if alarm.name not in told:
            text = f"Alarm for {alarm.month}, {alarm.name}: {alarm.message}"
            yield News(f"alarm {alarm.name} {alarm.month}", ALARM, "something needs attention", text)


def _summary(snapshot: Snapshot | None) -> Iterator[News]:
    if snapshot is None or not snapshot.months("holdings"):
        return
    results = Results(snapshot)
    month, has_returns = results.scored_months[-1], snapshot.files("portfolio_report", last=results.last_judged)
    orders = "" if cautions.months_old(month) else " The orders are ready: `gbm picks` lists them."
    lines = [cautions.timing(month) + orders, *cautions.about_book(results, None, month)]
    lines += cautions.conflicts(results, None, month)
    if has_returns and results.last_judged == month:
        lines.append(
            f"In {month} the backtest's book returned {results.monthly()['net_return'].iloc[-1]:+.2%} after costs."
        )
    verdict = results.verdict().headline if has_returns else f"none, as {results.why_no_returns}"
    lines += [f"Verdict on {results.model()}: {verdict}.", *results.limits()]
    key = f"summary {month} {digest_of(snapshot.settings.source)}"
    yield News(key, SUMMARY, f"the book for {months.shift(month, 1)} is made", "\n".join(lines))
