"""Frames to Parquet bytes under a declared schema, and lists of files back to frames."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.store.objects import verified
from gbm_pipeline.store.recent import RECENT

if TYPE_CHECKING:
    import pandas as pd

FILES_A_REDUCTION = 24
TYPES = {"text": pa.string(), "float": pa.float64(), "int": pa.int64(), "bool": pa.bool_(), "date": pa.date32()}


def to_table(month: Month, model: str | None, rows: Any, columns: Mapping[str, str]) -> pa.Table:
    """`rows` maps each declared column to its values, or is None for no rows."""
    if rows is None:
        return no_rows(columns)
    constants = {"month": months.first_day(month)} | ({"model": model} if model else {})
    arrays = {name: _array(rows[name], TYPES[kind]) for name, kind in columns.items() if name not in constants}
    count = len(next(iter(arrays.values())))
    arrays |= {name: pa.repeat(pa.scalar(value, TYPES[columns[name]]), count) for name, value in constants.items()}
    return pa.Table.from_arrays([arrays[name] for name in columns], schema=no_rows(columns).schema)


def encode(table: pa.Table) -> memoryview:
    """Equal rows give equal bytes, however they were sliced, so a file's name can stand for its content."""
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        use_dictionary=[field.name for field in table.schema if field.type in (TYPES["text"], TYPES["date"])],
        write_statistics=False,
        store_schema=False,
    )
    return memoryview(sink.getvalue())


def no_rows(columns: Mapping[str, str]) -> pa.Table:
    return _no_rows(tuple(columns.items()))


@cache
def _no_rows(columns: tuple[tuple[str, str], ...]) -> pa.Table:
    return pa.schema([(name, TYPES[kind]) for name, kind in columns]).empty_table()


def _array(values: Any, kind: pa.DataType) -> pa.Array:
    if isinstance(values, np.ndarray) and values.dtype.kind == "f" and kind == TYPES["float"]:
        return _floats(np.ascontiguousarray(values, float))
    array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    if array.type == kind:
        return array
    return pa.nulls(len(array), kind) if array.null_count == len(array) else array.cast(kind)


def _floats(values: np.ndarray) -> pa.Array:
    """NaN as null. Most columns come here, and `pa.array` would look at their values one by one."""
    known = np.packbits(values == values, bitorder="little")
    return pa.Array.from_buffers(TYPES["float"], len(values), [pa.py_buffer(known), pa.py_buffer(values)])


def read(
    files: Sequence[Path],
    columns: Sequence[str] | None = None,
    categories: Sequence[str] = (),
    reduce: Callable[[pa.Table], pa.Table] | None = None,
) -> pd.DataFrame:
    """The files' rows, in order, with dates as `datetime64`.

    `categories` names text columns to keep as codes. `reduce` shrinks the rows of a few files at a time.
    """
    size = FILES_A_REDUCTION if reduce else len(files)
    request = _Request(tuple(columns) if columns else None, tuple(categories))
    tables = (_joined(files[start : start + size], request) for start in range(0, len(files), size))
    table = pa.concat_tables(map(reduce, tables) if reduce else tables)
    return table.to_pandas(date_as_object=False, split_blocks=True, self_destruct=True, use_threads=False)


class _Request(NamedTuple):
    columns: tuple[str, ...] | None
    categories: tuple[str, ...]


def _joined(files: Sequence[Path], request: _Request) -> pa.Table:
    whole = [RECENT.get(verified(file).name) for file in files]
    parts = []
    for is_whole, group in groupby(zip(files, whole, strict=True), lambda pair: pair[1] is not None):
        some, tables = zip(*group, strict=True)
        parts += [_chosen(pa.concat_tables(tables), request)] if is_whole else _from_files(some, request)
    return pa.concat_tables(parts)


def _chosen(table: pa.Table, request: _Request) -> pa.Table:
    names, coded = request.columns or table.column_names, request.categories
    return pa.table({name: table[name].dictionary_encode() if name in coded else table[name] for name in names})


def _from_files(files: Sequence[Path], request: _Request) -> list[pa.Table]:
    import pyarrow.dataset as ds  # `gbm status` reads no table, and is spared this import.

    tables = {file.name: RECENT.get((file.name, request)) for file in files}
    if unread := {file.name: file.as_posix() for file in files if tables[file.name] is None}:
        layout = ds.ParquetFileFormat(dictionary_columns=list(request.categories), pre_buffer=False)
        scanner = ds.dataset(list(unread.values()), format=layout).scanner(request.columns and list(request.columns))
        batches: dict[str, list[pa.RecordBatch]] = {name: [] for name in unread}
        for batch, fragment in scanner.scan_batches():
            batches[fragment.path.rpartition("/")[2]].append(batch)
        schema = scanner.projected_schema
        for name, own in batches.items():
            tables[name] = pa.Table.from_batches(own, schema)
            RECENT.keep((name, request), tables[name])
    return [tables[file.name] for file in files]


def empty(declared: Mapping[str, str], columns: Sequence[str] | None = None) -> pd.DataFrame:
    """What `read` would give for no rows."""
    return no_rows({name: declared[name] for name in columns or declared}).to_pandas(date_as_object=False)
