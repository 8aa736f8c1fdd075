"""Errors that a user can fix. Front ends show their message as one line, without a traceback."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class GbmError(Exception):
    """A mistake in settings or data. The message names the cause and, where there is one, the fix."""


class NotFoundError(GbmError):
    """A ticker, model, month or table that the results do not hold."""


class DataCheckError(GbmError):
    """A month's data failed a check, so the month was not stored."""


class WrongCalendarError(GbmError):
    """The prices follow another exchange's trading days."""

    def __init__(self, message: str, likely: str = "") -> None:
        super().__init__(message)
        self.likely = likely


class DamagedError(GbmError):
    """A stored file is not what was written."""


class FetchError(GbmError):
    """Too little could be downloaded, so the stored data was left as it was."""


class OfflineError(FetchError):
    """A service did not answer at all."""


class NotYetError(GbmError):
    """A month has closed, but its prices have not all arrived. That needs nobody's attention."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, with the nearest spelling or the full choice."""
    choices = list(known)
    if close := get_close_matches(name, choices, n=1):
        return f"unknown {kind} {name!r}; did you mean {close[0]!r}?"
    return f"unknown {kind} {name!r}" + (f"; choose from {', '.join(choices)}" if 0 < len(choices) <= 25 else "")


def some(names: Collection[str], limit: int | None = 5) -> str:
    """The first few of `names`, and how many more there are."""
    shown = sorted(names)[:limit]
    return ", ".join(shown) + (f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else "")


def in_one_line(error: BaseException) -> str:
    """What a user's own code raised."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}".removesuffix(": ")
