"""The command that judges single factors: factor."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
