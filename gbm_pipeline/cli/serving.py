"""Commands that start a front end: dashboard, serve."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
