"""Keeps a server on a data directory's newest results. It takes no lock, so a run in progress never holds it up."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar, cast

import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.results import Results, findings
from gbm_pipeline.results.rebooked import Books
from gbm_pipeline.store.snapshot import POINTER, Snapshot

ANSWERS_KEPT, TABLES_KEPT = 128, 48
Answer = TypeVar("Answer")


class Served(Results):
    """Results that remember what was worked out from them, until newer ones take their place."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.books = Books(self)
        self._answers = lru_cache(ANSWERS_KEPT)(lambda function, *arguments: function(self, *arguments))
        self._tables = lru_cache(TABLES_KEPT)(super().table)

    def table(
        self,
        name: str,
        model: str | None = None,
        first: Month | None = None,
        last: Month | None = None,
        columns: Sequence[str] | None = None,
        categories: Sequence[str] = (),
    ) -> pd.DataFrame:
        shape = columns and tuple(columns), tuple(categories)
        if first == last or not (first and last) or (columns and "month" not in columns):
            return self._tables(name, model, first, last, *shape).copy(deep=False)
        # One copy serves every range, so moving the dates neither reads files nor takes more memory.
        whole = self._tables(name, model, None, None, *shape)
        return whole[whole["month"].between(first, last)].reset_index(drop=True)

    def cached(self, function: Callable[..., Answer], *arguments: Hashable) -> Answer:
        """`function(self, *arguments)`."""
        return cast(Answer, self._answers(function, *arguments))


class Latest:
    def __init__(self, root: Path) -> None:
        self._pointer = root / POINTER
        self._audits = root / findings.FOLDER
        self._opened = lru_cache(1)(lambda version: Served(Snapshot.open(root)))

    def results(self) -> Served:
        try:
            status = self._pointer.stat()
        except (FileNotFoundError, NotADirectoryError):
            return self._opened(None)
        audited = self._audits.stat().st_mtime_ns if self._audits.exists() else None
        return self._opened((status.st_ino, status.st_mtime_ns, status.st_size, audited, months.today()))
