"""Commands that look after a data directory: ui, status, clean."""

from typing import TYPE_CHECKING, Annotated

import typer

from gbm_pipeline.cli.options import Flags, with_flags

if TYPE_CHECKING:
    from gbm_pipeline.engine.catalog import Catalog


@with_flags
def ui(flags: Flags, port: Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")] = 3000) -> None:
    """Open the Dagster UI, with the daemon that runs backfills and the monthly schedule.

    Each run reads gbm.toml again, with this command's flags laid over it.
    History is kept in the data directory, unless DAGSTER_HOME is set. The report
    is linked from the page of the asset `report`. The launchpad cannot change
    the source or the data directory.
    """
    from gbm_pipeline.assets.graph import open_catalog
    from gbm_pipeline.assets.wiring.ui import HOST, require_free, serve
    from gbm_pipeline.cli.output import say
    from gbm_pipeline.config.loading import given_values
    from gbm_pipeline.engine import preflight

    settings = flags.settings()
    preflight.check_settings(open_catalog(settings))
    require_free(port)
    say(f"Dagster is starting at http://{HOST}:{port}, on {settings.data_dir}. Ctrl-C stops it.")
    serve(settings, flags.config, given_values(flags.values, flags.assignments or []), port)


@with_flags
def status(
    flags: Flags,
    check: Annotated[
        bool, typer.Option("--check", help="Only say what needs a person, and exit with 1 if anything does.")
    ] = False,
) -> None:
    """Show which months are built, stale or missing, and why, and the newest month's monitors.

    A month whose input is not up to date counts as stale, but is kept if that
    input comes out the same.
    """
    from gbm_pipeline.assets.graph import open_catalog
    from gbm_pipeline.cli.output import say, say_wrapped
    from gbm_pipeline.results.attention import needs_attention

    catalog = open_catalog(flags.settings())
    if not check:
        _show_status(catalog)
        return
    alarms = needs_attention(catalog)
    for alarm in alarms:
        say_wrapped(f"{alarm.month} {alarm.name}: {alarm.message}", "red")
    if alarms:
        raise typer.Exit(1)
    say("Nothing needs attention.")


def _show_status(catalog: "Catalog") -> None:
    from gbm_pipeline.cli.output import say, show_blocks, show_table
    from gbm_pipeline.common import months
    from gbm_pipeline.engine.status import BUILT, asset_statuses, notes
    from gbm_pipeline.report.readings import readings_table
    from gbm_pipeline.results.attention import newest_readings, overdue
    from gbm_pipeline.store.snapshot import Snapshot

    statuses, active = asset_statuses(catalog), Snapshot.find(catalog.store.root)
    synthetic = " (synthetic)" if catalog.source.profile.synthetic else ""
    say(f"Source:    {catalog.settings.source}{synthetic}, {months.describe(catalog.months)}")
    say(f"Store:     {catalog.store.root}")
    if active:
        scores = months.describe(active.months("oos_predictions")) or "no month"
        say(f"Published: {active.published_at[:16].replace('T', ' ')} UTC, with scores for {scores}\n")
    else:
        say("Published: nothing yet\n")
    rows = []
    for each in statuses:
        counts = [each.asset, *(each.count(state) for state in (BUILT, "stale", "missing"))]
        reasons = [f"{months.describe(found)} {why}" for why, found in each.months.items() if why != BUILT]
        for line, reason in enumerate(reasons or [""]):
            rows.append([*(counts if line == 0 else [""] * len(counts)), reason])
    show_table(["Asset", "Built", "Stale", "Missing", "Not up to date"], rows, left=(0, 4))
    month, readings = newest_readings(active)
    show_blocks([readings_table(month, readings)] if readings else [])
    alarms = [*(each.alarm for each in readings.values() if each.alarm), *(each.message for each in overdue(catalog))]
    for note in (*alarms, *notes(catalog, active)):
        say(note, "yellow")
    up_to_date = all(set(each.months) == {BUILT} for each in statuses)
    say("Every month is up to date." if up_to_date else "`gbm run` with the same settings builds what is due.")


@with_flags
def clean(
    flags: Flags,
    grace: Annotated[int, typer.Option(min=0, metavar="MINUTES", help="Spare what was in use this recently.")] = 60,
    other_settings: Annotated[
        bool,
        typer.Option("--other-settings", help="Also free what other settings built. No command may be reading that."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be freed.")] = False,
) -> None:
    """Free files that nothing refers to. Published books, trials and downloads are never touched."""
    from rich.filesize import decimal

    from gbm_pipeline.assets.graph import asset_graph
    from gbm_pipeline.cli.output import say
    from gbm_pipeline.engine.clean import clean as free

    cleaned = free(asset_graph(), flags.settings(), 60 * grace, other_settings, dry_run)
    for kind, sizes in cleaned.freed.items():
        say(f"{'Would free' if dry_run else 'Freed'} {decimal(sum(sizes))}: {kind} ({len(sizes):,}).")
    if not cleaned.freed:
        say("Nothing to free.")
    if cleaned.spared:
        size = decimal(sum(cleaned.spared))
        say(f"Spared {size} that was in use in the last {grace} minutes; `--grace 0` frees it if nothing is reading.")


COMMANDS = [ui, status, clean]
