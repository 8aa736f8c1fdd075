"""The last asset of a run: readers are pointed at what it built, and the report is written."""

import os
import time
from pathlib import Path

from gbm_pipeline.common.months import Month
from gbm_pipeline.engine import preflight
from gbm_pipeline.engine.build import Build
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.engine.plan import Plan, plan
from gbm_pipeline.engine.publish import publish, take_snapshot
from gbm_pipeline.report.page import render_report
from gbm_pipeline.results import Results
from gbm_pipeline.store.files import digest_of, write_atomically
from gbm_pipeline.store.manifests import Store
from gbm_pipeline.store.snapshot import POINTER, Snapshot

NAME = "report"
FILE = "report.html"


def plan_to_publish(catalog: Catalog, last: Month) -> Plan:
    """A whole run to `last`, or as far as readers can see already, so that an earlier range takes no month away."""
    active = Snapshot.read(catalog.store.root, POINTER)
    shown = active.months("portfolio_report")[-1:] + active.months("holdings")[-1:] if active else []
    return plan(catalog, last=min(max([last, *shown]), catalog.settings.end or "9999", catalog.months[-1]))


def report(build: Build, planned: Plan, is_whole: bool) -> Snapshot:
    """Publish. Only a run that `is_whole`, going as far as returns, may replace a result that had more."""
    catalog = build.catalog
    if is_whole:
        build.run(planned)
        last = max(planned.months("raw_prices"))
        is_whole = last >= max(preflight.earliest_score(catalog), catalog.settings.inception or "")
    if is_whole:
        preflight.require_scores(catalog, last)
    build.memo.clear()  # The report loads as much again.
    return publish_with_report(catalog, partial=not is_whole)


def publish_with_report(catalog: Catalog, partial: bool = False) -> Snapshot:
    snapshot = publish(catalog, partial)
    has_returns = catalog.fresh(Node("portfolio_report", catalog.settings.headline)) and snapshot.months("holdings")
    if has_returns and not _is_current(snapshot.root):
        refresh_report(snapshot)
    return snapshot


def is_published(catalog: Catalog) -> bool:
    """Readers already see the catalog's fresh months, and the report is theirs."""
    active = Snapshot.read(catalog.store.root, POINTER)
    return bool(active and active.same_as(take_snapshot(catalog)) and _is_current(active.root))


def had_failures(planned: Plan) -> bool:
    """Dagster shows such months red until a run tells it otherwise, even if the files that were stored are back."""
    return any(planned.catalog.store.failures(asset).keys() & planned.months(asset) for asset in planned.assets)


def _is_current(root: Path) -> bool:
    """A report dated in the future would otherwise never be written again."""
    report = root / FILE
    return report.exists() and (root / POINTER).stat().st_mtime_ns <= report.stat().st_mtime_ns <= time.time_ns()


def refresh_report(snapshot: Snapshot) -> None:
    """Write the report again, if `snapshot` is the one that readers see."""
    with Store(snapshot.root).writer_lock():
        if snapshot.months("holdings") and Snapshot.open(snapshot.root).same_as(snapshot):
            page = render_report(Results(snapshot)).encode()
            for home in (snapshot.root / "dagster", os.environ.get("DAGSTER_HOME")):
                if home and Path(home).is_dir():
                    copy = Path(home, "storage", *log_key(snapshot.root)).with_suffix(".html")
                    write_atomically(copy, page, durable=False)
            write_atomically(snapshot.root / FILE, page)


def log_key(root: Path) -> tuple[str, ...]:
    """Dagster serves no files but its logs, so a copy of the report lies among them, one for each data directory."""
    return "gbm", digest_of(root.resolve())[:8], "report"
