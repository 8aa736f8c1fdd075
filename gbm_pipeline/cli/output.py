"""Tables, numbers and CSV for the terminal. Users' text is never read as markup or as a formula."""

import csv
import math
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gbm_pipeline.common.spreadsheets import as_text

PIPED_WIDTH = 200
CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    return Console(
        stderr=stderr, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else PIPED_WIDTH
    )


def printable(text: str) -> str:
    """Without the control characters by which a file could command the terminal."""
    return CONTROL.sub(" ", text)


def say(text: str = "", style: str | None = None, stderr: bool = False) -> None:
    console(stderr).print(printable(text), style=style, soft_wrap=True)


def number(value: float | None, spec: str = ".3f") -> str:
    return "-" if value is None or math.isnan(value) else format(value, spec)


def interval(estimate: Any, spec: str = ".3f") -> str:
    """An `Estimate` as `value (low to high)`."""
    reach = "" if math.isnan(estimate.low) else f" ({estimate.low:{spec}} to {estimate.high:{spec}})"
    return number(estimate.value, spec) + reach


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None, left: Sequence[int] = (0,)
) -> None:
    """Columns are right-aligned but for those at the positions in `left`."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True, padding=(0, 1))
    for position, name in enumerate(header):
        table.add_column(Text(printable(name)), justify="left" if position in left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell)).replace("\n", " ")) for cell in row))
    if title:
        say(title, "bold")
    console().print(table)
    say()


def write_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_cell, header))
    writer.writerows(map(_csv_cell, row) for row in rows)


def _csv_cell(cell: Any) -> Any:
    return printable(as_text(cell)) if isinstance(cell, str) else None if cell != cell else cell
