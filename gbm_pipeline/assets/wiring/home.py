"""The Dagster instance that belongs to a data directory."""

import json
import os
import shutil
from pathlib import Path

import dagster as dg
from filelock import FileLock

from gbm_pipeline.errors import GbmError
from gbm_pipeline.store.files import write_atomically

READY, BEGUN = "history/ready", "creation.begun"
TEMPLATE = """\
# Written by gbm on every run. For settings of your own, point DAGSTER_HOME at another folder.
telemetry:
  enabled: false
nux:
  enabled: false
event_log_storage:
  module: gbm_pipeline.assets.event_log
  class: FastEventLogStorage
  config:
    base_dir: {history}
"""


def dagster_home(data_dir: Path) -> Path:
    """DAGSTER_HOME where it is set; otherwise a folder in the data directory, with telemetry off."""
    if named := os.environ.get("DAGSTER_HOME"):
        if not Path(named).is_dir():
            raise GbmError(f"DAGSTER_HOME names {named}, which is not a folder; make it, or unset the variable")
        return Path(named)
    home = data_dir.resolve() / "dagster"
    settings, file = TEMPLATE.format(history=json.dumps(str(home / "history"))).encode(), home / "dagster.yaml"
    if not file.exists() or file.read_bytes() != settings:
        write_atomically(file, settings)
    if not (home / READY).exists():
        _create_databases(home)
    return home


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
