"""Brings each ticker's CIKs, sector and facts up to a month's close."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
import pandas as pd

from gbm_pipeline.common.months import Month
from gbm_pipeline.fundamentals.tags import PUBLIC_FLOAT
from gbm_pipeline.sources.live import facts
from gbm_pipeline.sources.live.findings import KEPT, REBUILT
from gbm_pipeline.sources.live.job import Job
from gbm_pipeline.sources.live.sec import Sec, file_name
from gbm_pipeline.sources.live.sectors import sector_of
from gbm_pipeline.sources.live.service import Failure, Service
from gbm_pipeline.sources.vendors.companyfacts import Company
from gbm_pipeline.store.files import write_atomically

ALL_FILE_XBRL = pd.Timestamp("2011-06-30")
FIRST_FILING_WITHIN = pd.Timedelta(days=200)
NEW_HOLDING_COMPANY = (
    "Filings begin long after the prices, as under a new holding company; "
    "give the earlier CIK too, as live.ciks.TICKER = [earlier, present]"
)


@dataclass
class Security:
    ciks: list[int] = field(default_factory=list)
    """The present one is last."""
    sector: str = ""
    name: str = ""


def update_filings(job: Job, first_priced: Mapping[str, pd.Timestamp], through: Month) -> None:
    """Writes securities.csv and companyfacts/."""
    close = f"{job.close_of(through):%Y-%m-%d}"
    stored = _stored_securities(job)
    securities = {ticker: stored.get(ticker, Security()) for ticker in first_priced}
    with job.service("SEC", job.live.sec_rate) as service:
        sec = Sec(job, service, through)
        if job.refresh or job.stored_close != job.close_of(through) or securities.keys() - stored.keys():
            listed = service.call(sec.ciks)
            if isinstance(listed, Failure):
                raise job.stop(f"the SEC's list of tickers could not be downloaded ({listed})")
            _assign_ciks(job, securities, listed, stored, close)
        _override_ciks(job, securities, stored)
        owners = {cik: ticker for ticker, security in securities.items() for cik in security.ciks}
        failed = _describe(job, service, sec, securities, stored) | _update_facts(job, service, sec, owners, close)

    for ticker, security in securities.items():
        for cik in failed.keys() & security.ciks:
            job.gaps.add(f"Filings or sectors are missing ({failed[cik]})", ticker)
        if not security.ciks:
            job.gaps.add("No filings, as the SEC lists no CIK for them (live.ciks can supply one)", ticker)
        elif not any(cik in failed or (job.output / "companyfacts" / file_name(cik)).exists() for cik in security.ciks):
            job.gaps.add("No fundamentals, as the SEC has no US-GAAP facts for them", ticker)
        elif (since := _first_filed(job, security.ciks)) > max(
            first_priced[ticker], ALL_FILE_XBRL
        ) + FIRST_FILING_WITHIN:
            job.gaps.add(NEW_HOLDING_COMPANY, f"{ticker} (from {since:%Y-%m})")
    job.require_coverage(len(failed), len(owners), "companies' filings", "min_fundamentals_kept")
    job.covered["filings"] = {str(cik): job.covered["filings"].get(str(cik), "") for cik in owners}
    rows = [
        (ticker, cik, security.sector, security.name)
        for ticker, security in securities.items()
        for cik in [*map(str, security.ciks)] or [""]
    ]
    job.write_csv("securities.csv", pd.DataFrame(rows, columns=["ticker", "cik", "sector", "name"]))


def _first_filed(job: Job, ciks: Sequence[int]) -> pd.Timestamp:
    files = [path for cik in ciks if (path := job.output / "companyfacts" / file_name(cik)).exists()]
    companies = (msgspec.json.decode(path.read_bytes(), type=Company) for path in files)
    return pd.Timestamp(min((fact.filed for company in companies for _, fact in facts.flatten(company)), default=None))


def _stored_securities(job: Job) -> dict[str, Security]:
    securities: dict[str, Security] = {}
    if path := job.stored("securities.csv"):
        for ticker, cik, sector, name in pd.read_csv(path, dtype=str, keep_default_na=False).to_numpy():
            securities.setdefault(ticker, Security([], sector, name)).ciks += [int(cik)] if cik else []
    elif job.state:
        job.changes.add(f"Added to the stored months, {REBUILT}", "the SEC's filings and sectors")
    return securities


def _assign_ciks(
    job: Job, securities: Mapping[str, Security], listed: Mapping[str, int], stored: Mapping[str, Security], close: str
) -> None:
    """The SEC lists only today's CIK, so earlier ones are remembered."""
    for ticker, security in securities.items():
        cik = listed.get(ticker)
        if cik is None or cik in security.ciks or ticker in job.live.ciks:
            continue
        if ticker in stored:
            if security.ciks and job.covered["prices"][ticker] < close:
                continue  # A ticker that has gone may have passed to another company.
            job.changes.add("Has a new CIK, whose filings count from now on", f"{ticker} ({cik})")
            job.covered["filings"].setdefault(str(cik), f"{job.stored_close:%Y-%m-%d}")
        security.ciks.append(cik)


def _override_ciks(job: Job, securities: Mapping[str, Security], stored: Mapping[str, Security]) -> None:
    for ticker in securities.keys() & job.live.ciks.keys():
        if ticker in stored and set(stored[ticker].ciks) != set(job.live.ciks[ticker]):
            job.changes.add(f"live.ciks gives other CIKs than before, {REBUILT}", ticker)
        securities[ticker].ciks = list(job.live.ciks[ticker])


def _describe(
    job: Job, service: Service, sec: Sec, securities: Mapping[str, Security], stored: Mapping[str, Security]
) -> dict[int, Failure]:
    """A sector is looked up once: the SEC gives only today's, and a later one would rewrite the past."""
    due = {ticker: found for ticker, found in securities.items() if found.ciks and (job.refresh or not found.name)}
    described = service.each(sec.description, {security.ciks[-1] for security in due.values()})
    for ticker, security in due.items():
        if not isinstance(description := described[security.ciks[-1]], Failure):
            sector = sector_of(description.sic) or security.sector
            if ticker in stored and sector != security.sector:
                job.changes.add(f"The sector is new, {REBUILT}", f"{ticker} ({sector})")
            security.sector, security.name = sector, description.name or security.name or ticker
    return {cik: result for cik, result in described.items() if isinstance(result, Failure)}


def _update_facts(job: Job, service: Service, sec: Sec, owners: Mapping[int, str], close: str) -> dict[int, Failure]:
    covered = job.covered["filings"]
    due = [cik for cik in owners if job.refresh or covered.get(str(cik), "") < close]
    if isinstance(bulk := service.call(lambda: sec.prefetch(due)), Failure):
        job.changes.add("Companies were asked for one by one, as the SEC's bulk zip failed", str(bulk))

    def update_company(cik: int) -> None:
        merged = _merge(job, cik, owners[cik], facts.flatten(sec.facts(cik)), close)
        if merged:
            write_atomically(job.output / "companyfacts" / file_name(cik), facts.encode(cik, merged))
            # A company without facts is asked for again, from the beginning, in case the reply was only hollow.
            covered[str(cik)] = close

    results = service.each(update_company, due)
    for cik in owners:
        job.carry_over(f"companyfacts/{file_name(cik)}")
    return {cik: result for cik, result in results.items() if isinstance(result, Failure)}


def _merge(job: Job, cik: int, ticker: str, payload: facts.Facts, close: str) -> facts.Facts:
    path = job.stored(f"companyfacts/{file_name(cik)}")
    stored = facts.flatten(msgspec.json.decode(path.read_bytes(), type=Company)) if path else []
    since = job.covered["filings"].get(str(cik), "")
    if not payload:
        if stored:
            raise Failure("the SEC no longer serves their facts; the stored ones were kept")
        return []
    overdue = [] if job.refresh else facts.overdue(stored, payload, since)
    # Downloads from before the public float was read lack it altogether, which is no revision.
    tags = {tag for tag, _ in stored}
    past = [(tag, fact) for tag, fact in facts.filed_between(payload, "", since) if tag in tags or tag != PUBLIC_FLOAT]
    differences = facts.count_differences(stored + overdue, past)
    if job.refresh:
        if differences:
            job.changes.add("Revised filings", f"{ticker} (facts: {differences:,})")
        return facts.filed_between(payload, "", close)
    if differences:
        job.changes.add(f"The SEC has changed past facts; {KEPT}", ticker)
    if overdue:
        job.changes.add("A filing reached the SEC's data late, and counts from the first new month", ticker)
    added = facts.filed_between(payload, since, close)
    failed_before = job.state is not None and str(cik) in job.state.covered["filings"]
    if failed_before and facts.filed_between(added, "", f"{job.stored_close:%Y-%m-%d}"):
        job.changes.add(f"Filings arrived late, {REBUILT}", ticker)
    return stored + overdue + added
