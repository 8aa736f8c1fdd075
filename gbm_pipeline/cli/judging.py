"""Commands that judge results: stats, interactions, audit, compare."""

from typing import Annotated

import typer

from gbm_pipeline.cli.options import Csv, Flags, with_flags


@with_flags
def stats(flags: Flags) -> None:
    """Show one model's full statistics: returns, costs, baselines, and where its IC comes from."""
    from gbm_pipeline.cli.statistics import show_statistics

    show_statistics(flags.results())


@with_flags
def interactions(flags: Flags) -> None:
    """Show what drives the scores: SHAP by factor family, conditional SHAP, and the strongest pairs."""
    from gbm_pipeline.cli.output import number, show_table
    from gbm_pipeline.cli.summary import show_limits
    from gbm_pipeline.results.attribution import Attribution

    results = flags.results()
    show_limits(results)
    attribution = Attribution(results)
    families = attribution.by_family().mean().sort_values(ascending=False)
    show_table(
        ["Family", "Mean |SHAP|", "Share"],
        [
            [name, number(value, ".4f"), number(value / (families.sum() or 1), ".0%")]
            for name, value in families.items()
        ],
        f"{results.model()}: contribution by family",
    )
    show_table(
        ["Feature", "Given", "In its lowest decile", "In its highest decile"],
        [[*row[:2], *(number(v, "+.4f") for v in row[2:])] for row in attribution.conditional().to_numpy()],
        "What a top-half value of the feature adds to the score, over a bottom-half one",
        left=(0, 1),
    )
    show_table(
        ["Feature", "With", "Strength"],
        [[*row[:2], number(row[2], ".4f")] for row in attribution.strongest_pairs().to_numpy()],
        "Strongest pairs: how much of one's contribution the other decides",
        left=(0, 1),
    )


@with_flags
def audit(
    flags: Flags,
    samples: Annotated[int, typer.Option(min=1, max=100, help="Months to rebuild from truncated data.")] = 3,
    permutations: Annotated[int, typer.Option(min=9, max=9999, help="Shuffles of the labels.")] = 39,
) -> None:
    """Test this run for look-ahead and other leaks. Exits with 1 if a test fails."""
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
    from gbm_pipeline.cli.output import interval, number, say, show_table, write_csv
    from gbm_pipeline.cli.progress import run_with_progress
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
    figures = [
        {
            "rank_ic": entry.summary.signal.rank_ic.value,
            "neutral_ic": entry.summary.signal.neutral_ic.value,
            "net_sharpe": entry.summary.net.sharpe.value,
            "turnover": entry.summary.turnover,
            "fit_seconds": entry.fit_seconds,
        }
        for entry in entries
    ]
    if csv:
        for entry, row in zip(entries, figures, strict=True):
            for name in ("net_return", "rank_ic", "neutral_ic"):
                gap = getattr(entry.against_first, name)
                row |= {f"{name}_gap": gap.value, f"{name}_gap_low": gap.low, f"{name}_gap_high": gap.high}
        rows = ([entry.experiment, entry.model, *row.values()] for entry, row in zip(entries, figures, strict=True))
        write_csv(["experiment", "model", *figures[0]], rows)
        return
    show_table(
        ["Experiment", "Model", "Rank IC", "Vol-neutral IC", "Net Sharpe", "Turnover", "Fit seconds"],
        [
            [entry.experiment, entry.model, *map(number, row.values(), (".3f", ".3f", ".2f", ".2f", ".1f"))]
            for entry, row in zip(entries, figures, strict=True)
        ],
        f"\nThe same rows, {judged[0]} to {judged[-1]}",
        left=(0, 1),
    )
    gaps = [(entry, entry.against_first) for entry in entries[1:]]
    show_table(
        ["Experiment", "Model", "Rank IC", "Vol-neutral IC", "Net return a year"],
        [
            [
                e.experiment,
                e.model,
                interval(g.rank_ic, "+.3f"),
                interval(g.neutral_ic, "+.3f"),
                interval(g.net_return, "+.1%"),
            ]
            for e, g in gaps
        ],
        f"Less {entries[0].experiment} {entries[0].model}, paired by month, with 95% intervals",
        left=(0, 1),
    )


COMMANDS = [stats, interactions, audit, compare]
