"""The commands and calls that use a run's results: python -m benchmarks.commands DATA_DIR

DATA_DIR holds an up-to-date default run, on a source with splits. It is copied, and the copy is given an account that
trades the book monthly.
"""

import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from pandas.tseries.offsets import MonthEnd

from benchmarks.measure import GBM, measure, print_header, print_row
from gbm_pipeline.results import Results

ACCOUNT_MONTHS = 12
OWN_MODEL = "from sklearn.linear_model import Ridge\nmine = Ridge()\n"
QUICK = [
    "picks",
    "picks --format ibkr",
    "risk",
    "risk --account",
    "record",
    "track",
    "status",
    "factor",
    "factor mom_12_1",
]
CALLS = ["open().track_record()", "open().risk()", "open().factor('mom_12_1')", "run(progress=False)"]


def write_inputs(results):
    """Fills that follow the last year's books, the scores as a file, and an estimator. Gives the first fill's day."""
    first = results.scored_months[-ACCOUNT_MONTHS - 1]
    books = results.table("holdings", results.model(), first, results.scored_months[-2])
    closes = results.table("raw_prices", first=first).sort_values("date").groupby(["month", "ticker"]).last()
    fills = books.join(closes[["date", "close"]], on=["month", "ticker"]).dropna()
    held = (fills["weight"] * results.settings.costs.capital / fills["close"]).round()
    fills.assign(shares=held - held.groupby(fills["ticker"]).shift(fill_value=0), price=fills["close"]).to_csv(
        "fills.csv"
    )
    scores = results.table("oos_predictions", results.model())
    scores.assign(date=scores["month"] + MonthEnd())[["date", "ticker", "score"]].to_parquet("scores.parquet")
    Path("mine.py").write_text(OWN_MODEL)
    return f"{fills['date'].min():%Y-%m-%d}"


def main(data_dir):
    def show(name, *command):
        print_row(f"`{name}`", f"{measure(*command).seconds:.1f}")

    def show_gbm(command, *more):
        show(f"gbm {command}", GBM, *command.split(), *more)

    print_header("", "Seconds")
    original = Path(data_dir).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        shutil.copytree(original, "data")
        results = Results.open()
        show_gbm("record --cash", results.settings.costs.capital, "--date", write_inputs(results))
        show_gbm("record --fills fills.csv")
        show("gbm track (after new fills)", GBM, "track")
        for command in QUICK:
            show_gbm(command)
        show_gbm("inspect", results.settings.source, "--set", f"data.exchange={results.settings.data.exchange}")
        for call in CALLS:
            show(call, sys.executable, "-c", f"import gbm_pipeline; gbm_pipeline.{call}")
        for model in ("scores.parquet", "mine.py:mine"):
            show_gbm(f"run --model {model}")


if __name__ == "__main__":
    main(sys.argv[1])
