"""Commands that build: run, train, build."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gbm_pipeline.cli.fetching import fetched_settings
from gbm_pipeline.cli.options import Csv, Flags, announced, changed_settings, with_flags
from gbm_pipeline.errors import GbmError

if TYPE_CHECKING:
    from gbm_pipeline.store.snapshot import Snapshot

NAMES_SHOWN = 10


@with_flags
def run(flags: Flags) -> None:
    """Build everything that is not up to date, from prices to the report."""
    from gbm_pipeline.assets.graph import open_catalog
    from gbm_pipeline.cli.output import say
    from gbm_pipeline.notifications.news import notify
    from gbm_pipeline.store.recent import RECENT

    errors: list[Exception] = []
    published = None
    try:
        with RECENT.in_use():  # By the summary too.
            published = _run_aloud(flags, errors)
    except Exception as error:
        errors.append(error)
        raise
    finally:
        notify(
            published.root if published else _likely_root(flags),
            lambda line: say(line, "yellow", stderr=True),
            errors,
            published,
            lambda: open_catalog(published.settings if published else flags.settings()),
        )


def _likely_root(flags: Flags) -> Path:
    """A settings file that cannot be read is a failure to tell of too."""
    try:
        return flags.store_root()
    except (GbmError, OSError):
        return Path("data").resolve()


def _run_aloud(flags: Flags, errors: list[Exception]) -> Snapshot:
    from gbm_pipeline.assets import report
    from gbm_pipeline.cli.output import say
    from gbm_pipeline.cli.progress import run_with_progress
    from gbm_pipeline.cli.summary import show_summary
    from gbm_pipeline.common import months
    from gbm_pipeline.engine.status import held_back
    from gbm_pipeline.results import Results, cautions

    settings = fetched_settings(flags, errors)
    changed = changed_settings(settings)
    outcome = run_with_progress(settings)
    if changed:
        say(f"Settings that differ from the last run's: {', '.join(changed)}.")
    for note in held_back(settings, min(outcome.snapshot.source.last, months.newest_finished())):
        say(note)
    fits = sum(len(made) for node, made in outcome.computed.items() if node.table == "fits")
    made = sum(map(len, outcome.computed.values()))
    say(f"Built {made:,} partitions, with {fits:,} monthly fits." if made else "Everything was up to date.")
    results = Results(outcome.snapshot)
    show_summary(results)
    if cautions.months_old(results.scored_months[-1]):
        say(cautions.timing(results.scored_months[-1]).replace("This book", "The newest book"), "yellow")
    say(f"Report: {outcome.snapshot.root / report.FILE}")
    return outcome.snapshot


@with_flags
def train(flags: Flags) -> None:
    """Build as far as the scores, and show their IC statistics."""
    import pandas as pd

    from gbm_pipeline.cli.output import show_blocks
    from gbm_pipeline.cli.progress import run_with_progress
    from gbm_pipeline.cli.summary import show_limits
    from gbm_pipeline.portfolio.signal import information
    from gbm_pipeline.report.tabs.information import signals
    from gbm_pipeline.results import Results

    results = Results(run_with_progress(announced(fetched_settings(flags)), ("oos_predictions", "feature_ic")).snapshot)
    show_limits(results)
    models, scored = results.settings.models, results.scored_months
    ics = {model: pd.DataFrame(information(results.score_matrix(model), results.market, "")) for model in models}
    show_blocks([signals(f"Scores for {scored[0]} to {scored[-1]}", ics)])


@with_flags
def build(
    flags: Flags,
    as_of: Annotated[str, typer.Option(metavar="DATE", help="A month, or a day in it.")],
    csv: Csv = False,
) -> None:
    """Build one month's normalised factors, as known at its close, and print them.

    After the source has gained a month, this command's tables reach `gbm query`
    only once `gbm run` has caught up. Until then readers keep the last whole
    result.
    """
    from gbm_pipeline.cli.output import number, say, show_table, write_csv
    from gbm_pipeline.cli.progress import run_with_progress
    from gbm_pipeline.common import months
    from gbm_pipeline.config.loading import changed
    from gbm_pipeline.results import Results
    from gbm_pipeline.results.limits import SYNTHETIC
    from gbm_pipeline.store.snapshot import Snapshot

    try:
        month = months.parse(as_of)
    except ValueError as error:
        raise GbmError(f"--as-of: {error}") from None
    settings = announced(fetched_settings(flags))
    if month > (settings.end or month):
        settings = changed(settings, {"end": None})
    active = Snapshot.find(settings.data_dir)
    replaces_scores = active and active.months("oos_predictions") and changed_settings(settings)
    results = Results(run_with_progress(settings, ("normalised_panel",), not replaces_scores, month).snapshot)
    panel = results.table("normalised_panel", first=month, last=month)
    if panel.empty:
        raise GbmError(f"no name is eligible in {month}: a name needs 12 months of prices and must pass [universe]")
    for note in [SYNTHETIC] * results.synthetic + results.snapshot.source.notes:
        say(note, "yellow", stderr=True)
    say(f"{len(panel):,} names, as known at the close of {month}'s last trading day.", stderr=True)
    if csv:
        write_csv(list(panel), panel.assign(month=panel["month"].dt.date).itertuples(index=False))
        return
    ranks = panel.set_index("ticker").drop(columns=["month", "sector"]).dropna(axis=1, how="all")
    shown = ranks.head(NAMES_SHOWN).map(number, spec=".2f")
    show_table(["ticker", *shown], shown.itertuples())
    if len(ranks) > NAMES_SHOWN:
        say(f"The first {NAMES_SHOWN} names are shown; --csv gives them all.", stderr=True)


COMMANDS = [run, train, build]
