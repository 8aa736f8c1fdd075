"""Makes what was built visible to readers: the snapshot, and the record of published books."""

from dataclasses import replace
from datetime import UTC, datetime

from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.features import panel_factors, switched_off
from gbm_pipeline.engine.own_files import own_files
from gbm_pipeline.engine.own_notes import own_notes
from gbm_pipeline.engine.settings import note_last_run
from gbm_pipeline.engine.trials import note_trials
from gbm_pipeline.store.files import digest_of
from gbm_pipeline.store.record import put_on_record, recorded_months
from gbm_pipeline.store.snapshot import NO_MODEL, FactorNote, Snapshot
from gbm_pipeline.store.spares import mend_records


def take_snapshot(catalog: Catalog, is_trial: bool = True) -> Snapshot:
    """Every fresh month that the settings ask for. Fresh months never mix settings or versions of the data."""
    columns, tables, metadata, fingerprints = {}, {}, {}, {}
    for name, table in catalog.graph.items():
        nodes, span = catalog.nodes(name), catalog.span(name)
        built = {
            node: {month: fresh[month] for month in span if month in fresh}
            for node in nodes
            for fresh in [catalog.fresh(node)]
        }
        columns[name] = catalog.columns(nodes[0])
        tables[name] = {
            node.model or NO_MODEL: {
                month: found.file
                for month, found in manifests.items()
                if (found.rows or (table.keeps_empty and found.metadata))
                and not table.is_hidden(catalog.settings, month)
            }
            for node, manifests in built.items()
        }
        for node in nodes if table.keeps_empty or not table.per_model else ():
            shown_as = name if node.model == catalog.settings.headline else str(node)
            metadata[shown_as] = {month: manifest.metadata for month, manifest in built[node].items()}
        if any(tables[name].values()):
            fingerprints[name] = digest_of(tables[name])
    setup, profile = catalog.setup(), catalog.source.profile
    return Snapshot(
        root=catalog.store.root,
        settings=catalog.settings,
        source=replace(
            profile,
            notes=[*catalog.source.notes, *profile.notes, *switched_off(setup), *own_notes(catalog)],
            read_on=None,
        ),
        factors={factor.name: FactorNote(factor.family, factor.description) for factor in panel_factors(setup)},
        columns=columns,
        tables=tables,
        metadata=metadata,
        fingerprints=fingerprints,
        trials=note_trials(catalog) if is_trial else 0,
        own_files=own_files(catalog.settings),
        published_at=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def publish(catalog: Catalog, partial: bool = False) -> Snapshot:
    """Point readers at the catalog's fresh months. After a `partial` run they keep a result that had more."""
    mend_records(catalog.store.root)
    snapshot, active = take_snapshot(catalog), Snapshot.read(catalog.store.root)
    if partial and active and _loses_results(active, snapshot):
        return snapshot
    is_news = note_last_run(catalog.settings, active)
    if active and active.same_as(snapshot):
        if is_news:  # The project has moved, or an earlier release wrote the snapshot.
            active.save()
        return active
    if not _is_back_dated(snapshot, catalog):
        put_on_record(snapshot)
    catalog.store.objects.renew(active.objects() - snapshot.objects() if active else ())
    snapshot.save()
    return snapshot


def _is_back_dated(snapshot: Snapshot, catalog: Catalog) -> bool:
    """The run stopped short of the newest book, or the clock is behind both the prices and the record."""
    newest = snapshot.months("holdings")[-1:]
    is_behind = catalog.source.profile.read_on is not None and newest < recorded_months(snapshot)[-1:]
    return is_behind or newest != catalog.span("holdings")[-1:]


def _loses_results(active: Snapshot, new: Snapshot) -> bool:
    # The newest book is sized at the source's latest closes, so a source that has grown needs a newer book.
    booked = active.months("holdings")[-1:]
    if booked and new.source.last > active.source.last and new.months("holdings")[-1:] <= booked:
        return True
    return any(set(active.months(table)) - set(new.months(table)) for table in ("oos_predictions", "portfolio_report"))
