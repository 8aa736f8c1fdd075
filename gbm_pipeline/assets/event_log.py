"""Dagster's consolidated SQLite event log, made fast for runs over hundreds of partitions.

Dagster builds a new engine for every statement, and writes two events a partition with five statements each. This
keeps one engine, and writes a run's consecutive partition events in one transaction. It leans on Dagster's
internals, so pyproject.toml bounds the version and a test compares it with the stock storage.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import sqlalchemy
from dagster import DagsterEventType, EventLogEntry, serialize_value
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecordStatus as Status
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage, SqlEventLogStorageTable
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS

BATCHED = {DagsterEventType.ASSET_MATERIALIZATION, DagsterEventType.ASSET_MATERIALIZATION_PLANNED}
CHECKED = DagsterEventType.ASSET_CHECK_EVALUATION
BACKFILL_TICK_SECONDS = 1


class FastEventLogStorage(ConsolidatedSqliteEventLogStorage):
    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._waiting: list[EventLogEntry] = []
        self._writing = threading.RLock()
        self._tables: set[str] = set()
        super().__init__(base_dir, inst_data)
        # No setting shortens the 30 s that a backfill waits, and this is the one module of ours that the daemon loads.
        if daemon := sys.modules.get("dagster._daemon.controller"):
            daemon.DEFAULT_DAEMON_INTERVAL_SECONDS = BACKFILL_TICK_SECONDS  # type: ignore[attr-defined]

    @cached_property
    def _engine(self) -> sqlalchemy.Engine:
        engine = sqlalchemy.create_engine(
            self._conn_string, connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS}, max_overflow=-1
        )

        @sqlalchemy.event.listens_for(engine, "connect")
        def sync_less(connection: Any, _: Any) -> None:
            # With the write-ahead log a power cut can lose the newest events, but cannot corrupt the file.
            connection.execute("PRAGMA synchronous=NORMAL")

        return engine

    def store_event(self, event: EventLogEntry) -> None:
        # A run always ends with an event of another kind, which writes those that wait. A runless one has no sequel.
        if event.run_id and event.dagster_event_type in (*BATCHED, CHECKED):
            with self._writing:
                self._waiting.append(event)
        else:
            super().store_event(event)

    @contextmanager
    def _connect(self) -> Iterator[sqlalchemy.Connection]:
        """Every read and every other write comes here, and so sees the events in order."""
        self._write_waiting()
        with self._engine.begin() as connection:
            yield connection

    def _write_waiting(self) -> None:
        with self._writing:
            events, self._waiting = self._waiting, []
            if not events:
                return
            insert = SqlEventLogStorageTable.insert().returning(
                SqlEventLogStorageTable.c.id, sort_by_parameter_order=True
            )
            with self._engine.begin() as connection:
                rows = [self._event_to_row(event) for event in events]
                ids = connection.execute(insert, rows).scalars().all()
                checks, made = [], {}
                for event, row, id_ in zip(events, rows, ids, strict=True):
                    if row["dagster_event_type"] == CHECKED.value:
                        checks.append((event, row["event"], id_))
                    else:
                        made[id_] = event
                self._store_asset_event_tags(connection, list(made.values()), list(made))
                # An asset's own row holds only its latest event of each kind.
                latest = {
                    (event.get_dagster_event().asset_key, event.dagster_event_type): id_ for id_, event in made.items()
                }
                for id_ in sorted(latest.values()):
                    self._store_asset_event(connection, made[id_], id_)
                self._store_checks(connection, checks)

    def _store_checks(self, connection: sqlalchemy.Connection, checks: list[tuple[EventLogEntry, str, int]]) -> None:
        """Each result replaces the row that was planned for it. As a new row it is the latest, which the UI shows."""
        rows = []
        for event, serialised, id_ in checks:
            found = event.get_dagster_event().asset_check_evaluation_data
            about = found.target_materialization_data
            rows.append(
                {
                    "asset_key": found.asset_key.to_string(),
                    "check_name": found.check_name,
                    "partition": found.partition,
                    "run_id": event.run_id,
                    "execution_status": (Status.SUCCEEDED if found.passed else Status.FAILED).value,
                    "evaluation_event": serialised,
                    "evaluation_event_timestamp": self._event_insert_timestamp(event),
                    "evaluation_event_storage_id": id_,
                    "materialization_event_storage_id": about and about.storage_id,
                }
            )
        if rows:
            connection.execute(AssetCheckExecutionsTable.insert().prefix_with("OR REPLACE"), rows)

    def _store_asset_check_evaluation_planned(self, event: EventLogEntry, event_id: int | None) -> None:
        """Dagster would serialise the event again for each month, and compile all the rows into one statement."""
        planned: Any = event.get_dagster_event().event_specific_data
        row = {
            "asset_key": planned.asset_key.to_string(),
            "check_name": planned.check_name,
            "run_id": event.run_id,
            "execution_status": Status.PLANNED.value,
            "evaluation_event": serialize_value(event),
            "evaluation_event_timestamp": self._event_insert_timestamp(event),
            "evaluation_event_storage_id": event_id,
        }
        partitions = planned.partitions_subset.get_partition_keys() if planned.partitions_subset else [None]
        with self._connect() as connection:
            connection.execute(AssetCheckExecutionsTable.insert(), [row | {"partition": key} for key in partitions])

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._tables:
            self._tables = set(sqlalchemy.inspect(self._engine).get_table_names())
        return table_name in self._tables

    def dispose(self) -> None:
        self._write_waiting()
        super().dispose()
        self._engine.dispose()
