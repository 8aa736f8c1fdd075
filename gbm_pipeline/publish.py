"""Makes what a run built visible to readers: the snapshot, the record of published books, and the report."""

from datetime import UTC, datetime
from pathlib import Path

from gbm_pipeline.graph.catalog import Catalog
from gbm_pipeline.graph.features import panel_factors, switched_off
from gbm_pipeline.graph.table import Node
from gbm_pipeline.graph.tables import TABLES
from gbm_pipeline.months import Month
from gbm_pipeline.store.files import digest_of, write_atomically
from gbm_pipeline.store.manifests import Store
from gbm_pipeline.store.record import put_on_record
from gbm_pipeline.store.snapshot import NO_MODEL, POINTER, Snapshot
from gbm_pipeline.trials import note_trials

REPORT = "report.html"
JUDGING_TABLES = ("portfolio_report", "baseline_report", "tuning_trials", "feature_ic")


def is_hidden(catalog: Catalog, table: str, month: Month) -> bool:
    evaluation = catalog.settings.evaluation
    return table in JUDGING_TABLES and not evaluation.reveal and month >= (evaluation.holdout or "9999")


def take_snapshot(catalog: Catalog) -> Snapshot:
    """Every fresh month under the catalog's settings. Fresh months never mix settings or versions of the data."""
    columns, tables, metadata, fingerprints = {}, {}, {}, {}
    for name in TABLES:
        nodes = catalog.nodes(name)
        built = {node: catalog.fresh(node) for node in nodes}
        columns[name] = catalog.columns(nodes[0])
        tables[name] = {
            node.model or NO_MODEL: {
                month: manifest.file for month, manifest in sorted(manifests.items()) if _is_shown(catalog, node, month)
            }
            for node, manifests in built.items()
        }
        described = Node(name, catalog.settings.headline if name == "holdings" else None)
        if described in built:
            metadata[name] = {month: manifest.metadata for month, manifest in sorted(built[described].items())}
        if any(tables[name].values()):
            fingerprints[name] = digest_of(tables[name])
    scope = catalog.scope(Node("factor_panel"))
    factors = {f.name: {"family": f.family, "description": f.description} for f in panel_factors(scope)}
    notes = [*catalog.source.notes, *catalog.source.profile.notes, *switched_off(scope)]
    return Snapshot(
        root=catalog.store.root,
        settings=catalog.settings.model_dump(mode="json"),
        source={**vars(catalog.source.profile), "notes": notes},
        factors=factors,
        columns=columns,
        tables=tables,
        metadata=metadata,
        fingerprints=fingerprints,
        trials=note_trials(catalog),
        published_at=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def _is_shown(catalog: Catalog, node: Node, month: Month) -> bool:
    """Months without rows are left out, but for a book that holds nothing: that is an instruction too."""
    if node.table == "holdings":
        node = Node("oos_predictions", node.model)
    found = catalog.fresh(node).get(month)
    return bool(found and (found.rows or (node.table == "floored_holdings" and found.metadata))) and not is_hidden(
        catalog, node.table, month
    )


def publish(catalog: Catalog, may_drop_scores: bool = True) -> Snapshot:
    """Point readers at the catalog's fresh months, and write the report if the run got that far.

    A partial run passes `may_drop_scores=False`: readers then keep the last whole result until its successor is ready.
    """
    snapshot, active = take_snapshot(catalog), Snapshot.find(catalog.store.root)
    if active and not may_drop_scores and _loses_results(active, snapshot):
        return snapshot
    if active and active.same_as(snapshot):
        snapshot = active
    else:
        put_on_record(snapshot)
        catalog.store.renew(active.objects() - snapshot.objects() if active else ())
        snapshot.save()
    reported = catalog.fresh(Node("portfolio_report", catalog.settings.headline))
    if reported and snapshot.months("holdings") and not report_is_current(snapshot.root):
        write_report(snapshot)
    return snapshot


def is_published(catalog: Catalog) -> bool:
    """Readers already see the catalog's fresh months, and the report is theirs."""
    active = Snapshot.find(catalog.store.root)
    return bool(active and active.same_as(take_snapshot(catalog)) and report_is_current(active.root))


def _loses_results(active: Snapshot, new: Snapshot) -> bool:
    # The newest book is sized at the source's latest closes, so a source that has grown needs a newer book.
    booked = active.months("holdings")[-1:]
    if booked and new.source["last"] > active.source["last"] and new.months("holdings")[-1:] <= booked:
        return True
    return any(set(active.months(table)) - set(new.months(table)) for table in ("oos_predictions", "portfolio_report"))


def report_is_current(root: Path) -> bool:
    report = root / REPORT
    return report.exists() and report.stat().st_mtime_ns >= (root / POINTER).stat().st_mtime_ns


def refresh_report(snapshot: Snapshot) -> None:
    """Write the report again, if `snapshot` is still the one that it shows."""
    with Store(snapshot.root).writer_lock():
        if snapshot.months("holdings") and Snapshot.open(snapshot.root).same_as(snapshot):
            write_report(snapshot)


def write_report(snapshot: Snapshot) -> None:
    from gbm_pipeline.report.page import render_report
    from gbm_pipeline.results import Results

    write_atomically(snapshot.root / REPORT, render_report(Results(snapshot)).encode())
