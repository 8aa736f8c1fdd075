"""Everything else that users wait for, with default settings: python -m benchmarks.waits SOURCE [flags of gbm run]"""

import sys
import tempfile

from benchmarks.measure import GBM, measure, middle, print_header, print_row
from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.common import months
from gbm_pipeline.engine.settings import load_settings
from gbm_pipeline.results import Results


def main(source, *flags):
    def show(work, *command, repeats=1):
        timed = middle([measure(*command) for _ in range(repeats)])
        print_row(work, f"{timed.seconds:.2f}")

    print_header("Work", "Seconds")
    with tempfile.TemporaryDirectory() as scratch:
        store = ["--data-dir", scratch]
        span = open_catalog(load_settings(flags={"source": source, "data_dir": scratch})).months
        run = [GBM, "run", "--source", source, *store, *flags]
        show("First run, all but the last month", *run, "--end", months.shift(span[-1], -1))
        show("One new month", *run)
        show("Nothing to do", *run, repeats=3)
        show("A change of costs", *run, "--set", "costs.spread_bps=20")
        show("A change of limits", *run, "--set", "portfolio.max_gross=1.5")
        ticker = Results.open(scratch).table("holdings", first=span[-1])["ticker"][0]
        show("`--help`", GBM, "--help", repeats=3)
        for command in (
            ["query", "SELECT avg(rank_ic) FROM portfolio_report"],
            ["picks"],
            ["explain", ticker],
            ["status"],
        ):
            show(f"`{command[0]}`", GBM, *command, *store, repeats=3)


if __name__ == "__main__":
    main(*sys.argv[1:])
