"""The universe, from a list, a file or a membership table, as spans of membership."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import requests

from gbm_pipeline.common import months
from gbm_pipeline.common.sessions import month_ends
from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.config.live import Live
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.live.findings import KEPT
from gbm_pipeline.sources.live.job import Job
from gbm_pipeline.sources.live.service import Failure, NoAnswer, check_status, connection_failure
from gbm_pipeline.sources.membership import members_on
from gbm_pipeline.sources.reference import read_aliases, read_membership
from gbm_pipeline.sources.tables.headings import SYNONYMS
from gbm_pipeline.sources.tables.tabular import read_table
from gbm_pipeline.store.files import write_atomically

MAX_TICKERS = 20_000
MAX_FILE_BYTES = 50_000_000
# yfinance would look an ISIN up and download whatever it found, so those are refused too.
SYMBOL = re.compile(r"(?![A-Z]{2}[A-Z0-9]{9}\d$)[A-Z0-9^][A-Z0-9.=&-]{0,19}")
HEADERS = {"ticker", *SYNONYMS["ticker"]} - {"tic"}  # TIC is a ticker.
SPANS = "universe.csv"
COLUMNS = ["ticker", "start_date", "end_date"]


def listed_tickers(live: Live) -> list[str]:
    words = _read_list(live.universe_file) if live.universe_file else " ".join(live.tickers).split()
    tickers = sorted({canonical(word) for word in words})
    if odd := [ticker for ticker in tickers if not SYMBOL.fullmatch(ticker)]:
        raise GbmError(f"{odd[0][:40]!r} is not a ticker; write them as AAPL,BRK.B, or a file as live.universe_file")
    return tickers


def _read_list(path: Path) -> list[str]:
    if not path.is_file():
        raise GbmError(f"live.universe_file: {path} is not a file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise GbmError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes for a universe")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    words = re.findall(r'[^\s,;"]+', re.sub(r"#.*", "", text))
    if not any(word.lower() in HEADERS for word in words):
        return words
    return read_table(path, ["ticker"], ())["ticker"].dropna().tolist()


def asked_spans(job: Job) -> pd.DataFrame:
    """Columns: ticker, start_date, end_date. A listed ticker's span is open at both ends."""
    if job.live.membership:
        spans = _renamed(
            read_membership(_membership_file(job, job.live.membership), job.settings.data), job.live.aliases
        )
        spans = spans[~(spans["end_date"] <= job.first)]
    else:
        spans = pd.DataFrame({"ticker": listed_tickers(job.live), "start_date": pd.NaT, "end_date": pd.NaT})
    if not 0 < (count := spans["ticker"].nunique()) <= MAX_TICKERS:
        raise GbmError(f"the universe has {count:,} tickers, and must have from 1 to {MAX_TICKERS:,}")
    return spans[COLUMNS]


def _membership_file(job: Job, where: str) -> Path:
    if not where.startswith(("http://", "https://")):
        return Path(where)

    def download() -> bytes:
        try:
            with requests.get(where, timeout=job.live.timeout, stream=True) as reply:
                check_status(reply.status_code)
                content = bytearray()
                for chunk in reply.iter_content(1 << 20):
                    content += chunk
                    if len(content) > MAX_FILE_BYTES:
                        raise Failure(f"larger than the limit of {MAX_FILE_BYTES:,} bytes")
                return bytes(content)
        except requests.RequestException as error:
            raise connection_failure(error) from None

    with job.service("Membership", 1) as service:
        content = service.call(download)
    if isinstance(content, Failure):
        raise job.stop(
            f"the table at live.membership could not be downloaded ({content})", isinstance(content, NoAnswer)
        )
    write_atomically(path := job.raw / "membership.csv", content)
    return path


def _renamed(spans: pd.DataFrame, aliases: Path | None) -> pd.DataFrame:
    """Yahoo files a company's whole history under its present ticker."""
    for alias in read_aliases(aliases).sort_values("until").itertuples() if aliases else []:
        was = (spans["ticker"] == alias.former_ticker) & ~(spans["start_date"] >= alias.until)
        spans = spans.assign(ticker=spans["ticker"].mask(was, alias.ticker))
    return spans


def settled_spans(job: Job, asked: pd.DataFrame, published: bool) -> pd.DataFrame:
    """Once results are published, a change of universe counts from the next month."""
    path, close = job.stored(SPANS), job.stored_close
    if path is None or close is None or not published:
        return asked
    stored = pd.read_csv(path, dtype=str, keep_default_na=False).astype(dict.fromkeys(COLUMNS[1:], "datetime64[s]"))
    # A name that never had a price, such as a misspelt one, leaves no trace.
    stored = stored[stored["ticker"].isin([*asked["ticker"], *filter(job.covered["prices"].get, stored["ticker"])])]
    differing: set[str] = set()
    for day in month_ends(months.of(job.first), months.of(close), job.settings.data.exchange):
        differing |= members_on(day, stored, None) ^ members_on(day, asked, None)
    if job.refresh:
        job.changes.add("Revised the months in which these belong to the universe", *differing)
        return asked
    if not differing:
        return asked
    job.changes.add(f"Changes to the universe count after {months.of(close)}; for earlier months {KEPT}", *differing)
    switch = close + pd.Timedelta(days=1)
    before = stored[stored["ticker"].isin(differing) & ~(stored["start_date"] >= switch)]
    after = asked[asked["ticker"].isin(differing) & ~(asked["end_date"] <= switch)]
    return pd.concat(
        [
            asked[~asked["ticker"].isin(differing)],
            before.assign(end_date=before["end_date"].where(before["end_date"] < switch, switch)),
            after.assign(start_date=after["start_date"].where(after["start_date"] > switch, switch)),
        ]
    )


def write_spans(job: Job, spans: pd.DataFrame, first_priced: dict[str, pd.Timestamp]) -> None:
    spans = spans.sort_values(COLUMNS)
    job.write_csv(SPANS, spans)
    if np.any(spans[COLUMNS[1:]].notna()):
        opens = pd.to_datetime([first_priced.get(ticker, job.first) for ticker in spans["ticker"]])
        spans = spans.assign(start_date=spans["start_date"].where(spans["start_date"].notna(), opens))
        job.write_csv("membership.csv", spans[~(spans["end_date"] <= spans["start_date"])])
