"""The leaderboard of docs/research.md: python -m benchmarks.leaderboard SETTINGS DATA_DIR [SCORES]...

SETTINGS is a gbm.toml that names the source, such as that of `india`. Each SCORES is a peer's file of date, ticker and
score. The default run is left active in DATA_DIR.
"""

import sys
from pathlib import Path

from benchmarks.measure import print_header, print_row
from gbm_pipeline.assets.graph import asset_graph
from gbm_pipeline.assets.run import run as run_pipeline
from gbm_pipeline.common.process import tune_process
from gbm_pipeline.config.loading import changed, file_values
from gbm_pipeline.engine.settings import load_settings
from gbm_pipeline.portfolio.summary import cash_return, difference, rescaled, summarise
from gbm_pipeline.report.blocks import number, with_interval
from gbm_pipeline.results import Results
from gbm_pipeline.results.compare import BASE, experiment_settings

YARDSTICK = "composite"


def monthly_reports(base, score_files):
    """Each entrant's monthly rows, all through the default book."""
    default = Results(run_pipeline(base).snapshot)
    reports = {model: default.monthly(model) for model in default.judged_models}
    others = {name: each for name, each in experiment_settings(asset_graph(), base, None).items() if name != BASE}
    if score_files:
        others["peers"] = changed(base, {"models": list(score_files)})
    for name, settings in others.items():
        results = Results(run_pipeline(settings, ["oos_predictions", "factor_covariance"], activate=False).snapshot)
        for model in settings.models:
            label = f"{model}, {name}" if model in reports else model
            reports[label] = results.what_if(settings, model, full=False)
    return reports | default.baselines()


def at_common_volatility(report):
    return report.assign(net_return=(report["net_return"] - cash_return(report)) * rescaled(report).multiple)


def main(settings_file, data_dir, *score_files):
    tune_process()
    base = load_settings(Path(__file__).with_suffix(".toml"), file_values(Path(settings_file)) | {"data_dir": data_dir})
    reports = monthly_reports(base, score_files)
    yardstick = reports[YARDSTICK]
    print(f"{len(yardstick)} months of returns, {yardstick['month'].min():%Y-%m} to {yardstick['month'].max():%Y-%m}\n")
    lead = f"Less `{YARDSTICK}`"
    print_header("Model", "Neutral IC", lead, "Net Sharpe", "Net a year at 15%", lead, "Turnover", "Rows scored")
    for name, report in reports.items():
        rows = report[report["scored_names"] > 0]  # A peer's scores may end early.
        same_months = yardstick[yardstick["month"].isin(rows["month"])]
        summary, gap = summarise(rows, base), difference(at_common_volatility(rows), at_common_volatility(same_months))
        print_row(
            f"`{name}`",
            number(summary.signal.neutral_ic.value),
            with_interval(gap.neutral_ic, "+.3f") if name != YARDSTICK else "",
            number(summary.net.sharpe.value, ".2f"),
            number(rescaled(rows).performance.mean_return.value, "+.1%"),
            with_interval(gap.net_return, "+.1%") if name != YARDSTICK else "",
            f"{summary.turnover:.0%}",
            f"{rows['scored_names'].sum() / yardstick['scored_names'].sum():.1%}",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
