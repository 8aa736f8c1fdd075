"""The leaderboard of docs/research.md: python -m benchmarks.leaderboard SETTINGS DATA_DIR [EXPERIMENT]...

SETTINGS is a gbm.toml that names the source, such as that of `india`.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import print_header, print_row
from gbm_pipeline.assets.graph import asset_graph, open_catalog
from gbm_pipeline.assets.run import run as run_pipeline
from gbm_pipeline.cli.process import tune_process
from gbm_pipeline.config.loading import file_values
from gbm_pipeline.engine.settings import load_settings
from gbm_pipeline.portfolio.signal import information
from gbm_pipeline.portfolio.summary import summarise
from gbm_pipeline.results import Results
from gbm_pipeline.results.compare import experiment_settings, fit_seconds


def tradable_ics(results, model):
    """The neutral IC from the next close on, and among the most traded third of the names."""
    scores, market = results.score_matrix(model), results.market
    late = replace(market, fields=market.fields | {"total_return": market.fields["rest_return"]})
    dollars = pd.DataFrame(np.where(np.isnan(scores), np.nan, market.fields["dollar_volume"]))
    liquid = np.where(dollars.rank(axis=1, pct=True) > 2 / 3, scores, np.nan)
    return [np.nanmean(information(*given, "")["neutral_ic"]) for given in ((scores, late), (liquid, market))]


def main(settings_file, data_dir, *names):
    tune_process()
    given = file_values(Path(settings_file)) | {"data_dir": data_dir}
    base = load_settings(Path(__file__).with_suffix(".toml"), given)
    figures = ["Rank IC", "Neutral IC", "From the next close", "Most traded third", "Net Sharpe", "Turnover"]
    print_header("Experiment", "Model", *figures, "Plain deciles: net Sharpe", "Fit core-s")
    for name, settings in experiment_settings(asset_graph(), base, names).items():
        results = Results(run_pipeline(settings, ["oos_predictions", "factor_covariance"], activate=False).snapshot)
        for model in settings.models:
            report = results.what_if(settings, model)
            parts = report, report.assign(net_return=report["plain_net_return"])
            whole, plain = (summarise(rows, settings) for rows in parts)
            ics = whole.signal.rank_ic.value, whole.signal.neutral_ic.value, *tradable_ics(results, model)
            print_row(
                name,
                f"`{model}`",
                *(f"{ic:.3f}" for ic in ics),
                f"{whole.net.sharpe.value:.2f}",
                f"{whole.turnover:.0%}",
                f"{plain.net.sharpe.value:.2f}",
                f"{fit_seconds(open_catalog(settings), model):.0f}",
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
