"""Tuning that is right for a process of our own, and would be rude in someone's notebook."""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from typing import Any

BOOSTERS = ("lightgbm", "xgboost")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


class _NoScikitLearnForBoosters(MetaPathFinder):
    """The boosters import scikit-learn, if it is there, for wrappers that we never use. That takes over a second."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> None:
        if name == "sklearn":
            importing = (
                getattr(getattr(sys.modules.get(b), "__spec__", None), "_initializing", False) for b in BOOSTERS
            )
            if any(importing):
                raise ModuleNotFoundError("scikit-learn is hidden from the boosters", name=name)


def _reuse_freed_memory() -> None:
    """glibc hands each freed array back to the system, and the next one then faults in page by page."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 128 << 20)


def tune_process() -> None:
    os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")
    # Arrow's own allocator keeps freed memory that numpy cannot reuse.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports make millions of objects that never die, and by default the collector scans them over and over.
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)
    _reuse_freed_memory()
    sys.meta_path.insert(0, _NoScikitLearnForBoosters())
