"""Heavy commands against the library fits inside them: python -m benchmarks.overheads SOURCE START"""

import argparse
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.inside import LIBRARY_FITS
from benchmarks.measure import GBM, measure, print_header, print_row

COMMANDS = {"`gbm audit`": ["audit"], "`gbm forecast --leaderboard`": ["forecast", "--leaderboard"]}
MORE_COMMANDS = {
    "`lightgbm_rank`": ["train", "--model", "lightgbm_rank"],
    "`xgboost_rank`": ["train", "--model", "xgboost_rank"],
    "Grid search, `lightgbm`": ["train", "--model", "lightgbm", "--set", "model.tune=grid"],
}


def seconds_and_fits(command, after_run):
    store = shutil.copytree(after_run, after_run.with_name("data"))
    timed = measure(sys.executable, "-m", "benchmarks.inside", *command, "--data-dir", store)
    shutil.rmtree(store)
    return timed.seconds, float(re.search(rf"{LIBRARY_FITS} \| (\S+)", timed.output)[1]) / os.cpu_count()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a source folder, whose own gbm.toml counts")
    parser.add_argument("start")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--all", action="store_true")
    given = parser.parse_args()
    config = ["--config", own] if (own := given.source / "gbm.toml").exists() else []
    print_header("Work, after a default run", "Seconds", "Library fits over all cores", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        store, after_run = Path(scratch, "data"), Path(scratch, "after_run")
        measure(GBM, "run", "--source", given.source, "--start", given.start, "--data-dir", store, *config)
        store.rename(after_run)
        for name, command in (COMMANDS | MORE_COMMANDS if given.all else COMMANDS).items():
            if "forecast" in command and not any(given.source.glob("companyfacts*")):
                continue
            runs = [
                seconds_and_fits([*command, *config * (command[0] == "train")], after_run) for _ in range(given.repeats)
            ]
            seconds, fits = map(median, zip(*runs, strict=True))
            print_row(name, f"{seconds:.1f}", f"{fits:.1f}", f"{seconds / fits:.1f}x")


if __name__ == "__main__":
    main()
