"""The one place where a user's table becomes a frame."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from gbm_pipeline.errors import GbmError


def read_table(path: Path, required: Sequence[str]) -> pd.DataFrame:
    if path.suffix.lower() == ".parquet":
        text = [field.name for field in pq.read_schema(path) if field.name.lower() == "ticker"]
        frame = pq.read_table(path, read_dictionary=text).to_pandas(
            date_as_object=False, split_blocks=True, self_destruct=True
        )
    else:
        # NA, NAN and TRUE are tickers, so nothing is guessed.
        frame = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""], encoding="utf-8-sig")
    frame.columns = frame.columns.str.strip().str.lower()
    if missing := [name for name in required if name not in frame]:
        raise GbmError(f"{path} has no column {missing[0]!r}; it has {', '.join(frame.columns)}")
    return frame


def dates(column: pd.Series, path: Path) -> pd.Series:
    try:
        return column if column.dtype.kind == "M" else pd.to_datetime(column, format="ISO8601")
    except ValueError as error:
        raise GbmError(f"{path}, column {column.name!r}: {error}") from None


def numbers(column: pd.Series, path: Path) -> pd.Series:
    try:
        return column.astype(float)
    except ValueError as error:
        raise GbmError(f"{path}, column {column.name!r}: {error}") from None
