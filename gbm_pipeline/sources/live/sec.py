"""The SEC's ticker list, company descriptions and companyfacts."""

import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
import requests

from gbm_pipeline.common.months import Month
from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.sources.live.job import Job
from gbm_pipeline.sources.live.service import (
    Failure,
    NotFound,
    Refused,
    Service,
    Transient,
    check_status,
    connection_failure,
    redirected,
)
from gbm_pipeline.sources.vendors.companyfacts import MAX_COMPANY_BYTES, Company

TICKERS = "https://www.sec.gov/files/company_tickers.json"
SUBMISSIONS = "https://data.sec.gov/submissions/"
FACTS = "https://data.sec.gov/api/xbrl/companyfacts/"
BULK = "https://www.sec.gov/Archives/edgar/daily-index/xbrl/companyfacts.zip"
CONTACT = "check that SEC_USER_AGENT holds your real name and e-mail"
# The SEC shows its page on request rates to a User-Agent that it refuses, too.
THROTTLED = (
    f"the SEC is throttling or refusing this address; wait 10 minutes, since asking sooner prolongs it, and {CONTACT}"
)


class Listing(msgspec.Struct):
    cik_str: int
    ticker: str


class Description(msgspec.Struct):
    name: str
    sic: str | None = None


def file_name(cik: int) -> str:
    return f"CIK{cik:010d}.json"


class Sec:
    """Replies are kept under the month that they were asked for, and one that is there is not asked for again."""

    def __init__(self, job: Job, service: Service, through: Month) -> None:
        self._job = job
        self._service = service
        self._folder = f"sec/{through}"
        self._bulk_read = False
        self._session = requests.Session()
        self._session.headers["User-Agent"] = job.access.sec_user_agent

    def ciks(self) -> dict[str, int]:
        """Today's tickers only."""
        listings = self._json(TICKERS, "company_tickers.json", dict[str, Listing])
        if not listings:
            raise Failure("an empty list")
        return {canonical(listing.ticker): listing.cik_str for listing in listings.values()}

    def description(self, cik: int) -> Description:
        try:
            return self._json(SUBMISSIONS + file_name(cik), f"submissions/{file_name(cik)}", Description)
        except NotFound:
            return Description("")

    def facts(self, cik: int) -> Company:
        """A filer with no XBRL facts gets a 404, and has no file in the bulk zip."""
        name = f"companyfacts/{file_name(cik)}"
        if self._bulk_read and not self._has_facts(cik):
            return Company(cik)
        try:
            return self._json(FACTS + file_name(cik), name, Company)
        except NotFound:
            return Company(cik)

    def prefetch(self, ciks: Sequence[int]) -> None:
        """Take many companies' facts from the bulk zip. Only their files are kept."""
        wanted = {file_name(cik) for cik in ciks if not self._has_facts(cik)}
        if len(wanted) < self._job.live.bulk_from:
            return
        path = self._job.scratch / "companyfacts.zip"
        try:
            with self._get(BULK) as reply, path.open("wb") as file:
                file.writelines(reply.iter_content(1 << 20))
            with zipfile.ZipFile(path) as archive:
                for entry in (entry for entry in archive.infolist() if entry.filename in wanted):
                    if entry.file_size > MAX_COMPANY_BYTES:
                        raise Failure(f"{entry.filename} is past the limit of {MAX_COMPANY_BYTES:,} bytes")
                    self._job.keep_reply(f"{self._folder}/companyfacts/{entry.filename}", archive.read(entry))
        except (zipfile.BadZipFile, zlib.error):
            raise Transient("a damaged zip") from None
        finally:
            path.unlink(missing_ok=True)
        self._bulk_read = True

    def _has_facts(self, cik: int) -> bool:
        return self._job.has_reply(f"{self._folder}/companyfacts/{file_name(cik)}")

    def _json(self, url: str, name: str, shape: Callable[..., Any]) -> Any:
        name = f"{self._folder}/{name}"
        if self._job.has_reply(name):
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(self._job.reply(name), type=shape)
        with self._get(url) as reply:
            content = reply.content
        try:
            decoded = msgspec.json.decode(content, type=shape)
        except msgspec.DecodeError:
            raise Transient("an unreadable reply") from None
        self._job.keep_reply(name, content)
        return decoded

    @contextmanager
    def _get(self, url: str) -> Iterator[requests.Response]:
        self._service.take_turn()
        url = redirected(url, self._job.access.sec_base_url)
        try:
            with self._session.get(url, timeout=self._job.live.timeout, stream=True) as reply:
                self._service.answered = True
                if reply.status_code == 429 or (reply.status_code == 403 and "Rate Threshold" in reply.text):
                    raise Refused(THROTTLED)
                if reply.status_code == 403 and not url.endswith(".zip"):  # The bulk zip alone may be shut.
                    raise Refused(f"HTTP 403; {CONTACT}")
                check_status(reply.status_code)
                yield reply
        except requests.RequestException as error:
            raise connection_failure(error) from None
