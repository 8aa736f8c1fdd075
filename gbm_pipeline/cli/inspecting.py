"""The command that describes a source before any fit: inspect."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
