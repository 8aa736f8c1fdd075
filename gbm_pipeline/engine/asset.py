"""What an asset is: a function whose parameters declare all that it may read, and which yields a table by month."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, get_type_hints

from gbm_pipeline.config import Settings
from gbm_pipeline.engine.checks import Check
from gbm_pipeline.engine.needs import Call, Need, Setup, need_of
from gbm_pipeline.engine.stored_months import Partition


class Column(NamedTuple):
    kind: str
    """text, float, int, bool or date."""
    description: str


Columns = Mapping[str, Column]


def _columns_of(kind: str) -> Callable[..., dict[str, Column]]:
    return lambda **described: {name: Column(kind, description) for name, description in described.items()}


texts, floats, counts, flags, days = map(_columns_of, ("text", "float", "int", "bool", "date"))
MONTH = days(month="The first day of the partition's month.")
TICKER = texts(ticker="The stock, as the source spells it.")
MODEL = texts(model="The model or rule.")


class Inputs:
    """The base of a dataclass of parameters that several assets share. Its fields declare needs as parameters do."""


def _parameters(function: Callable[..., object]) -> dict[str, Any]:
    hints = get_type_hints(function, include_extras=True)
    return {name: hints.get(name) for name in inspect.signature(function).parameters}


def _is_inputs(hint: object) -> bool:
    return isinstance(hint, type) and issubclass(hint, Inputs)


@dataclass(frozen=True)
class Asset:
    compute: Callable[..., Iterator[Partition]]
    group: str
    columns: Columns | Callable[[Setup], Columns]
    """The store adds `month`, and fills `model` where `per_model`."""
    checks: Sequence[Check] = ()
    per_model: bool = False
    part_of: str | None = None
    """The asset that builds this table as it needs it. Dagster shows only that one."""
    from_start: bool = False
    """It begins at `start`. Other assets are history, and begin where the source does."""
    newest_only: bool = False
    """A run makes only its last month."""
    on_request: bool = False
    """`gbm run` makes it only if another asset reads it."""
    judges: bool = False
    """It shows how well the scores did, so a hold-out hides it."""
    keeps_empty: bool = False
    """A month with metadata but no rows is shown to readers: to hold nothing is an instruction too."""

    @property
    def name(self) -> str:
        return self.compute.__name__

    @property
    def owner(self) -> str:
        return self.part_of or self.name

    @property
    def description(self) -> str:
        return " ".join((self.compute.__doc__ or "").split())

    @cached_property
    def needs(self) -> dict[str, Need]:
        """By parameter, or as `parameter.field` for `Inputs`."""
        hints: dict[str, Any] = {}
        for name, hint in _parameters(self.compute).items():
            hints |= {f"{name}.{n}": h for n, h in _parameters(hint).items()} if _is_inputs(hint) else {name: hint}
        return {name: need_of(hint, f"{self.name}({name})") for name, hint in hints.items()}

    def arguments(self, call: Call) -> dict[str, object]:
        supplied = {name: need.supply(call) for name, need in self.needs.items()}
        return {
            name: hint(*(supplied[f"{name}.{n}"] for n in _parameters(hint))) if _is_inputs(hint) else supplied[name]
            for name, hint in _parameters(self.compute).items()
        }

    def columns_in(self, setup: Setup) -> Columns:
        return {**MONTH, **(self.columns(setup) if callable(self.columns) else self.columns)}

    def is_hidden(self, settings: Settings, month: str) -> bool:
        evaluation = settings.evaluation
        return self.judges and not evaluation.reveal and month >= (evaluation.holdout or "9999")


def monthly_asset(**declared: Any) -> Callable[[Callable[..., Iterator[Partition]]], Asset]:
    """Make a function an asset of its name, described by its docstring. The keywords are `Asset`'s fields.

    Its lineage, partition mappings, key and code version all follow from its parameters and its imports.
    """
    return lambda compute: Asset(compute, **declared)


Graph = Mapping[str, Asset]
"""Every table by name, with those that are part of another asset."""
