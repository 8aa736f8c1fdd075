"""Makes what was built visible to readers: the snapshot, and the record of published books."""

from dataclasses import replace
from datetime import UTC, datetime

from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.features import panel_factors, switched_off
from gbm_pipeline.engine.trials import note_trials
from gbm_pipeline.store.files import digest_of
from gbm_pipeline.store.record import put_on_record
from gbm_pipeline.store.snapshot import NO_MODEL, POINTER, SPARE, FactorNote, Snapshot


def take_snapshot(catalog: Catalog) -> Snapshot:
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
            metadata[str(node)] = {month: manifest.metadata for month, manifest in built[node].items()}
        if any(tables[name].values()):
            fingerprints[name] = digest_of(tables[name])
    setup, profile = catalog.setup(), catalog.source.profile
    return Snapshot(
        root=catalog.store.root,
        settings=catalog.settings,
        source=replace(profile, notes=[*catalog.source.notes, *profile.notes, *switched_off(setup)], read_on=None),
        factors={factor.name: FactorNote(factor.family, factor.description) for factor in panel_factors(setup)},
        columns=columns,
        tables=tables,
        metadata=metadata,
        fingerprints=fingerprints,
        trials=note_trials(catalog),
        published_at=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def publish(catalog: Catalog, partial: bool = False) -> Snapshot:
    """Point readers at the catalog's fresh months. After a `partial` run they keep a result that had more."""
    snapshot, active = take_snapshot(catalog), Snapshot.read(catalog.store.root, POINTER)
    if partial and (kept := active or Snapshot.read(snapshot.root, SPARE)) and _loses_results(kept, snapshot):
        return snapshot
    if active and active.same_as(snapshot):
        active.save(SPARE)
        return active
    # A book that the source has already passed would go on record back-dated.
    if snapshot.months("holdings")[-1:] == catalog.span("holdings")[-1:]:
        put_on_record(snapshot)
    catalog.store.objects.renew(active.objects() - snapshot.objects() if active else ())
    snapshot.save()
    return snapshot


def _loses_results(active: Snapshot, new: Snapshot) -> bool:
    # The newest book is sized at the source's latest closes, so a source that has grown needs a newer book.
    booked = active.months("holdings")[-1:]
    if booked and new.source.last > active.source.last and new.months("holdings")[-1:] <= booked:
        return True
    return any(set(active.months(table)) - set(new.months(table)) for table in ("oos_predictions", "portfolio_report"))
