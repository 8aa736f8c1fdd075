"""The Dagster instance that belongs to a data directory."""

import json
import os
from pathlib import Path

from gbm_pipeline.store.files import write_atomically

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
        return Path(named)
    home = data_dir.resolve() / "dagster"
    settings, file = TEMPLATE.format(history=json.dumps(str(home / "history"))).encode(), home / "dagster.yaml"
    if not file.exists() or file.read_bytes() != settings:
        write_atomically(file, settings)
    return home
