"""Commands for the account and its track record: record, track."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
