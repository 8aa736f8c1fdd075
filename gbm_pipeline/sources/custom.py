"""A user's own tables: features by ticker and the date known, and scores that were made elsewhere."""

from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import month_numbers
from gbm_pipeline.common.sessions import month_ends
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError, some
from gbm_pipeline.sources.identities import Identities
from gbm_pipeline.sources.tables.cells import holds_numbers
from gbm_pipeline.sources.tables.tabular import dates, numbers, read_table, refuse_blanks, refuse_conflicts, tickers

SCORE_HEADINGS = ("score", "scores", "prediction", "pred", "signal", "alpha", "factor")


def read_feature_table(path: Path, data: Data | None = None, known_at_close: bool | None = None) -> pd.DataFrame:
    """In date order. A value counts from the day after its `date`, so `known_at_close` moves the dates back."""
    frame = read_table(path, ["ticker", "date"], data=data)
    values = {name: frame[name] for name in sorted(frame.columns[2:]) if holds_numbers(frame[name])}
    if not values or frame.empty:
        raise GbmError(f"{path} has no numbers besides ticker and date; add a column for each feature")
    table = _dated_values(frame["ticker"], frame["date"], values, path)
    if not known_at_close:
        return table
    # A ticker's one row in a month, dated on the month's last day, stands for its last close even if that is earlier.
    is_alone = ~table.assign(date=month_numbers(table["date"])).duplicated(["ticker", "date"], keep=False)
    known = table["date"].mask(is_alone & table["date"].dt.is_month_end, last_closes(table["date"], data))
    return table.assign(date=known - pd.Timedelta(days=1)).sort_values("date", kind="stable")


def _dated_values(ticker: pd.Series, date: pd.Series, columns: dict[str, pd.Series], path: Path) -> pd.DataFrame:
    values = {name: numbers(column, path) for name, column in columns.items()}
    keys = {"ticker": tickers(ticker, path).astype(str), "date": dates(date, path)}
    table = pd.DataFrame(keys | {name: column.where(np.isfinite(column)) for name, column in values.items()})
    refuse_blanks(table, "date", "ticker", path)
    return refuse_conflicts(table, ["ticker", "date"], path).sort_values("date", kind="stable")


def under_source_names(table: pd.DataFrame, identities: Identities) -> pd.DataFrame:
    """Each day's ticker, or a permanent id, becomes its security's name. Rows exported from here have those already."""
    only_ours = set(identities.by_id.values()).difference(identities.all_tickers(), identities.by_id)
    if not identities.by_id or table["date"].isna().all() or table["ticker"].isin(only_ours).any():
        return table
    return table.assign(ticker=identities.names_on(table["ticker"], table["date"]))


def last_closes(days: pd.Series, data: Data | None) -> pd.Series:
    """The last trading day of each day's month."""
    ends = month_ends(months.of(days.min()), months.of(days.max()), (data or Data()).exchange)
    month = month_numbers(days)
    return pd.Series(ends[month - month.min()], days.index).astype(days.dtype)


def values_known_before(day: np.datetime64, table: pd.DataFrame, expiry_days: int) -> pd.DataFrame:
    """Each ticker's latest values, by ticker. A value dated `day` may have come after the close, so it waits."""
    start, stop = np.searchsorted(table["date"].to_numpy(), np.array([day - expiry_days, day]))
    return table.iloc[start:stop].drop(columns="date").groupby("ticker").last()


def read_scores(path: Path, data: Data | None = None) -> pd.DataFrame:
    """Columns: ticker, month, score (the ticker's latest of the month), date (NaT in rows exported from here)."""
    frame = read_table(path, ["ticker"], ["date", "month", "model", *SCORE_HEADINGS], data)
    when = next((name for name in ("date", "month") if name in frame), None)
    found = ["score"] if "score" in frame else [name for name in SCORE_HEADINGS if name in frame]
    if not when or len(found) != 1:
        raise GbmError(f"{path} has no column {'score' if when else 'date'!r}; scores need date, ticker and score")
    if "model" in frame and len(models := set(frame["model"].dropna().astype(str))) > 1:
        raise GbmError(f"{path} holds the scores of several models ({some(models)}); give each a file of its own")
    days = frame[when]
    if when == "month" and days.dtype.kind != "M":
        days = days.astype(str).str.replace(r"^\s*(\d{4}-\d\d)\s*$", r"\1-01", regex=True)
        days.attrs = frame.attrs
    table = _dated_values(frame["ticker"], days, {"score": frame[found[0]]}, path).dropna()
    if table.empty:
        raise GbmError(f"{path} has no scores; give a number for each date and ticker")
    table["month"] = table["date"].to_numpy().astype("datetime64[M]")
    present = [months.of(month) for month in table["month"].unique()]
    if gaps := sorted(set(months.span(present[0], present[-1])) - set(present)):
        raise GbmError(
            f"{path} has no score dated in {some(gaps, 3)}; the book trades monthly, so give scores in every month "
            "from the first to the last, repeating them if they did not change"
        )
    table = table.drop_duplicates(["ticker", "month"], keep="last")
    if when == "date":
        return table
    return table.assign(date=pd.NaT if "model" in frame else last_closes(table["date"], data))
