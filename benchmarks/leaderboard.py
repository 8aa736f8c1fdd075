"""The leaderboard of docs/research.md: python -m benchmarks.leaderboard SOURCE START DATA_DIR [EXPERIMENT]..."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import print_header, print_row
from gbm_pipeline.assets.graph import asset_graph, open_catalog
from gbm_pipeline.assets.run import run as run_pipeline
from gbm_pipeline.cli.process import tune_process
from gbm_pipeline.engine.settings import load_settings
from gbm_pipeline.portfolio.signal import information
from gbm_pipeline.portfolio.summary import summarise
from gbm_pipeline.results import Results
from gbm_pipeline.results.compare import experiment_settings, fit_seconds

FIRST_UNSEEN = "2020-01"
"""Defaults were chosen on earlier months."""


def tradable_ics(results, model):
    """The neutral IC from the next close on, and among the most traded third of the names."""
    scores, market = results.score_matrix(model), results.market
    late = replace(market, fields=market.fields | {"total_return": market.fields["rest_return"]})
    dollars = pd.DataFrame(np.where(np.isnan(scores), np.nan, market.fields["dollar_volume"]))
    liquid = np.where(dollars.rank(axis=1, pct=True) > 2 / 3, scores, np.nan)
    return [np.nanmean(information(*given, "")["neutral_ic"]) for given in ((scores, late), (liquid, market))]


def main(source, start, data_dir, *names):
    tune_process()
    base = load_settings(Path(__file__).with_suffix(".toml"), {"source": source, "start": start, "data_dir": data_dir})
    figures = ["Rank IC", "Neutral IC", "t", "Neutral IC to 2019", "from 2020", "Net Sharpe", "to 2019", "from 2020"]
    print_header(
        "Experiment",
        "Model",
        *figures,
        "Turnover",
        "Plain net Sharpe",
        "Plain turnover",
        "From the next close",
        "Most traded third",
        "Fit core-s",
    )
    for name, settings in experiment_settings(asset_graph(), base, names).items():
        results = Results(run_pipeline(settings, ["oos_predictions"], activate=False).snapshot)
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
                *(f"{ic:.4f}" for ic in tradable_ics(results, model)),
                f"{fit_seconds(open_catalog(settings), model):.0f}",
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
