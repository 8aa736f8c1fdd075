"""Sends each piece of news once to each address, and keeps what could not be delivered for the next time."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from gbm_pipeline.common import closes
from gbm_pipeline.notifications import delivery
from gbm_pipeline.store.files import digest, read_record, write_record

FILE, LOCK = "notifications.json", "notifications.lock"
FAILURE, ALARM, SUMMARY = TONES = "failure", "warning", "info"
"""In Apprise's words, the gravest first."""
# Enough to tell a few addresses apart, and too few to confirm a guess at one.
MARK_LENGTH = 4


@dataclass(frozen=True)
class News:
    key: str
    """News with the same key is the same news."""
    tone: str
    title: str
    """Holds no text from the data, since services treat titles as markup."""
    text: str
    written_at: str = ""
    reached: tuple[str, ...] = ()
    """Marks of the addresses that have it."""


@dataclass
class Outbox:
    waiting: list[News] = field(default_factory=list)
    sent: dict[str, str] = field(default_factory=dict)
    """Each key's tone."""


def post(root: Path, news: Iterable[News], recovered: bool, warn: Callable[[str], None]) -> None:
    """Send what is new and what was left over, as one message. Once `recovered`, an old failure would be news again."""
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / LOCK):
        outbox = read_record(root / FILE, Outbox) or Outbox()
        stored = replace(outbox)
        known, now = {*outbox.sent, *(item.key for item in outbox.waiting)}, f"{closes.now():%Y-%m-%d %H:%M %Z}"
        fresh = {item.key: item for item in news if item.key not in known}
        outbox.waiting = outbox.waiting + [
            replace(item, text=delivery.without_secrets(item.text), written_at=now) for item in fresh.values()
        ]
        _deliver(root, outbox, warn)
        if recovered:
            outbox.sent = {key: tone for key, tone in outbox.sent.items() if tone != FAILURE}
            # One that still waits for a dead address must not keep the next from the others.
            outbox.waiting = [replace(item, key=_as_over(item)) for item in outbox.waiting]
        if outbox != stored:
            write_record(root / FILE, outbox)


def _as_over(item: News) -> str:
    return item.key.removesuffix(over := f", over, of {item.written_at}") + over if item.tone == FAILURE else item.key


def _deliver(root: Path, outbox: Outbox, warn: Callable[[str], None]) -> None:
    marks = set()
    for number, address in enumerate(delivery.addresses(), 1):
        marks.add(mark := digest(address.encode())[:MARK_LENGTH])
        if not (due := [item for item in outbox.waiting if mark not in item.reached]):
            continue
        with suppress(OSError):  # A full disk is just what someone must hear of.
            write_record(root / FILE, outbox)
        if problem := delivery.send(address, *_as_message(root, due)):
            warn(f"Address {number} of {delivery.VARIABLE} was not notified: {problem}. The next run tries again.")
        else:
            outbox.waiting = [replace(i, reached=(*i.reached, mark)) if i in due else i for i in outbox.waiting]
    outbox.sent = outbox.sent | {item.key: item.tone for item in outbox.waiting if marks <= set(item.reached)}
    outbox.waiting = [item for item in outbox.waiting if item.key not in outbox.sent]


def _as_message(root: Path, due: Sequence[News]) -> tuple[str, str, str]:
    """Title, body and tone."""
    due = sorted(due, key=lambda item: TONES.index(item.tone))
    title = "; ".join(dict.fromkeys(item.title for item in due))
    parts = [f"{item.text}\n({item.written_at})" for item in due]
    return f"gbm: {title}", "\n\n".join([*parts, f"Data directory: {root}"]), due[0].tone
