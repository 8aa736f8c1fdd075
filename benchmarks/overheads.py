"""Heavy commands against the library fits inside them: python -m benchmarks.overheads SOURCE START"""

import os
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.inside import LIBRARY_FITS
from benchmarks.measure import GBM, measure, print_header, print_row

COMMANDS = {
    "`gbm audit`": ["audit"],
    "`gbm forecast --leaderboard`": ["forecast", "--leaderboard"],
    "`lightgbm_rank`": ["train", "--model", "lightgbm_rank"],
    "`xgboost_rank`": ["train", "--model", "xgboost_rank"],
    "Grid search, `lightgbm`": ["train", "--model", "lightgbm", "--set", "model.tune=grid"],
}


def main(source, start):
    print_header("Work, after a default run", "Seconds", "Library fits over all cores", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        measure(GBM, "run", "--source", source, "--start", start, "--data-dir", scratch)
        for name, command in COMMANDS.items():
            if "forecast" in command and not any(Path(source).glob("companyfacts*")):
                continue
            timed = measure(sys.executable, "-m", "benchmarks.inside", *command, "--data-dir", scratch)
            fits = float(re.search(rf"{LIBRARY_FITS} \| (\S+)", timed.output)[1]) / os.cpu_count()
            print_row(name, f"{timed.seconds:.1f}", f"{fits:.1f}", f"{timed.seconds / fits:.1f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
