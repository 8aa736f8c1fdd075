"""Frames to Parquet bytes under a declared schema, and lists of files back to frames."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.store.objects import verified

if TYPE_CHECKING:
    import pandas as pd

FILES_A_REDUCTION = 24
TYPES = {"text": pa.string(), "float": pa.float64(), "int": pa.int64(), "bool": pa.bool_(), "date": pa.date32()}


def encode(month: Month, model: str | None, rows: Any, columns: Mapping[str, str]) -> tuple[memoryview, int]:
    """Parquet bytes and the row count. `rows` maps each declared column to its values, or is None for no rows.

    Equal rows give equal bytes, however they were sliced, so a file's name can stand for its content.
    """
    constants = {"month": months.first_day(month)} | ({"model": model} if model else {})
    arrays = {
        name: _array([] if rows is None else rows[name], TYPES[kind])
        for name, kind in columns.items()
        if name not in constants
    }
    count = len(next(iter(arrays.values())))
    arrays |= {name: pa.repeat(pa.scalar(value, TYPES[columns[name]]), count) for name, value in constants.items()}
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table({name: arrays[name] for name in columns}),
        sink,
        use_dictionary=[name for name, kind in columns.items() if kind in ("text", "date")],
        write_statistics=False,
        store_schema=False,
    )
    return memoryview(sink.getvalue()), count


def _array(values: Any, kind: pa.DataType) -> pa.Array:
    array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    if array.type == kind:
        return array
    return pa.nulls(len(array), kind) if array.null_count == len(array) else array.cast(kind)


def read(
    files: Sequence[Path],
    columns: Sequence[str] | None = None,
    categories: Sequence[str] = (),
    reduce: Callable[[pa.Table], pa.Table] | None = None,
) -> pd.DataFrame:
    """The files' rows, in order, with dates as `datetime64`.

    `categories` names text columns to keep as codes. `reduce` shrinks the rows of a few files at a time.
    """
    import pyarrow.dataset as ds  # `gbm status` reads no table, and is spared this import.

    layout = ds.ParquetFileFormat(dictionary_columns=list(categories), pre_buffer=False)
    size = FILES_A_REDUCTION if reduce else len(files)
    tables = (
        ds.dataset([str(verified(file)) for file in files[start : start + size]], format=layout).to_table(
            columns and list(columns)
        )
        for start in range(0, len(files), size)
    )
    table = pa.concat_tables(map(reduce, tables) if reduce else tables)
    return table.to_pandas(date_as_object=False, split_blocks=True, self_destruct=True, use_threads=False)


def empty(declared: Mapping[str, str], columns: Sequence[str] | None = None) -> pd.DataFrame:
    """What `read` would give for no rows."""
    schema = pa.schema([(name, TYPES[declared[name]]) for name in columns or declared])
    return schema.empty_table().to_pandas(date_as_object=False)
