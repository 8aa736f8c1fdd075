"""Commands for live data: init, fetch."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
