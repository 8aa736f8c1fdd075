"""The one place where a user's table becomes a frame.

A table is `.csv`, `.tsv`, `.txt`, `.parquet`, `.xlsx`, `.xls` or `.ods`. Text is UTF-8, with commas, semicolons, tabs
or bars between cells. Titles above the header (in the first 60 lines), a row of units, repeated headers, a final total,
`#` remarks and vendors' footers are passed over. Identical rows count once, and conflicting ones are refused.
"""

import csv
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tables import packed
from gbm_pipeline.sources.tables.cells import Spelling, dates, numbers, shown_date_order, shown_decimal, tickers
from gbm_pipeline.sources.tables.delimited import MAX_FILE_BYTES, DelimitedFile
from gbm_pipeline.sources.tables.headings import locate, snake_case
from gbm_pipeline.sources.tables.workbooks import workbook_as_csv

__all__ = ["dates", "numbers", "read_table", "tickers"]

MAX_ROWS = 500_000_000
MAX_CELLS = 5_000_000_000
LARGE_ROWS = 1_000_000
HEADINGS_SHOWN = 12


class ParquetFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        metadata = pq.read_metadata(path)
        if metadata.num_rows > MAX_ROWS or metadata.num_rows * metadata.num_columns > MAX_CELLS:
            raise GbmError(f"{path} is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells; leave some out")
        self.is_empty = metadata.num_rows == 0
        self.schema = metadata.schema.to_arrow_schema()
        self.headings = [_heading(field) for field in self.schema]

    def columns(self, positions: Sequence[int], short_rows: bool = False) -> Iterator[pa.ChunkedArray]:
        """One at a time, so that Arrow's copy of a column is gone before the next is read."""
        coded = [self.schema.names[position] for position in locate(["ticker"], self.headings).get("ticker", [])]
        with pq.ParquetFile(self.path, read_dictionary=coded, pre_buffer=False) as file:
            for position in positions:
                yield file.read([self.schema.names[position]])[0]


def _heading(field: pa.Field) -> str:
    """pandas stores an unnamed index under a name of its own."""
    if not field.name.startswith("__index_level_"):
        return field.name
    return "timestamp" if pa.types.is_temporal(field.type) else "" if pa.types.is_integer(field.type) else "instrument"


TableFile = DelimitedFile | ParquetFile


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] | None = None,
    data: Data | None = None,
    short_rows: bool = False,
) -> pd.DataFrame:
    """The `required` columns and the `optional` ones that are there, or all others, in snake case, if none is named.

    Cells of a text file stay text, for `tickers`, `dates` and `numbers`. `data` settles spellings that the file
    leaves in doubt, and `short_rows` lets a row leave out its last cells.
    """
    file = open_table(path, [*required, *(optional or ())] or ["ticker", "date"])
    found = find_columns(file, required, optional or ())
    if optional is None:
        for position, heading in enumerate(file.headings):
            name = snake_case(heading)
            if name and not name.startswith("unnamed_") and position not in found.values():
                if name in found:
                    raise GbmError(f"{path} has two columns named {name!r}; remove or rename one")
                found[name] = position
    if isinstance(file, DelimitedFile):
        file.skip_units([found[name] for name in required[:1]])
    return read_columns(file, found, data, short_rows)


def open_table(path: Path, known: Sequence[str]) -> TableFile:
    with _explained(path):
        if not packed.exists(path):
            raise GbmError(
                f"{path} {'is not a file' if path.exists() else 'does not exist'}; give a CSV or Parquet file"
            )
        if packed.known_size(path) > MAX_FILE_BYTES:
            raise GbmError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes; leave some of it out")
        if path.suffix.lower() in packed.WORKBOOK_SUFFIXES:
            return DelimitedFile(path, known, workbook_as_csv(path, known))
        return ParquetFile(path) if path.suffix.lower() == ".parquet" else DelimitedFile(path, known)


def find_columns(file: TableFile, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, int]:
    if not any(file.headings):
        raise GbmError(f"{file.path} is empty; it needs a header row with {', '.join(required) or 'column names'}")
    found = locate([*required, *optional], file.headings)
    if missing := [name for name in required if name not in found]:
        shown = ", ".join(repr(heading[:30]) for heading in file.headings[:HEADINGS_SHOWN])
        more = ", ..." * (len(file.headings) > HEADINGS_SHOWN)
        fix = f"; if it has no header, begin it with {','.join(required)}" * (
            not found and isinstance(file, DelimitedFile)
        )
        raise GbmError(f"{file.path} has no column {missing[0]!r}; it has {shown}{more}{fix}")
    if twice := [name for name, positions in found.items() if len(positions) > 1]:
        raise GbmError(f"{file.path} has two columns named {twice[0]!r}; remove or rename one")
    return {name: positions[0] for name, positions in found.items()}


def read_columns(
    file: TableFile, positions: Mapping[str, int], data: Data | None, short_rows: bool = False
) -> pd.DataFrame:
    columns = {}
    with _explained(file.path):
        read = file.columns(list(positions.values()), short_rows)
        for name in positions:
            columns[name] = next(read).to_pandas(date_as_object=False, memory_pool=pa.system_memory_pool())
            if len(columns[name]) > LARGE_ROWS:
                pa.default_memory_pool().release_unused()
    frame = pd.DataFrame(columns, copy=False)
    frame.attrs["spelling"] = _spelling(file, data)
    return frame


def read_pieces(file: TableFile, positions: Mapping[str, int], data: Data | None) -> Iterator[pd.DataFrame]:
    """As `read_columns`, but a large text file comes some rows at a time."""
    with _explained(file.path):
        for piece in file.pieces() if isinstance(file, DelimitedFile) else [file]:
            yield read_columns(piece, positions, data)


def refuse_conflicts(frame: pd.DataFrame, keys: Sequence[str], path: Path) -> pd.DataFrame:
    """`frame` without repeated rows. Two different rows for the same `keys` are a mistake."""
    frame = frame.drop_duplicates(ignore_index=True)
    if len(twice := frame[frame.duplicated(list(keys))]):
        first = twice[list(keys)].iloc[0].dropna()
        named = " ".join(f"on {key:%Y-%m-%d}" if isinstance(key, pd.Timestamp) else str(key) for key in first)
        raise GbmError(f"{path} has conflicting rows for {named}; keep one")
    return frame


def refuse_blanks(frame: pd.DataFrame, column: str, owner: str, path: Path) -> None:
    if (blank := frame[column].isna()).any():
        raise GbmError(f"{path} has a row for {frame[owner][blank].iloc[0]} with no {column}; fill it in or remove it")


def _spelling(file: TableFile, data: Data | None) -> Spelling:
    """What the file's first rows show comes before the settings, so a folder may mix vendors."""
    decimal, order = (data.decimal, data.date_order) if data else (None, None)
    if isinstance(file, ParquetFile):
        return Spelling(decimal or ".", order, data is not None)
    cells = [cell for row in file.head[file.first_row :] for cell in row[:HEADINGS_SHOWN]]
    decimal = decimal if file.content is None else "."
    mark = shown_decimal(cells) or decimal or ("." if file.separator == "," else None)
    return Spelling(mark, shown_date_order(cells) or order, data is not None)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException, csv.Error, UnicodeDecodeError, *packed.DAMAGED) as error:
        if path.suffix.lower() != ".parquet" and (
            isinstance(error, UnicodeDecodeError) or "invalid UTF8" in str(error)
        ):
            raise GbmError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from None
        reason = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise GbmError(f"cannot read {path}: {reason.rstrip('.')}; check the file or save it again") from None
