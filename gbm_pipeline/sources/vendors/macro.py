"""FRED's files to observations with the day each was published."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.parts import COPY_MARK, is_table
from gbm_pipeline.sources.tables.cells import holds_numbers
from gbm_pipeline.sources.tables.headings import locate
from gbm_pipeline.sources.tables.packed import unpacked_name
from gbm_pipeline.sources.tables.tabular import dates, numbers, read_table, refuse_blanks, refuse_conflicts
from gbm_pipeline.sources.trading_days import DAILY_GAP_DAYS

VINTAGE_COLUMN = re.compile(r"(.+)_((?:19|20)\d{6})")


def read_macro(path: Path, data: Data) -> pd.DataFrame:
    """Columns: series, date, value, published. A value counts from the trading day after `published`."""
    files = [file for file in sorted(path.iterdir()) if is_table(file)] if path.is_dir() else [path]
    frames = [frame for file in files for frame in _read_file(file, data)]
    if not frames:
        raise GbmError(f"{path} holds no CSV file with a series; add one as FRED exports it, or remove the folder")
    observations = refuse_conflicts(pd.concat(frames), ["series", "date", "published"], path)
    return observations.sort_values(["series", "published", "date"], ignore_index=True)


def _read_file(path: Path, data: Data) -> Iterator[pd.DataFrame]:
    table = read_table(path, ["date"], data=data)
    observed = dates(table.pop("date"), path)
    periods = {name: table.columns[at[0]] for name, at in locate(["realtime_start", "realtime_end"], table).items()}
    vintages = dates(table[periods["realtime_start"]], path) if "realtime_start" in periods else None
    with_digits = [name for name in table if holds_numbers(table[name]) and table[name].notna().any()]
    if not (columns := [name for name in with_digits if name not in periods.values()]):
        raise GbmError(f"{path} holds no value of a series; download it again or remove it")
    for column in columns:
        series, published = (
            (COPY_MARK.sub("", unpacked_name(path).stem) if column == "value" else column).upper(),
            vintages,
        )
        if match := VINTAGE_COLUMN.fullmatch(series):
            series, published = match[1], dates(pd.Series(match[2], table.index, name=column), path)
        frame = pd.DataFrame({"series": series, "date": observed, "value": numbers(table[column], path)})
        frame = frame[np.isfinite(frame["value"])]
        refuse_blanks(frame, "date", "series", path)
        frame["published"] = _published(series, frame["date"], data, path) if published is None else published
        refuse_blanks(frame, "published", "series", path)
        yield frame


def _published(series: str, observed: pd.Series, data: Data, path: Path) -> pd.Series:
    lags = {name.upper(): days for name, days in data.macro_lags.items()}
    if series not in lags and not observed.drop_duplicates().sort_values().diff().dt.days.median() <= DAILY_GAP_DAYS:
        raise GbmError(
            f"{path}: {series} is not daily, so its dates do not say when it was public; add a realtime_start "
            f"column of vintages, or declare its lag in days as data.macro_lags.{series}"
        )
    return observed + np.timedelta64(lags.get(series, 0), "D")
