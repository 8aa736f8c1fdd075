"""Blocks, tables and CSV for the terminal. Users' text is never read as markup or as a formula."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gbm_pipeline.common.spreadsheets import as_text
from gbm_pipeline.report import blocks
from gbm_pipeline.report.blocks import number as number

PIPED_WIDTH = 200
WRAPPED_WIDTH = 24
"""A column of text may wrap down to this width. Numbers never wrap."""
TONES = {"good": "green", "mixed": "yellow", "caution": "yellow", "bad": "red"}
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


def say_wrapped(text: str, style: str | None = None) -> None:
    """Like `say`, for sentences: a terminal breaks them between words."""
    screen = console()
    screen.print(printable(text), style=style, soft_wrap=not screen.is_terminal)


def show_blocks(shown: Iterable[blocks.Block]) -> None:
    """A chart is shown as its table, if it has one."""
    for block in shown:
        if isinstance(block, blocks.Chart) and block.table:
            show_blocks([block.table])
        elif isinstance(block, blocks.Table):
            say_wrapped(block.title, "bold")
            if block.reading:
                say_wrapped(block.reading, "dim")
            show_table(block.header, block.rows, left=block.text_columns)
        elif isinstance(block, blocks.Cards):
            show_table([], [(card.label, card.value, card.detail) for card in block.cards], left=(0, 2))
        elif isinstance(block, blocks.Notice):
            if heading := ": ".join(filter(None, [block.label, block.title])):
                say_wrapped(heading, "bold")
            for line in block.lines:
                say_wrapped(line, TONES.get(block.tone))
            say()


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None, left: Sequence[int] = (0,)
) -> None:
    """Columns are right-aligned but for those at the positions in `left`. Those that do not fit follow below."""
    cells = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in rows]
    names = [printable(name) for name in header] or [""] * max(map(len, cells), default=0)
    widths = []
    for at, name in enumerate(names):
        widest = max((cell_len(row[at]) for row in cells), default=0)
        widths.append(max([min(widest, WRAPPED_WIDTH) if at in left else widest, *map(cell_len, name.split())]))
    if title:
        say_wrapped(title, "bold")
    screen = console()
    for part in _parts(widths, left, screen.width):
        table = Table(
            box=box.SIMPLE_HEAD, show_header=bool(header), show_edge=False, pad_edge=False, padding=(0, 0, 0, 1)
        )
        tight = sum(max(widths[at], len(names[at])) + 2 for at in part) > screen.width
        for at in part:
            width = None if at in left else widths[at] if tight else max(widths[at], len(names[at]))
            table.add_column(Text(names[at]), justify="left" if at in left else "right", overflow="fold", width=width)
        for row in cells:
            table.add_row(*(Text(row[at]) for at in part))
        screen.print(table)
        say()


def _parts(widths: Sequence[int], left: Sequence[int], room: int) -> Iterator[list[int]]:
    """Runs of columns that fit in `room`, each after the one or two columns that name the row."""
    labels = [0, 1][: min(1 + (0 in left and 1 in left), len(widths))]
    part = labels
    for at in range(len(labels), len(widths)):
        if part != labels and sum(widths[column] + 2 for column in (*part, at)) - 2 > room:
            yield part
            part = labels
        part = [*part, at]
    yield part


def write_csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_cell, header))
    writer.writerows(map(_csv_cell, row) for row in rows)


def _csv_cell(cell: Any) -> Any:
    return printable(as_text(cell)) if isinstance(cell, str) else None if cell != cell else cell
