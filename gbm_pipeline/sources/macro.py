"""FRED's files to observations with the day each was published."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tabular import dates, numbers, read_table

DAILY_GAP_DAYS = 4


def read_macro(folder: Path, lags: Mapping[str, int]) -> pd.DataFrame:
    """Columns: series, date, value, published. A value counts from the trading day after `published`."""
    frames = [frame for path in sorted(folder.glob("*.[cC][sS][vV]")) for frame in _read_file(path, lags)]
    if not frames:
        raise GbmError(f"{folder} holds no CSV file with a series")
    return pd.concat(frames).sort_values(["series", "published", "date"], ignore_index=True)


def _read_file(path: Path, lags: Mapping[str, int]) -> list[pd.DataFrame]:
    table = read_table(path, []).rename(columns={"observation_date": "date"})
    if "date" not in table:
        raise GbmError(f"{path} has no column 'observation_date'; it has {', '.join(table.columns)}")
    observed = dates(table["date"], path)
    frames = []
    for column in table.columns.drop(["date", "realtime_start", "realtime_end"], errors="ignore"):
        series = (path.stem if column == "value" else column).upper()
        if "realtime_start" in table:
            published = dates(table["realtime_start"], path)
        elif series in lags or observed.sort_values().diff().dt.days.median() <= DAILY_GAP_DAYS:
            published = observed + pd.Timedelta(days=lags.get(series, 0))
        else:
            raise GbmError(
                f"{path}: {series} is not daily, so its dates do not say when it was public; add a realtime_start "
                f"column of vintages, or declare its lag in days as data.macro_lags.{series}"
            )
        values = numbers(table[column].mask(table[column] == "."), path)
        frames.append(pd.DataFrame({"series": series, "date": observed, "value": values, "published": published}))
    return [frame.dropna() for frame in frames]
