"""Time and memory as the demo market grows: python -m benchmarks.scale [flags of gbm run]"""

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.measure import GBM, measure, print_header, print_row
from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.results import Results

SIZES = ["1000x90", "1000x360", "10000x90", "10000x360"]
SEED = 2027
WRITE = (
    "import sys, pathlib; from gbm_pipeline.config.data import Demo; from gbm_pipeline.sources.demo import write_demo"
)


def run_once(source, store, flags):
    """Seconds, core-seconds of fitting, peak gigabytes and price rows."""
    timed = measure(GBM, "run", "--source", source, "--data-dir", store, *flags)
    catalog = open_catalog(Results.open(store).settings)
    rows = sum(month.rows for month in catalog.fresh(Node("raw_prices")).values())
    fits = [fit for node in catalog.nodes("fits") for fit in catalog.fresh(node).values()]
    shutil.rmtree(store)
    print(
        f"{timed.seconds:.0f} s, {timed.gigabytes:.1f} GB", *re.findall("\nensemble.*", timed.output), file=sys.stderr
    )
    return timed.seconds, sum(fit.metadata.get("fit_seconds", 0) for fit in fits), timed.gigabytes, rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=SIZES, metavar="STOCKSxMONTHS")
    parser.add_argument("--repeats", type=int, default=3)
    given, flags = parser.parse_known_args()
    print_header("Stocks x months", "Price rows", "Run, s", "Of it fits, core-s", "Peak GB")
    for size in given.sizes:
        stocks, months = map(int, size.split("x"))
        with tempfile.TemporaryDirectory() as scratch:
            source, demo = Path(scratch) / "source", f"Demo(seed={SEED}, stocks={stocks}, months={months})"
            measure(sys.executable, "-c", f"{WRITE}; write_demo({demo}, pathlib.Path(sys.argv[1]))", source)
            runs = [run_once(source, Path(scratch) / "data", flags) for _ in range(given.repeats)]
        seconds, fitting, gigabytes, rows = map(median, zip(*runs, strict=True))
        print_row(size, f"{rows / 1e6:.1f}M", f"{seconds:.0f}", f"{fitting:.0f}", f"{gigabytes:.1f}")


if __name__ == "__main__":
    main()
