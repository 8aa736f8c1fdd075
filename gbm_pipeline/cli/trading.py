"""Commands for this month's book: picks, explain."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
