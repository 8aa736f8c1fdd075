"""The leaderboard of docs/research.md: python -m benchmarks.leaderboard SOURCE START DATA_DIR [EXPERIMENT]..."""

import sys
from pathlib import Path

from benchmarks.measure import print_header, print_row
from gbm_pipeline import pipeline
from gbm_pipeline.cli.process import tune_process
from gbm_pipeline.compare import experiment_settings, fit_seconds
from gbm_pipeline.config.loading import load_settings
from gbm_pipeline.graph.catalog import Catalog
from gbm_pipeline.portfolio.summary import summarise
from gbm_pipeline.results import Results

FIRST_UNSEEN = "2020-01"
"""Defaults were chosen on earlier months."""


def main(source, start, data_dir, *names):
    tune_process()
    base = load_settings(Path(__file__).with_suffix(".toml"), {"source": source, "start": start, "data_dir": data_dir})
    figures = ["Rank IC", "Neutral IC", "t", "Neutral IC to 2019", "from 2020", "Net Sharpe", "to 2019", "from 2020"]
    print_header("Experiment", "Model", *figures, "Turnover", "Plain net Sharpe", "Plain turnover", "Fit core-s")
    for name, settings in experiment_settings(base, names).items():
        results = Results(pipeline.run(settings, ["oos_predictions"], activate=False).snapshot)
        for model in settings.models:
            report = results.what_if(settings, model)
            unseen = report["month"] >= FIRST_UNSEEN
            parts = [report, report[~unseen], report[unseen], report.assign(net_return=report["plain_net_return"])]
            whole, early, late, plain = (summarise(rows, settings) for rows in parts)
            print_row(
                name,
                model,
                f"{whole.signal.rank_ic.value:.4f}",
                f"{whole.signal.neutral_ic.value:.4f}",
                f"{whole.signal.neutral_ic.t:.1f}",
                *(f"{found.signal.neutral_ic.value:.4f}" for found in (early, late)),
                *(f"{found.net.sharpe.value:.2f}" for found in (whole, early, late)),
                f"{whole.turnover:.2f}",
                f"{plain.net.sharpe.value:.2f}",
                f"{report['plain_turnover'].mean():.2f}",
                f"{fit_seconds(Catalog(settings), model):.0f}",
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
