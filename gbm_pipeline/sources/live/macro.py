"""Brings each macro series up to a month's close.

Series that gates or the risk-free rate name are downloaded too. A slow series is read by ALFRED's vintages. One with a
declared lag has today's revised values instead, which also serves where FRED refuses a series for having too many
vintages.
"""

import pandas as pd

from gbm_pipeline.common.months import Month
from gbm_pipeline.config.live import SERIES_ID
from gbm_pipeline.sources.live.findings import KEPT, REBUILT
from gbm_pipeline.sources.live.fred import REQUESTS_A_SECOND, Fred
from gbm_pipeline.sources.live.job import Job
from gbm_pipeline.sources.live.service import Failure
from gbm_pipeline.sources.live.state import macro_lags, wanted_series

LEAD = pd.DateOffset(years=1)
"""The first month needs the last observation before it."""


def update_macro(job: Job, through: Month) -> None:
    """Writes macro/, with the day each value became known as realtime_start."""
    close, lags = job.close_of(through), macro_lags(job.settings)
    wanted = wanted_series(job.settings, job.live)
    covered = job.covered["macro"] = {name: day for name, day in job.covered["macro"].items() if name in wanted}
    for series in covered:
        if job.state and job.state.lags.get(series) != lags.get(series):
            covered[series] = ""
    due = [series for series in wanted if job.refresh or covered.get(series, "") < f"{close:%Y-%m-%d}"]
    for series, reply in _download(job, due).items():
        if isinstance(reply, Failure):
            state = f"out of date since {covered[series]}" if covered.get(series) else "missing"
            job.gaps.add(f"Macro series are {state} ({reply})", series)
            continue
        if len(rows := _merge(job, series, reply[reply["realtime_start"] < close])):
            job.write_csv(f"macro/{series}.csv", rows.sort_values(["realtime_start", "date"], kind="stable"))
        covered[series] = f"{close:%Y-%m-%d}"
    for series in filter(covered.get, wanted):
        job.carry_over(f"macro/{series}.csv")
    if job.state:
        job.changes.add(f"Macro series were dropped, {REBUILT}", *job.state.covered["macro"].keys() - set(wanted))


def _download(job: Job, due: list[str]) -> dict[str, pd.DataFrame | Failure]:
    if not job.access.fred_api_key:
        return dict.fromkeys(due, Failure("FRED_API_KEY is not set"))
    with job.service("FRED", REQUESTS_A_SECOND) as service:
        fred, lags = Fred(service, job.access, job.keep_reply), macro_lags(job.settings)

        def download(series: str) -> pd.DataFrame:
            if not SERIES_ID.fullmatch(series):
                raise Failure("not a FRED series id")
            return fred.observations(series, job.first - LEAD, lags.get(series))

        return service.each(download, due)


def _merge(job: Job, series: str, rows: pd.DataFrame) -> pd.DataFrame:
    path, covered = job.stored(f"macro/{series}.csv"), job.covered["macro"].get(series)
    if path is None or not covered:
        if job.state:
            job.changes.add(f"Added to the stored months, {REBUILT}", series)
        return rows
    stored = pd.read_csv(path, parse_dates=["date", "realtime_start"], converters={"value": float})
    since = pd.Timestamp(covered)
    # An observation that FRED published late is dated to count from the first new month.
    added = (rows["realtime_start"] >= since) | (rows["date"] > stored["date"].max())
    old, new = (set(zip(frame["date"], frame["value"], strict=True)) for frame in (stored, rows[~added]))
    revised = len({day for day, _ in old ^ new})
    if job.refresh:
        if revised:
            job.changes.add("Revised macro series", f"{series} (observations: {revised:,})")
        return rows
    if revised:
        job.changes.add(f"FRED has changed past values; {KEPT}", series)
    if since < job.stored_close:
        job.changes.add(f"Macro series arrived late, {REBUILT}", series)
    return pd.concat([stored, rows[added].assign(realtime_start=rows["realtime_start"][added].clip(lower=since))])
