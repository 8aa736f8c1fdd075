"""Series from FRED and their vintages from ALFRED, through fredapi."""

import http.client
import urllib.error
import urllib.request
from collections.abc import Callable
from urllib.parse import quote
from xml.etree import ElementTree

import fredapi
import pandas as pd

from gbm_pipeline.sources.live.access import Access
from gbm_pipeline.sources.live.service import (
    Failure,
    Service,
    Transient,
    check_status,
    connection_failure,
    redirected,
)
from gbm_pipeline.store.files import digest

REQUESTS_A_SECOND = 1.9
"""FRED allows 120 a minute."""


class Fred(fredapi.Fred):
    """fredapi with its one private download method replaced, as that has no time-out or paging and leaks the key."""

    def __init__(self, service: Service, access: Access, keep_reply: Callable[[str, bytes], None]) -> None:
        # fredapi's constructor is skipped: it would install a process-wide urllib opener.
        self.root_url = redirected(fredapi.Fred.root_url, access.fred_base_url)
        self._service = service
        self._access = access
        self._keep_reply = keep_reply

    def observations(self, series: str, start: pd.Timestamp, lag: int | None) -> pd.DataFrame:
        """Columns: date, realtime_start, value. A series is read by vintage unless it is daily or has a `lag`."""
        try:
            if lag is not None or self.get_series_info(series)["frequency_short"] == "D":
                values = self.get_series(series, observation_start=start)
                days = pd.to_datetime(values.index)
                published = days + pd.Timedelta(days=lag or 0)
                rows = pd.DataFrame({"date": days, "realtime_start": published, "value": values.to_numpy()})
            else:
                rows = self.get_series_all_releases(series).reindex(columns=["date", "realtime_start", "value"])
            # By vintage, fredapi gives a missing value as NaT, which is no float.
            rows = rows.dropna().astype({"date": "datetime64[s]", "realtime_start": "datetime64[s]", "value": float})
        except (ValueError, LookupError, TypeError):
            raise Transient("an unreadable reply") from None
        if (rows := rows[rows["date"] >= start]).empty:
            raise Failure("a reply without observations")
        return rows

    def _Fred__fetch_data(self, url: str) -> ElementTree.Element:
        root = self._page(url)
        while len(root) < int(root.get("count", 0)):
            if not len(page := self._page(f"{url}&offset={len(root)}")):
                raise Transient("fewer observations than the reply announced")
            root.extend(page)
        return root

    def _page(self, url: str) -> ElementTree.Element:
        self._service.take_turn()
        if isinstance(reply := self._get(url), Failure):
            raise reply
        self._service.answered = True
        status, content = reply
        try:
            root = ElementTree.fromstring(content)
        except ElementTree.ParseError:
            root = ElementTree.Element("unreadable")
        if status == 400 and (message := root.get("message")):
            raise Failure(" ".join(message.split()).removeprefix("Bad Request. ")[:200].rstrip("."))
        check_status(status)
        if root.tag not in ("seriess", "observations"):
            raise Transient("an unreadable reply")
        series = url.partition("series_id=")[2].partition("&")[0]
        self._keep_reply(f"fred/{series}-{root.tag}-{digest(content)[:8]}.xml", content)
        return root

    def _get(self, url: str) -> tuple[int, bytes] | Failure:
        """The only place that sees the key. No exception leaves it, since they hold the URL; urllib logs nothing."""
        key = quote(self._access.fred_api_key, safe="")
        try:
            try:
                reply = urllib.request.urlopen(f"{url}&api_key={key}", timeout=self._service.live.timeout)
            except urllib.error.HTTPError as error:
                reply = error
            with reply:
                status, content = reply.status, reply.read()
        except (OSError, ValueError, http.client.HTTPException) as error:
            return connection_failure(error)
        return status, content if status == 200 else content.replace(key.encode(), b"(the key)")
