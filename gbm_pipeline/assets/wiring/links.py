"""What a run does for the web server that shows it."""

from pathlib import Path

import dagster as dg
from dagster._core.errors import DagsterError
from dagster._core.remote_origin import GrpcServerCodeLocationOrigin
from dagster._core.storage.local_compute_log_manager import LocalComputeLogManager

from gbm_pipeline.store.files import write_atomically

LOG_KEY = ("gbm", "report")
REPORT_URL = f"/logs/{'/'.join(LOG_KEY)}/html"
"""Dagster serves no files but its logs. On its own address, the link works wherever the UI does, tunnels too."""
NEW_MONTHS_TAG = "gbm/new_months"
RELOAD_SECONDS = 120


def share_report(instance: dg.DagsterInstance, report: Path) -> None:
    if report.exists() and isinstance(logs := instance.compute_log_manager, LocalComputeLogManager):
        copy = Path(logs.get_captured_local_path(LOG_KEY, "html"))
        write_atomically(copy, report.read_bytes(), durable=False)


def reload_partitions(context: dg.AssetExecutionContext) -> None:
    """A folder's months are fixed when the definitions load, so the UI would not show one that a tick has added."""
    origin = context.run.remote_job_origin and context.run.remote_job_origin.repository_origin.code_location_origin
    if NEW_MONTHS_TAG in context.run.tags and isinstance(origin, GrpcServerCodeLocationOrigin):
        try:
            origin.create_client().reload_code(RELOAD_SECONDS)
        except DagsterError as error:
            context.log.warning(f"Press Reload definitions to see the new month ({error}).")
