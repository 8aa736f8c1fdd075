"""The Dagster instance that belongs to a data directory."""

import json
import os
import shutil
import sys
from functools import wraps
from pathlib import Path

import dagster as dg
from dagster._core.storage.event_log import SqliteEventLogStorage
from filelock import FileLock

from gbm_pipeline.assets.event_log import BATCHED, CHECKED, FastEventLogStorage
from gbm_pipeline.errors import GbmError
from gbm_pipeline.store.files import write_atomically

READY, BEGUN = "history/ready", "creation.begun"
TEMPORARY_HOME = ".tmp_dagster_home"
WRITTEN_BY_GBM = "# Written by gbm on every run. For settings of your own, point DAGSTER_HOME at another folder.\n"
WORKSPACE = "load_from:\n  - python_module: gbm_pipeline.definitions\n"
# At DEBUG, the terminal would get a line for every month of every asset.
INSTANCE = """\
telemetry:
  enabled: false
nux:
  enabled: false
python_logs:
  python_log_level: INFO
run_coordinator:
  module: dagster
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1
run_storage:
  module: dagster._core.storage.runs
  class: SqliteRunStorage
  config:
    base_dir: {history}
event_log_storage:
  module: gbm_pipeline.assets.event_log
  class: FastEventLogStorage
  config:
    base_dir: {history}
schedule_storage:
  module: dagster._core.storage.schedules
  class: SqliteScheduleStorage
  config:
    base_dir: {schedules}
compute_logs:
  module: dagster._core.storage.local_compute_log_manager
  class: LocalComputeLogManager
  config:
    base_dir: {storage}
"""


def instance_settings(data_dir: Path) -> str:
    """A dagster.yaml. It names every storage, since plain `dagster dev` would keep the rest in a temporary folder."""
    folders = {name: data_dir / "dagster" / name for name in ("history", "schedules", "storage")}
    return INSTANCE.format(**{name: json.dumps(str(path), ensure_ascii=False) for name, path in folders.items()})


def dagster_home(data_dir: Path) -> Path:
    """DAGSTER_HOME where it is set; otherwise a folder in the data directory, with telemetry off."""
    if named := os.environ.get("DAGSTER_HOME"):
        if not Path(named).is_dir():
            raise GbmError(f"DAGSTER_HOME names {named}, which is not a folder; make it, or unset the variable")
        return Path(named)
    home = data_dir.resolve() / "dagster"
    settings, file = (WRITTEN_BY_GBM + instance_settings(home.parent)).encode(), home / "dagster.yaml"
    if not file.exists() or file.read_bytes() != settings:
        write_atomically(file, settings)
    if not (home / READY).exists():
        _create_databases(home)
    return home


def is_thrown_away(context: dg.AssetExecutionContext) -> bool:
    """Without a dagster.yaml, `dagster asset materialize` writes its history slowly, for no UI, and then deletes it."""
    instance = context.instance
    is_stock = not isinstance(instance.event_log_storage, FastEventLogStorage)
    return is_stock and not context.run.remote_job_origin and TEMPORARY_HOME in instance.root_directory


def drop_thrown_away_events() -> None:
    """Spare that history its events for single months. Most are written before any step runs, hence the patch."""
    if "materialize" not in sys.argv or hasattr(SqliteEventLogStorage.store_event, "__wrapped__"):
        return
    store = SqliteEventLogStorage.store_event

    @wraps(store)
    def store_if_kept(storage: SqliteEventLogStorage, event: dg.EventLogEntry) -> None:
        if event.dagster_event_type not in (*BATCHED, CHECKED) or TEMPORARY_HOME not in storage.path_for_shard(""):
            store(storage, event)

    SqliteEventLogStorage.store_event = store_if_kept  # type: ignore[method-assign, assignment]


def _create_databases(home: Path) -> None:
    """Dagster takes an event log whose file exists for a finished one, so a kill during its creation would last."""
    with FileLock(home / "creation.lock"):
        if not (home / READY).exists():
            # Without the mark, any databases are those of a plain `dagster dev`.
            for folder in ("history", "schedules") if (home / BEGUN).exists() else ():
                shutil.rmtree(home / folder, ignore_errors=True)
            if not (home / "history").exists():
                (home / BEGUN).touch()
            with dg.DagsterInstance.from_config(str(home)) as instance:
                _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
            (home / READY).touch()
            (home / BEGUN).unlink(missing_ok=True)
