"""A workbook's table as CSV, so that it meets the same rules as a text file."""

import csv
import io
import zipfile
from collections.abc import Sequence
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tables.delimited import HEAD_LINES
from gbm_pipeline.sources.tables.headings import locate

MAX_UNPACKED_BYTES = 1_000_000_000


def workbook_as_csv(path: Path, known: Sequence[str]) -> bytes:
    """The sheet that has the most of the `known` column names in one of its first rows."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise GbmError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes; save it as CSV")
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {name: rows for name in book.sheet_names if (rows := book.get_sheet_by_name(name).to_python())}
    except CalamineError as error:
        raise GbmError(f"{path} cannot be read as a workbook ({error}); save it again, or as CSV") from None
    likeness = {
        name: max(len(locate(known, list(map(str, row)))) for row in rows[:HEAD_LINES]) for name, rows in sheets.items()
    }
    best = [name for name in sheets if likeness[name] == max(likeness.values())]
    if len(best) > 1 and likeness[best[0]]:
        raise GbmError(f"{path} has a table on both the sheets {best[0]!r} and {best[1]!r}; keep one in each file")
    text = io.StringIO()
    csv.writer(text).writerows(map(_spelled, row) for name in best[:1] for row in sheets[name])
    return text.getvalue().encode()


def _spelled(cell: object) -> object:
    """A workbook holds every number as a float, also a CIK or the ticker 7203."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
