"""How a table is declared."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from gbm_pipeline.config import Settings
from gbm_pipeline.months import Month

if TYPE_CHECKING:
    from gbm_pipeline.sources.source import Source

ALL_HISTORY = 1200


class Node(NamedTuple):
    """A table, or one model's share of it."""

    table: str
    model: str | None = None

    def __str__(self) -> str:
        return f"{self.table} ({self.model})" if self.model else self.table


@dataclass(frozen=True)
class Input:
    """Month T reads `table` from T - `back` to T - `lag`, and nothing before `since`. No input reaches past T."""

    table: str
    back: int = 0
    lag: int = 0
    model: str | None = None
    since: Month | None = None

    @property
    def node(self) -> Node:
        return Node(self.table, self.model)


@dataclass(frozen=True)
class Scope:
    """What a declaration may depend on."""

    settings: Settings
    source: Source
    model: str | None = None


@dataclass(frozen=True)
class Table:
    name: str
    group: str
    description: str
    step: str
    """`module:function` under `gbm_pipeline.steps`, called with a `StepContext` and the months to make."""
    columns: Callable[[Scope], dict[str, str]]
    """Name to text, float, int, bool or date. The store fills `month`, and `model` where `per_model`."""
    code: Sequence[str]
    """Files and folders of the package, besides the step's own, whose code decides the values."""
    inputs: Callable[[Scope], Sequence[Input]] = lambda scope: ()
    settings: Callable[[Scope], Any] = lambda scope: None
    """The settings that decide the values. Other values of them are stored side by side."""
    outside: Callable[[Scope], Any] = lambda scope: None
    """A signature of what is read from outside the store. When it changes, months are stale."""
    libraries: Sequence[str] = ()
    per_model: bool = False
    part_of: str | None = None
    """The asset that builds this table, where it is no asset of its own."""
    newest_only: bool = False
    """A run makes only its last month. Any other can still be asked for by name."""
    checks: Sequence[str] = ()
    """Names of the checks that the step applies; a month that fails one is not stored."""

    @property
    def asset(self) -> str:
        return self.part_of or self.name


def floats(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "float")
