"""SQL over a snapshot, in an in-memory DuckDB."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from gbm_pipeline.errors import GbmError
from gbm_pipeline.store.objects import verified
from gbm_pipeline.store.snapshot import Snapshot

SQL_TYPES = {"text": "VARCHAR", "float": "DOUBLE", "int": "BIGINT", "bool": "BOOLEAN", "date": "DATE"}
OFFLINE: dict[str, str | bool | int | float | list[str]] = {"autoinstall_known_extensions": "false"}


@contextmanager
def query(snapshot: Snapshot, sql: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """Run `sql` with one view per table, and yield the cursor that holds its result."""
    words = set(re.findall(r"\w+", sql.lower()))
    lists_tables = bool(words & {"show", "information_schema", "duckdb_views", "duckdb_columns"})
    with duckdb.connect(config=OFFLINE) as connection:
        for table, columns in snapshot.columns.items():
            if lists_tables or table in words:
                _create_view(connection, table, columns, [str(verified(file)) for file in snapshot.files(table)])
        try:
            if (cursor := connection.execute(sql)) is None:
                raise GbmError("the query is empty; try SHOW TABLES")
            yield cursor
        except duckdb.Error as error:
            reason = " ".join(str(error).split("\n\nLINE")[0].split())
            tables = f" Tables: {', '.join(snapshot.columns)}." if isinstance(error, duckdb.CatalogException) else ""
            raise GbmError(reason + tables) from None


def _create_view(connection: duckdb.DuckDBPyConnection, table: str, columns: dict[str, str], files: list[str]) -> None:
    if files:
        # DuckDB reads paths as glob patterns, and as partition values where a folder's name holds `=`.
        literal = [re.sub(r"([*?\[])", r"[\1]", file) for file in files]
        connection.read_parquet(literal, hive_partitioning=False).create_view(table)
    else:
        nulls = [duckdb.ConstantExpression(None).cast(SQL_TYPES[kind]).alias(name) for name, kind in columns.items()]
        connection.sql("SELECT 1").select(*nulls).limit(0).create_view(table)
