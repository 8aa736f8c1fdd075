"""gbm against Qlib on the same prices, in turn, from empty data directories: python -m benchmarks.race"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.measure import GBM, SHARED, measure, middle, print_header, print_row
from gbm_pipeline.results import Results

QLIB_ENVIRONMENT = Path(__file__).parent.parent / ".venv-qlib"
CORE = ["--model", "lightgbm", "--set", 'features.sets=["core"]']
LIGHT_MODEL = ["--config", Path(__file__).with_name("qlib_light.toml")]


def install_qlib(environment):
    python, uv = environment / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, environment], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", python, "pyqlib", "pyarrow"], check=True)
    return python


def mean_rank_ic(scores):
    return scores.dropna().groupby("month")[["score", "label"]].corr("spearman")["label"][:, "score"].mean()


def run_qlib(python, model, source, first, scratch):
    script, file = SHARED / "peers" / "qlib_walk_forward.py", scratch / "scores.parquet"
    timed = measure(python, script, source / "prices.parquet", file, "--first", first, "--model", model)
    return timed, mean_rank_ic(pd.read_parquet(file).rename(columns={"datetime": "month"}))


def run_gbm(command, flags, source, first, scratch):
    timed = measure(GBM, command, "--source", source, "--start", first, "--data-dir", scratch, *flags)
    results = Results.open(scratch)
    earned = results.table("monthly_returns").rename(columns={"total_return": "label"})
    earned["month"] -= pd.DateOffset(months=1)
    return timed, mean_rank_ic(results.table("oos_predictions").merge(earned[["month", "ticker", "label"]]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, default=SHARED / "data" / "broad")
    parser.add_argument("--first", default="2011-01")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--qlib", type=Path, default=QLIB_ENVIRONMENT, help="folder of Qlib's environment")
    arguments = parser.parse_args()
    python = install_qlib(arguments.qlib)
    entrants = {
        "Qlib `seed`": (run_qlib, python, "seed"),
        "Qlib `light`": (run_qlib, python, "light"),
        "`gbm run`": (run_gbm, "run", CORE),
        "`gbm train`, `light`'s model": (run_gbm, "train", LIGHT_MODEL),
    }
    runs = {name: [] for name in entrants}
    for _ in range(arguments.repeats):
        for name, (run, *given) in entrants.items():
            with tempfile.TemporaryDirectory() as scratch:
                runs[name].append(run(*given, arguments.source, arguments.first, Path(scratch)))
            print(f"{name}: {runs[name][-1][0].seconds:.1f} s", file=sys.stderr)

    medians = {name: middle([timed for timed, _ in found]) for name, found in runs.items()}
    print_header("", "Seconds", "Peak GB", "Rank IC", "Against `light`", "Against `seed`")
    for name, timed in medians.items():
        ratios = (f"{medians[peer].seconds / timed.seconds:.2f}x" for peer in ("Qlib `light`", "Qlib `seed`"))
        print_row(name, f"{timed.seconds:.1f}", f"{timed.gigabytes:.2f}", f"{runs[name][0][1]:.4f}", *ratios)


if __name__ == "__main__":
    main()
