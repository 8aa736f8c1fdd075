"""Commands that judge results: stats, interactions, audit, compare."""

from typing import Annotated

import typer

from gbm_pipeline.cli.options import Csv, Flags, with_flags


@with_flags
def stats(flags: Flags) -> None:
    """Show one model's full statistics: returns, costs, baselines, and where its IC comes from."""
    from gbm_pipeline.cli.output import say, show_blocks
    from gbm_pipeline.cli.summary import show_limits, show_verdict
    from gbm_pipeline.portfolio.summary import rescaled
    from gbm_pipeline.report.rescaled import rescaled_table
    from gbm_pipeline.report.tabs import comparison, deciles, equity, information, overview

    results = flags.results()
    model, months = results.model(), results.monthly()["month"]
    show_limits(results)
    say(f"{model}, {months.min():%Y-%m} to {months.max():%Y-%m}", "bold")
    show_blocks([overview.headline_figures(results, model)])
    for tab in (equity.equity, information.information, deciles.deciles):
        show_blocks(tab(results, model))
    show_blocks([comparison.paired(f"{model} less each baseline", "Against", results.differences())])
    show_blocks([rescaled_table("Model", {name: rescaled(results.monthly(name)) for name in results.judged_models})])
    show_verdict(results)


@with_flags
def interactions(flags: Flags) -> None:
    """Show what drives the scores: SHAP by factor family, conditional SHAP, and the strongest pairs."""
    from gbm_pipeline.cli.output import show_blocks
    from gbm_pipeline.cli.summary import show_limits
    from gbm_pipeline.report.tabs.shap import attribution

    results = flags.results()
    show_limits(results)
    show_blocks(attribution(results, results.model()))


@with_flags
def audit(
    flags: Flags,
    samples: Annotated[int, typer.Option(min=1, max=100, help="Months to rebuild from truncated data.")] = 3,
    permutations: Annotated[int, typer.Option(min=9, max=9999, help="Shuffles of the labels.")] = 39,
) -> None:
    """Test this run for look-ahead and other leaks. Exits with 1 if a test fails."""
    from gbm_pipeline.store.recent import RECENT

    with RECENT.in_use():
        _audit_aloud(flags, samples, permutations)


def _audit_aloud(flags: Flags, samples: int, permutations: int) -> None:
    from gbm_pipeline.assets.graph import asset_graph
    from gbm_pipeline.assets.report import refresh_report
    from gbm_pipeline.cli.output import console, say
    from gbm_pipeline.results import audit as tests
    from gbm_pipeline.results.findings import store_audit
    from gbm_pipeline.results.limits import SYNTHETIC

    results, findings = flags.results(), []
    if results.synthetic:
        say(SYNTHETIC, "yellow")
    running = tests.audit(results, asset_graph(), samples, permutations)
    while True:
        with console(stderr=True).status("Testing"):
            if (finding := next(running, None)) is None:
                break
        findings.append(finding)
        say(
            f"{finding.status.upper()}  {finding.test}: {finding.summary}",
            "green" if finding.status == "pass" else "red",
        )
        for detail in finding.details:
            say(f"      {detail}")
    store_audit(results.snapshot, findings)
    refresh_report(results.snapshot)
    raise typer.Exit(int(any(finding.status == "fail" for finding in findings)))


@with_flags
def compare(
    flags: Flags,
    experiment: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="One of the settings' experiments; all by default.")
    ] = None,
    csv: Csv = False,
) -> None:
    """Put models and named experiments side by side, on the same rows, with paired intervals."""
    from gbm_pipeline.assets.graph import asset_graph
    from gbm_pipeline.cli.output import number, say, show_blocks, write_csv
    from gbm_pipeline.cli.progress import run_with_progress
    from gbm_pipeline.report.blocks import Table
    from gbm_pipeline.report.rescaled import rescaled_table
    from gbm_pipeline.report.tabs.comparison import FIGURES, figures, paired
    from gbm_pipeline.results import Results
    from gbm_pipeline.results import compare as comparison
    from gbm_pipeline.store.snapshot import Snapshot

    runs = {}
    for name, settings in comparison.experiment_settings(
        asset_graph(), flags.over_last_run("experiments"), experiment
    ).items():
        runs[name] = Results(run_with_progress(settings, activate=not Snapshot.find(settings.data_dir)).snapshot)
    entries, judged = comparison.compare(asset_graph(), runs, max(results.trials for results in runs.values()))
    for limit in runs[comparison.BASE].limits():
        say(limit, "yellow", stderr=csv)
    if csv:
        write_csv(list(entries[0].record()), (entry.record().values() for entry in entries))
        return
    rows = [[entry.name, *figures(entry.summary), number(entry.fit_seconds, ".1f")] for entry in entries]
    title, header = f"\nThe same rows, {judged[0]} to {judged[-1]}", ["Experiment and model", *FIGURES, "Fit seconds"]
    show_blocks([Table(title, "", header, rows)])
    show_blocks([rescaled_table(header[0], {entry.name: entry.rescaled for entry in entries})])
    if gaps := {entry.name: entry.against_first for entry in entries[1:]}:
        show_blocks([paired(f"Each less {entries[0].name}", header[0], gaps)])


COMMANDS = [stats, interactions, audit, compare]
