"""Commands that judge results: stats, audit, compare."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
