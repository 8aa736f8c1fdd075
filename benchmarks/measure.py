"""Times whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

SHARED = Path(__file__).parent.parent.parent / "shared"
GBM = Path(sys.executable).with_name("gbm")


class Measured(NamedTuple):
    seconds: float
    gigabytes: float
    """Peak resident memory of the largest single process. Linux never reports less than the benchmark's own."""
    output: str


def measure(*command, env=None):
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=os.environ | (env or {}))
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read()
    if status:
        sys.exit(f"{command} failed:\n{text[-3000:]}")
    return Measured(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, text)


def middle(runs):
    return Measured(median(run.seconds for run in runs), median(run.gigabytes for run in runs), runs[0].output)


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names):
    print_row(*names)
    print("|" + "---|" * len(names))
