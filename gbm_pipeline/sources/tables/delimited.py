"""A text table: its separator, the header among any title rows, and its columns as text.

Arrow parses the rows. The header is found here, since DuckDB's and Python's sniffers fail on titles and footers.
"""

import copy
import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tables.headings import locate
from gbm_pipeline.sources.tables.packed import is_packed, open_unpacked

SEPARATORS = ",;\t|"
HEAD_LINES = 60
MAX_LINE_CHARACTERS = 1_000_000
BLOCK_BYTES = 4 * MAX_LINE_CHARACTERS
PIECE_BYTES = 32_000_000
MAX_FILE_BYTES = 10_000_000_000
REMARK = re.compile(r'\s*"?(#|```|(source|notes?):|downloaded from)', re.IGNORECASE)
NO_REMARK = r"^#(\d+|N/A.*|[A-Z/0]+[!?])$"
"""Row numbers, and a spreadsheet's errors."""
STARTS_AS_NUMBER = re.compile(r"[-+$]?\d[\d.,:/ -]*($|[T+])")


class DelimitedFile:
    def __init__(self, path: Path, known: Sequence[str], content: bytes | None = None) -> None:
        """The header is the row near the top that has the most of the `known` column names.

        `content` stands in for the file's own, where that is no text.
        """
        self.path, self.content = path, content
        self._piece: bytes | None = None
        self._has_header = True
        with io.TextIOWrapper(self._open(), encoding="utf-8-sig") as file:
            lines = list(islice(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), HEAD_LINES))
        if any(len(line) == MAX_LINE_CHARACTERS for line in lines):
            raise GbmError(f"{path} has a line longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
        unquoted = re.sub(r'"[^"\n]*"', "", "".join(lines)).splitlines()
        self.separator = max(SEPARATORS, key=lambda separator: _lines_in_agreement(unquoted, separator))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        rows = [(reader.line_num, cells) for row in reader if any(cells := [cell.strip() for cell in row])]
        self.head = [cells for _, cells in rows] or [[]]
        """The first rows that are not blank. `header_row` and `first_row` count in it."""
        self._last_lines, self._is_whole = [line for line, _ in rows], len(lines) < HEAD_LINES
        self.header_row = max(range(len(self.head)), key=lambda row: _likeness_to_header(self.head[row], known))
        self.headings = self.head[self.header_row]
        self.first_row = self.header_row + 1

    @property
    def is_empty(self) -> bool:
        return self._is_whole and not self.head[self.first_row :]

    def skip_units(self, keys: Sequence[int]) -> None:
        """Pass over a row under the header that has neither a digit nor anything in the `keys` columns."""
        for row in self.head[self.first_row : self.first_row + 1]:
            has_key = any("".join(row[at : at + 1]).strip("-") for at in keys)
            if keys and not has_key and not re.search(r"\d", "".join(row)):
                self.first_row += 1

    def pieces(self) -> Iterator["DelimitedFile"]:
        """Runs of whole rows, each read like the file itself, so that a large one is never all in memory as text."""
        with self._open() as stream:
            text, size = b"", 0
            while block := stream.read(PIECE_BYTES):
                text, is_first = text + block, size == len(text)
                if (size := size + len(block)) > MAX_FILE_BYTES:
                    raise GbmError(f"{self.path} unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes")
                if end := _end_of_rows(text) if len(block) == PIECE_BYTES else len(text):
                    yield self._with_piece(text[:end], is_first)
                    text = text[end:]
                elif len(text) > PIECE_BYTES + MAX_LINE_CHARACTERS:
                    raise GbmError(
                        f"{self.path} has a line longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
                    )
            if text:
                yield self._with_piece(text, size == len(text))

    def _with_piece(self, text: bytes, has_header: bool) -> "DelimitedFile":
        piece = copy.copy(self)
        piece._piece, piece._has_header = text, has_header
        return piece

    def _open(self) -> IO[bytes]:
        return open_unpacked(self.path) if self.content is None else io.BytesIO(self.content)

    def columns(self, positions: Sequence[int], short_rows: bool = False) -> Iterator[pa.ChunkedArray]:
        if self.is_empty:
            return iter([pa.chunked_array([], pa.large_string())] * len(positions))
        pieces = self.pieces() if self._piece is None and is_packed(self.path) else [self]
        table = pa.concat_tables(piece._parse(positions, short_rows) for piece in pieces)
        if all(column.null_count for column in table.columns):
            table = table.filter(reduce(pc.or_, map(pc.is_valid, table.columns)))
        # Files joined end to end repeat their header.
        repeated = pc.equal(table[0], self.headings[positions[0]])
        if pc.any(repeated).as_py():
            repeated = pc.and_(repeated, pc.equal(table[-1], self.headings[positions[-1]]))
            table = table.filter(pc.invert(repeated.fill_null(False)))
        return iter(table.columns)

    def _parse(self, positions: Sequence[int], short_rows: bool) -> pa.Table:
        width = len(self.headings)
        uneven: list[str] = []
        mended: list[list[str]] = []

        def mend(row: pyarrow.csv.InvalidRow) -> str:
            cells = next(csv.reader([row.text], delimiter=self.separator, skipinitialspace=True), [])
            cells = [cell.strip() for cell in cells]
            if not any(cells) or REMARK.match(row.text):
                return "skip"
            if any(cells[width:]) or (len(cells) < width and not short_rows):
                uneven.append(f"the row {row.text[:80]!r} has {len(cells)} cells where the header has {width}")
                return "error"
            mended.append(cells + [""] * width)
            return "skip"

        names = [str(position) for position in range(width)]
        # The last column is read even if unwanted: an unclosed quote there would swallow the rows below.
        wanted = [names[position] for position in dict.fromkeys([*positions, 0, width - 1])]
        try:
            table = self._read(names, wanted)
        except pa.ArrowInvalid:
            try:
                table = self._read(names, wanted, mend)
            except pa.ArrowInvalid:
                if not uneven:
                    raise
                raise GbmError(f"{self.path}: {uneven[0]}; mend it, and quote cells that hold a separator") from None
        self._refuse_open_quote(table[names[-1]])
        table = _without_total(_without_remarks(table).select([names[position] for position in positions]))
        extra = [[cells[position] or None for cells in mended] for position in positions]
        return pa.concat_tables([table, pa.table(extra, schema=table.schema)]) if mended else table

    def _read(self, names: list[str], wanted: list[str], mend: Callable[..., str] | None = None) -> pa.Table:
        """On one thread if uneven rows are to be handed back to Python."""
        text = self._piece or self.content
        return pyarrow.csv.read_csv(
            self.path if text is None else pa.BufferReader(text),
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=self._last_lines[self.first_row - 1] if self._has_header else 0,
                block_size=BLOCK_BYTES,
                use_threads=mend is None,
            ),
            pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True, invalid_row_handler=mend),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.large_string()),
                null_values=["", " "],
                strings_can_be_null=True,
            ),
        )

    def _refuse_open_quote(self, column: pa.ChunkedArray) -> None:
        for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
            if cell.partition("\n")[2].count(self.separator) >= len(self.headings) - 1:
                raise GbmError(f"{self.path}: the quote before {cell.splitlines()[0][:40]!r} is never closed; close it")


def _end_of_rows(text: bytes) -> int:
    """Just after the last line break that is outside quotes. After a stray quote, any line break will do."""
    line_break = b"\n" if b"\n" in text else b"\r"
    last = end = text.rfind(line_break) + 1
    quotes = text.count(b'"', 0, end) if b'"' in text else 0
    for _ in range(HEAD_LINES):
        if quotes % 2 == 0 or end == 0:
            return end or last
        earlier = text.rfind(line_break, 0, end - 1) + 1
        quotes, end = quotes - text.count(b'"', earlier, end), earlier
    return last


def _lines_in_agreement(lines: Sequence[str], separator: str) -> tuple[int, int]:
    """The true separator is in every row, the header too, and as often in each. Commas may be decimal marks."""
    counts = [count for line in lines if (count := line.count(separator))]
    return max(((counts.count(count), count) for count in set(counts)), default=(0, 0))


def _likeness_to_header(cells: Sequence[str], known: Sequence[str]) -> tuple[bool, int, int]:
    if any(STARTS_AS_NUMBER.match(cell) for cell in cells[:1]):
        return False, 0, 0
    return True, len(locate(known, cells)), len(cells) if all(cells[1:]) else 0


def _without_remarks(table: pa.Table) -> pa.Table:
    """Those that happen to have as many cells as the header. The others never parse."""
    marked = pc.starts_with(table["0"], "#")
    if not pc.any(marked).as_py():
        return table
    remark = pc.and_not(marked, pc.match_substring_regex(table["0"], NO_REMARK))
    return table.filter(pc.invert(remark.fill_null(False)))


def _without_total(table: pa.Table) -> pa.Table:
    tail = table.slice(max(len(table) - HEAD_LINES, 0))
    for back, row in enumerate(reversed(list(zip(*(column.to_pylist() for column in tail.columns), strict=True))), 1):
        if cells := [cell.strip() for cell in row if cell]:
            is_total = any(re.fullmatch(r"([Gg]rand )?[Tt]otals?:?", cell) for cell in cells)
            return table.slice(0, len(table) - back) if is_total else table
    return table
