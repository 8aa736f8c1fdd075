"""Time and memory as the demo market grows: python -m benchmarks.scale [STOCKSxMONTHS]... [flags of gbm run]"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import GBM, measure, print_header, print_row
from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.results import Results

SIZES = ["1000x90", "1000x360", "10000x90", "10000x360"]
SEED = 2027
WRITE = (
    "import sys, pathlib; from gbm_pipeline.config.data import Demo; from gbm_pipeline.sources.demo import write_demo"
)


def main(arguments):
    sizes = [argument for argument in arguments if argument[0].isdigit()]
    flags = [argument for argument in arguments if argument not in sizes]
    print_header("Stocks x months", "Price rows", "Writing the demo, s", "Run, s", "Of it fits, core-s", "Peak GB")
    for size in sizes or SIZES:
        stocks, months = map(int, size.split("x"))
        with tempfile.TemporaryDirectory() as scratch:
            source, store = Path(scratch) / "source", Path(scratch) / "data"
            write = (
                f"{WRITE}; write_demo(Demo(seed={SEED}, stocks={stocks}, months={months}), pathlib.Path(sys.argv[1]))"
            )
            writing = measure(sys.executable, "-c", write, source)
            timed = measure(GBM, "run", "--source", source, "--data-dir", store, *flags)
            catalog = open_catalog(Results.open(store).settings)
            rows = sum(month.rows for month in catalog.fresh(Node("raw_prices")).values())
            fits = [fit for node in catalog.nodes("fits") for fit in catalog.fresh(node).values()]
            fitting = sum(fit.metadata.get("fit_seconds", 0) for fit in fits)
        figures = (f"{value:.0f}" for value in (writing.seconds, timed.seconds, fitting))
        print_row(size, f"{rows / 1e6:.1f}M", *figures, f"{max(timed.gigabytes, writing.gigabytes):.1f}")


if __name__ == "__main__":
    main(sys.argv[1:])
