"""The command that judges single factors: factor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from gbm_pipeline.cli.fetching import fetched_settings
from gbm_pipeline.cli.options import Csv, Flags, with_flags

if TYPE_CHECKING:
    from gbm_pipeline.config import Settings
    from gbm_pipeline.store.snapshot import Snapshot


@with_flags
def factor(
    flags: Flags,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="A built-in factor, one of your own, or FILE.py:FUNCTION."),
    ] = None,
    all_sets: Annotated[bool, typer.Option("--all", help="Include the built-in sets that are not in use.")] = False,
    quantiles: Annotated[int, typer.Option(min=2, max=20, help="Groups to sort the names into.")] = 5,
    csv: Csv = False,
) -> None:
    """Judge single factors, with no fit. Without a name, list them all, allowing for luck among so many."""
    from gbm_pipeline.apps.factor_panels import base_results, with_factors
    from gbm_pipeline.cli.output import say, show_blocks, write_csv
    from gbm_pipeline.config.loading import changed
    from gbm_pipeline.report.factors import factor_blocks
    from gbm_pipeline.results.factors import FactorResults
    from gbm_pipeline.store.snapshot import Snapshot

    stored = Snapshot.find(flags.store_root())
    settings = flags.over_last_run() if stored else fetched_settings(flags)
    # The settings file may have gained a factor or a hold-out since the last run, and a hold-out cannot be unseen.
    written = flags.settings()
    if hidden := [e.holdout for e in (settings.evaluation, written.evaluation) if e.holdout and not e.reveal]:
        settings = changed(settings, {"evaluation": {"holdout": min(hidden), "reveal": False}})
    base = base_results(settings, None if flags.source else stored, _build)
    found, more = with_factors(base, names or [], _build, written.features, all_sets)
    factors = FactorResults(base, found, more, quantiles)
    if csv:
        for line in factors.limits() + factors.alarms():
            say(line, "yellow", stderr=True)
        write_csv(list(factors.summary), factors.summary.itertuples(index=False))
        return
    show_blocks(factor_blocks(factors))
    if not names:
        say("`gbm factor NAME` gives one in full." + " --all adds the sets that are not in use." * (not all_sets))


def _build(settings: Settings, assets: Sequence[str]) -> Snapshot:
    from gbm_pipeline.cli.progress import run_with_progress

    return run_with_progress(settings, assets, activate=False).snapshot


COMMANDS = [factor]
