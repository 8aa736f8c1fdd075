"""gbm against Qlib on the same prices, in turn, from empty data directories: python -m benchmarks.race"""

import argparse
import subprocess
import sys
import tempfile
import tomllib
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


def run_qlib(python, model, floor, source, first, scratch):
    script, file = SHARED / "peers" / "qlib_walk_forward.py", scratch / "scores.parquet"
    flags = "--first", first, "--model", model, "--min-traded", floor
    timed = measure(python, script, source / "prices.parquet", file, *flags)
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
    parser.add_argument("--all", action="store_true", help="add Qlib's larger model, and ours fitting `light`'s")
    arguments = parser.parse_args()
    python, own = install_qlib(arguments.qlib), arguments.source / "gbm.toml"
    core, floor = [*CORE, *["--config", own] * own.exists()], 1e6
    if own.exists():
        floor = tomllib.loads(own.read_text()).get("universe", {}).get("min_dollar_volume", floor)
    entrants = {
        "Qlib `light`": (run_qlib, python, "light", floor),
        "`gbm run`, quantile books": (run_gbm, "run", [*core, "--set", "portfolio.method=quantiles"]),
        "`gbm run`, optimised books": (run_gbm, "run", core),
    }
    if arguments.all:
        entrants["Qlib `seed`"] = (run_qlib, python, "seed", floor)
        entrants["`gbm train`, `light`'s model"] = (run_gbm, "train", LIGHT_MODEL)
    runs = {name: [] for name in entrants}
    for _ in range(arguments.repeats):
        for name, (run, *given) in entrants.items():
            with tempfile.TemporaryDirectory() as scratch:
                runs[name].append(run(*given, arguments.source, arguments.first, Path(scratch)))
            print(f"{name}: {runs[name][-1][0].seconds:.1f} s", file=sys.stderr)

    medians = {name: middle([timed for timed, _ in found]) for name, found in runs.items()}
    print_header("", "Seconds", "Peak GB", "Rank IC", "Against `light`")
    for name, timed in medians.items():
        ratio = medians["Qlib `light`"].seconds / timed.seconds
        print_row(name, f"{timed.seconds:.1f}", f"{timed.gigabytes:.2f}", f"{runs[name][0][1]:.4f}", f"{ratio:.2f}x")


if __name__ == "__main__":
    main()
