"""Tuning that is right for a process of our own or of Dagster's, and would be rude in someone's notebook."""

import atexit
import ctypes
import gc
import os
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def _reuse_freed_memory() -> None:
    """glibc hands each freed array back to the system, and the next one then faults in page by page."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 128 << 20)


def tune_process() -> None:
    os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")
    # Months are worked on side by side, so threads inside a matrix product would only wait for each other.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator keeps freed memory that numpy cannot reuse.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports make millions of objects that never die, and by default the collector scans them over and over.
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)
    _reuse_freed_memory()
