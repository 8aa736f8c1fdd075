"""Heavy commands against the fits inside them: python -m benchmarks.overheads SOURCE START"""

import os
import sys
import tempfile

from benchmarks.measure import GBM, measure, print_header, print_row
from gbm_pipeline.compare import fit_seconds
from gbm_pipeline.graph.catalog import Catalog
from gbm_pipeline.results import Results

TRAININGS = {
    "`lightgbm_rank`": ["--model", "lightgbm_rank"],
    "`xgboost_rank`": ["--model", "xgboost_rank"],
    "Grid search": ["--model", "lightgbm", "--set", "model.tune=grid"],
}


def main(source, start):
    print_header("Work, with the panel built", "Seconds", "Its fits, spread over the cores")
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["--source", source, "--start", start, "--data-dir", scratch]
        measure(GBM, "train", *flags, "--model", "lightgbm")
        print_row("`gbm audit`", f"{measure(GBM, 'audit', '--data-dir', scratch).seconds:.1f}", "")
        for name, chosen in TRAININGS.items():
            seconds = measure(GBM, "train", *flags, *chosen).seconds
            fits = fit_seconds(Catalog(Results.open(scratch).settings), chosen[1]) / os.cpu_count()
            print_row(name, f"{seconds:.1f}", f"{fits:.1f}")
        print_row(
            "`gbm forecast --leaderboard`", f"{measure(GBM, 'forecast', '--leaderboard', *flags).seconds:.1f}", ""
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
