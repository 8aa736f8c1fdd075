"""Daily history from Yahoo, through yfinance."""

import logging
import threading
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any

import curl_cffi
import msgspec
import pandas as pd
import yfinance
from yfinance.cache import get_cookie_cache, get_tz_cache
from yfinance.exceptions import YFException, YFRateLimitError, YFTickerMissingError

from gbm_pipeline.sources.live.service import (
    Failure,
    NotFound,
    Service,
    Throttled,
    Transient,
    check_status,
    connection_failure,
    redirected,
)

COLUMNS = {
    "Close": "close",
    "Adj Close": "adj_close",
    "Volume": "volume",
    "High": "high",
    "Low": "low",
    "Stock Splits": "split",
}
# yfinance answers these by renewing its cookie, so it must see them.
COOKIE_STATUSES = (401, 403)
NO_BARS = "exist for startDate"


class _Session(curl_cffi.Session):
    """The kind of session that yfinance makes, but paced, and with each thread's last chart reply kept."""

    def __init__(self, service: Service, base_url: str) -> None:
        super().__init__(impersonate="chrome")
        self.service = service
        self.yahoo_url = base_url
        self.last = threading.local()
        self.hanging: set[str] = set()

    def request(self, method: Any, url: str, *args: Any, **kwargs: Any) -> Any:
        # yfinance goes on without a cookie when this fails, but would wait for it again for every ticker.
        if url in self.hanging:
            raise TimeoutError
        self.service.take_turn()
        try:
            reply = super().request(method, redirected(url, self.yahoo_url), *args, **kwargs)
        except curl_cffi.requests.exceptions.Timeout:
            self.hanging.update([] if "/chart/" in url else [url])
            raise
        self.service.answered = True
        if url.endswith("/getcrumb") and (reply.status_code == 429 or reply.status_code >= 500):
            raise YFRateLimitError  # Or yfinance would keep the error's text as its crumb.
        if "/chart/" in url:
            self.last.reply = reply
            if reply.status_code == 400 and NO_BARS in reply.text:
                raise NotFound("no prices in these years")
            # Left to yfinance, every failure would be asked for twice and called a possible delisting.
            if reply.status_code not in COOKIE_STATUSES:
                check_status(reply.status_code)
        return reply


@cache
def _set_up_yfinance() -> TemporaryDirectory[str]:
    """Once, as it cannot move an open cache. Its cookies stay out of the data directory and the user's own cache."""
    folder = TemporaryDirectory(prefix="gbm-yfinance-", ignore_cleanup_errors=True)
    yfinance.set_tz_cache_location(folder.name)
    # Left to the first download, each thread would make a cache of its own, and all would create its table.
    for store in (get_tz_cache(), get_cookie_cache()):
        store.initialise()
    yfinance.config.debug.hide_exceptions = False
    logging.getLogger("yfinance").setLevel(logging.CRITICAL)  # Failures are reported once, by name.
    return folder


class Yahoo:
    def __init__(self, service: Service, base_url: str) -> None:
        self._session = _Session(service, base_url)
        self._timeout = service.live.timeout
        _set_up_yfinance()

    def history(self, ticker: str, start: pd.Timestamp) -> tuple[pd.DataFrame, bytes]:
        """Bars by date, and the reply behind them. `attrs["last_trade"]` is the day that Yahoo says it last traded.

        The request runs to the present, because closes are adjusted for every split up to then.
        """
        self._session.last.reply = None
        # This zone only places `start`. Giving it saves a request, whose failure yfinance would cache.
        get_tz_cache().store(ticker, "UTC")
        try:
            bars = yfinance.Ticker(ticker, session=self._session).history(
                start=f"{start:%Y-%m-%d}", auto_adjust=False, actions=True, keepna=True, timeout=self._timeout
            )
            content = self._session.last.reply.content
            result = msgspec.json.decode(content)["chart"]["result"][0]
        except (YFException, curl_cffi.CurlError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise self._as_failure(error) from None
        if "adjclose" not in result["indicators"]:
            raise Transient("a reply without adjusted closes")  # yfinance fills in the close, and dividends are lost.
        traded = pd.Timestamp(result["meta"].get("regularMarketTime") or 0, unit="s", tz=bars.index.tz)
        bars = bars[list(COLUMNS)].rename(columns=COLUMNS).astype(float)
        bars.index = bars.index.tz_localize(None).normalize().as_unit("ms").rename("date")
        bars.attrs = {"last_trade": f"{traded:%Y-%m-%d}"}
        return bars, content

    def _as_failure(self, error: Exception) -> Failure:
        reply = self._session.last.reply
        if isinstance(error, YFRateLimitError):
            return Throttled("HTTP 429")
        if isinstance(error, curl_cffi.CurlError):
            return connection_failure(error)
        if reply is not None and reply.status_code in COOKIE_STATUSES:
            return Transient(f"HTTP {reply.status_code}")
        if isinstance(error, YFTickerMissingError):
            return NotFound("a reply without prices")
        return Transient("an unreadable reply")
