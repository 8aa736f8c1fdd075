"""What a run does for the web server that shows it."""

from pathlib import Path

import dagster as dg
from dagster._core.errors import DagsterError
from dagster._core.remote_origin import GrpcServerCodeLocationOrigin
from dagster._core.storage.local_compute_log_manager import LocalComputeLogManager

from gbm_pipeline.assets import report
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.store.files import write_atomically
from gbm_pipeline.store.manifests import Metadata

NEW_MONTHS_TAG = "gbm/new_months"
RELOAD_SECONDS = 120
NO_REPORT = b"<!doctype html><title>No report yet</title><p>There is no report yet: materialise portfolio_report."


def report_url(catalog: Catalog) -> str:
    """On Dagster's own address, the link works wherever the UI does, tunnels too."""
    return f"/logs/{'/'.join(report.log_key(catalog.store.root))}/html"


def report_link(catalog: Catalog) -> Metadata:
    path = (catalog.store.root / report.FILE).resolve()
    return {"report": dg.MetadataValue.url(report_url(catalog)), "report_path": dg.MetadataValue.path(path)}


def share_report(instance: dg.DagsterInstance, root: Path) -> None:
    """For a report that is older than the instance, and for an instance that keeps its logs elsewhere."""
    if isinstance(logs := instance.compute_log_manager, LocalComputeLogManager):
        page = (root / report.FILE).read_bytes() if (root / report.FILE).exists() else NO_REPORT
        copy = Path(logs.get_captured_local_path(report.log_key(root), "html"))
        if not copy.exists() or copy.read_bytes() != page:
            write_atomically(copy, page, durable=False)


def reload_partitions(context: dg.AssetExecutionContext) -> None:
    """A folder's months are fixed when the definitions load, so the UI would not show one that a tick has added."""
    origin = context.run.remote_job_origin and context.run.remote_job_origin.repository_origin.code_location_origin
    if NEW_MONTHS_TAG in context.run.tags and isinstance(origin, GrpcServerCodeLocationOrigin):
        try:
            origin.create_client().reload_code(RELOAD_SECONDS)
        except DagsterError as error:
            context.log.warning(f"Press Reload definitions to see the new month ({error}).")
