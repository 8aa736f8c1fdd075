"""Tuning that is right for a process of our own, and would be rude in someone's notebook."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from typing import Any

BOOSTERS = ("lightgbm", "xgboost")


class _NoScikitLearnForBoosters(MetaPathFinder):
    """The boosters import scikit-learn, if it is there, for wrappers that we never use. That takes over a second."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> None:
        if name == "sklearn":
            importing = (
                getattr(getattr(sys.modules.get(b), "__spec__", None), "_initializing", False) for b in BOOSTERS
            )
            if any(importing):
                raise ModuleNotFoundError("scikit-learn is hidden from the boosters", name=name)


def tune_process() -> None:
    os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")
    # Imports make millions of objects that never die, and by default the collector scans them over and over.
    gc.set_threshold(200_000, 20, 100)
    sys.meta_path.insert(0, _NoScikitLearnForBoosters())
