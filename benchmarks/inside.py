"""Where one command's time goes: python -m benchmarks.inside run --source demo"""

import threading
import time
from collections import Counter

from benchmarks.measure import print_header, print_row

LIBRARY_FITS = "Library fits, core-seconds"
seconds = Counter()
_thread = threading.local()


def time_calls(owner, name, label):
    """Adds the wall time of each call to `label(*arguments)`."""
    function = getattr(owner, name)

    def timed(*arguments):
        started = time.perf_counter()
        function(*arguments)
        seconds[label(*arguments)] += time.perf_counter() - started

    setattr(owner, name, timed)


def time_library(owner, name):
    """Adds the calling thread's CPU time, once where such calls nest."""
    function, lock = getattr(owner, name), threading.Lock()

    def timed(*arguments, **options):
        if getattr(_thread, "inside", False):
            return function(*arguments, **options)
        _thread.inside, started = True, time.thread_time()
        try:
            return function(*arguments, **options)
        finally:
            _thread.inside = False
            with lock:
                seconds[LIBRARY_FITS] += time.thread_time() - started

    setattr(owner, name, timed)


def main():
    started = time.perf_counter()
    from gbm_pipeline.cli import app

    app.tune_process()
    import lightgbm
    import xgboost

    from gbm_pipeline.assets import report
    from gbm_pipeline.engine import build

    time_calls(build.Build, "_compute", lambda _, node, months: node.table)
    time_calls(report, "refresh_report", lambda _: "report.html")
    for call in (
        (lightgbm.Dataset, "construct"),
        (lightgbm.Booster, "update"),
        (xgboost.QuantileDMatrix, "__init__"),
        (xgboost, "train"),
    ):
        time_library(*call)
    if status := app.app(prog_name="gbm", standalone_mode=False):
        raise SystemExit(status)
    whole, fits = time.perf_counter() - started, seconds.pop(LIBRARY_FITS, 0)
    rest = {"All else": whole - sum(seconds.values()), "Whole": whole, LIBRARY_FITS: fits}
    print_header("Part", "Seconds")
    for part, taken in (dict(seconds) | rest).items():
        print_row(part, f"{taken:.1f}")


if __name__ == "__main__":
    main()
