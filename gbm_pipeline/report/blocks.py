"""What a tab is made of. Every string here is plain text, which each front end escapes for itself.

A block has a `name` if the Python API, the report's controls or its printed summary must find it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # Quick commands print numbers without loading NumPy.
    import pandas as pd

    from gbm_pipeline.portfolio.statistics import Estimate

Figure = dict[str, Any]
"""A plotly figure as plain data: building plotly's objects costs more than all the statistics."""

MISSING = "-"


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    reading: str
    """One sentence on how to read it."""
    figure: Figure
    wide: bool = False
    table: Table | None = None
    """The same numbers, for the terminal."""


@dataclass(frozen=True)
class Table:
    title: str
    reading: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)
    """The others hold numbers, and are aligned right."""
    wide: bool = False
    name: str = ""


@dataclass(frozen=True)
class Card:
    label: str
    value: str
    detail: str


@dataclass(frozen=True)
class Cards:
    cards: Sequence[Card]
    wide: bool = True
    name: str = ""


@dataclass(frozen=True)
class Notice:
    title: str
    lines: Sequence[str]
    tone: str = "plain"
    """plain, good, mixed, bad or caution."""
    label: str = ""
    wide: bool = False
    name: str = ""


@dataclass(frozen=True)
class Pick:
    cells: Sequence[str]
    values: Sequence[str | float]
    """The cells before rounding, to sort by and to export."""
    waterfall: Chart


@dataclass(frozen=True)
class Picks:
    title: str
    reading: str
    header: Sequence[str]
    rows: Sequence[Pick]
    text_columns: Sequence[int]
    file_name: str
    wide: bool = True
    name: str = "picks"


Block = Chart | Table | Cards | Notice | Picks


def table_of(title: str, reading: str, frame: pd.DataFrame, **columns: str | tuple[str, str]) -> Table:
    """`columns` are the frame's: one of text is given its heading, and one of numbers its heading and format."""
    cells = [
        frame[name].map(str) if isinstance(shown, str) else [number(value, shown[1]) for value in frame[name]]
        for name, shown in columns.items()
    ]
    header = [shown if isinstance(shown, str) else shown[0] for shown in columns.values()]
    text_columns = [at for at, shown in enumerate(columns.values()) if isinstance(shown, str)]
    return Table(title, reading, header, list(zip(*cells, strict=True)), text_columns)


def number(value: float | None, spec: str = ".3f") -> str:
    return MISSING if value is None or not math.isfinite(value) else format(value, spec)


def interval(estimate: Estimate, spec: str = ".3f") -> str:
    return MISSING if math.isnan(estimate.low) else f"{estimate.low:{spec}} to {estimate.high:{spec}}"


def with_interval(estimate: Estimate, spec: str = ".3f") -> str:
    return number(estimate.value, spec) + ("" if math.isnan(estimate.low) else f" ({interval(estimate, spec)})")
