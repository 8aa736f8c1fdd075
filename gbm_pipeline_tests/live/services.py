"""Yahoo, the SEC and FRED on one loopback port, replaying a source folder as it looked on a chosen day.

with Services(folder, today="2021-07-05") as services:
    services.redirect(monkeypatch)             # or gbm(..., env=services.env)
    services.fail("chart/AAPL", "500", times=2)
    services.today = "2021-08-05"
"""

import io
import json
import threading
import time
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import numpy as np
import pandas as pd

FRED_KEY = "0123456789abcdef0123456789abcdef"
CONTACT = "Test Person test@example.com"
QUICK = {"yahoo_rate": 1000, "sec_rate": 10, "backoff": 0, "attempts": 2}
"""[live] settings that spare a test most of the waiting."""
NO_SYMBOL = {"chart": {"result": None, "error": {"code": "Not Found", "description": "No data found"}}}
CANNED = {
    "403": (403, b"<html>Your Request Originates from an Undeclared Automated Tool</html>"),
    "threshold": (403, b"<html>Request Rate Threshold Exceeded</html>"),
    "404": (404, json.dumps(NO_SYMBOL).encode()),
    "429": (429, b"Too Many Requests"),
    "500": (500, b"<html><body>Internal Server Error<br></body></html>"),
    "html": (200, b"<html><body>Back in a moment</body></html>"),
    "empty": (200, b""),
    "no bars": (400, b'{"chart":{"error":{"description":"Data doesn\'t exist for startDate = 1, endDate = 2"}}}'),
    "no facts": (200, b'{"cik": 1, "entityName": "A trust"}'),
    "hollow": (200, b"{}"),
}
FAULTS = (*CANNED, "hang", "truncated", "dropped")


@dataclass
class Request:
    path: str
    query: dict
    agent: str
    at: float


def read_csv(path):
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


@lru_cache(1)
def read_prices(folder):
    prices = pd.read_parquet(folder / "prices.parquet").astype({"date": "datetime64[ms]", "ticker": str})
    return {ticker: rows.set_index("date").drop(columns="ticker") for ticker, rows in prices.groupby("ticker")}


def opening_bell(days):
    return (pd.DatetimeIndex(days) + pd.Timedelta("9h30min")).tz_localize("America/New_York").as_unit("s").asi8.tolist()


class Services:
    """Attributes are the world's truth, and a test may change them. `edits` alter a ticker's reply on its way out."""

    def __init__(self, folder, today):
        self.today = today
        self.prices = {ticker: bars.copy() for ticker, bars in read_prices(folder).items()}
        self.splits = [tuple(row) for row in read_csv(folder / "splits.csv").astype({"date": str}).to_numpy()]
        self.ciks = dict(read_csv(folder / "securities.csv")[["ticker", "cik"]].to_numpy())
        self.sic = {}
        self.macro = {
            path.stem: read_csv(path).set_axis(["date", "value"], axis=1).assign(realtime_start=lambda f: f["date"])
            for path in (folder / "macro").glob("*.csv")
        }
        self.frequency = {}
        self.page_rows = 100_000
        self.files = {}
        """Fixed replies, by path."""
        self.edits = {}
        self.requests = []
        self._archive = zipfile.ZipFile(folder / "companyfacts.zip")
        self._companies = {}
        self._faults = []
        self._closing = threading.Event()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.services = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {f"{name}_BASE_URL": self.url for name in ("YAHOO", "SEC", "FRED")}
        self.env |= {"SEC_USER_AGENT": CONTACT, "FRED_API_KEY": FRED_KEY, "no_proxy": "127.0.0.1"}
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        self._archive.close()

    def redirect(self, monkeypatch):
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)

    def fail(self, part, fault, times=float("inf")):
        """Requests whose path and query hold `part` meet one of `FAULTS`."""
        self._faults.append([part, fault, times])

    def recover(self):
        self._faults.clear()
        self.edits.clear()

    def asked(self, part):
        return [request for request in self.requests if part in request.path]

    def split(self, ticker, day, ratio):
        """Add a split. The truth is split-adjusted to its last day, so every level moves."""
        self.splits.append((ticker, day, ratio))
        bars = self.prices[ticker] = self.prices[ticker].astype(float)
        bars[["open", "high", "low", "close", "adj_close"]] /= ratio
        bars["volume"] *= ratio

    def company(self, cik):
        """The companyfacts of all time, to read or change; None where there are none."""
        name = f"CIK{cik:010d}.json"
        if cik not in self._companies:
            self._companies[cik] = json.loads(self._archive.read(name)) if name in self._archive.namelist() else None
        return self._companies[cik]

    def set_company(self, cik, companyfacts):
        self._companies[cik] = companyfacts

    def answer(self, path, query, agent):
        if path in self.files:
            return 200, self.files[path]
        if "/chart/" in path and query.get("crumb", "crumb") != "crumb":
            return CANNED["429"]
        if "/chart/" in path:
            return self._chart(path.rpartition("/")[2], query)
        if path.startswith("/fred/"):
            return self._fred(path, query)
        if path.endswith((".json", ".zip")):
            return self._sec(path) if "@" in agent else CANNED["403"]
        return (200, b"crumb") if path.endswith("getcrumb") else (404, b"")

    def fault_for(self, target):
        for entry in self._faults:
            if entry[0] in target and entry[2] > 0:
                entry[2] -= 1
                return entry[1]

    def _chart(self, ticker, query):
        if ticker not in self.prices or (bars := self.prices[ticker][: self.today].astype(float)).empty:
            return CANNED["404"]
        splits = {day: ratio for name, day, ratio in self.splits if name == ticker}
        to_come = np.prod([ratio for day, ratio in splits.items() if day > self.today])
        bars[["open", "high", "low", "close"]] *= to_come
        bars["volume"] = (bars["volume"] / to_come).round()
        bars["adj_close"] *= bars["close"].iloc[-1] / bars["adj_close"].iloc[-1]
        bars["split"] = pd.Series({pd.Timestamp(day): ratio for day, ratio in splits.items()}, dtype=float)
        last_trade = opening_bell(bars.index[-1:])[0]
        bars = bars[pd.Timestamp(int(query["period1"]), unit="s").normalize() :] if "period1" in query else bars[-1:]
        if "period1" in query and ticker in self.edits:
            bars = self.edits[ticker](bars.copy())

        def column(name):
            values = bars[name].to_numpy(float if name == "volume" else np.float32).tolist()  # Yahoo's precision.
            return [None if np.isnan(value) else "Infinity" if np.isinf(value) else value for value in values]

        meta = {"currency": "USD", "symbol": ticker, "instrumentType": "EQUITY", "priceHint": 2}
        meta |= {"exchangeTimezoneName": "America/New_York", "regularMarketTime": last_trade, "validRanges": ["1d"]}
        events = {
            str(stamp): {"date": stamp, "numerator": ratio, "denominator": 1}
            for stamp, ratio in zip(opening_bell(bars.index), bars["split"], strict=True)
            if ratio > 0
        }
        indicators = {"quote": [{name: column(name) for name in ("open", "high", "low", "close", "volume")}]}
        if "adj_close" in bars:
            indicators["adjclose"] = [{"adjclose": column("adj_close")}]
        result = {"meta": meta, "timestamp": opening_bell(bars.index), "events": {"splits": events}}
        result = result | {"indicators": indicators} if len(bars) else {"meta": meta, "indicators": {"quote": [{}]}}
        return 200, json.dumps({"chart": {"result": [result], "error": None}}).encode()

    def _sec(self, path):
        if path == "/files/company_tickers.json":
            rows = [{"cik_str": cik, "ticker": ticker, "title": ticker} for ticker, cik in self.ciks.items()]
            return 200, json.dumps(dict(enumerate(rows))).encode()
        if path == "/Archives/edgar/daily-index/xbrl/companyfacts.zip":
            with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
                for cik in filter(self.company, set(self.ciks.values())):
                    archive.writestr(f"CIK{cik:010d}.json", self._facts_on_file(cik))
            return 200, content.getvalue()
        folder, _, number = path.removesuffix(".json").partition("CIK")
        if folder == "/submissions/":
            return 200, json.dumps({"name": f"Filer {number}", "sic": self.sic.get(int(number), "3571")}).encode()
        if folder == "/api/xbrl/companyfacts/" and self.company(int(number)):
            return 200, self._facts_on_file(int(number))
        return 404, b"<Error><Code>NoSuchKey</Code></Error>"

    def _facts_on_file(self, cik):
        def on_file(concept):
            units = concept["units"].items()
            return {"units": {unit: [fact for fact in facts if fact["filed"] <= self.today] for unit, facts in units}}

        taxonomies = self.company(cik)["facts"].items()
        facts = {name: {tag: on_file(concept) for tag, concept in tags.items()} for name, tags in taxonomies}
        return json.dumps({"cik": cik, "facts": facts}).encode()

    def _fred(self, path, query):
        series = query["series_id"]
        if query["api_key"] != FRED_KEY:
            return 400, f'<error code="400" message="Bad Request. The key {query["api_key"]} is unknown."/>'.encode()
        if series not in self.macro:
            return 400, b'<error code="400" message="Bad Request. The series does not exist."/>'
        if path == "/fred/series":
            return 200, f'<seriess><series frequency_short="{self.frequency.get(series, "D")}"/></seriess>'.encode()
        rows = self.macro[series]
        rows = rows[(rows["realtime_start"] <= self.today) & (rows["date"] >= query.get("observation_start", ""))]
        if "realtime_start" not in query:
            rows = rows.drop_duplicates("date", keep="last").assign(realtime_start=self.today)
        elif series not in self.frequency:
            return 400, b'<error code="400" message="Bad Request. There are more than 2000 vintage dates."/>'
        page = rows[int(query.get("offset", 0)) :][: self.page_rows]
        lines = [
            f'<observation realtime_start="{known}" date="{day}" value="{"." if pd.isna(value) else value}"/>'
            for known, day, value in page[["realtime_start", "date", "value"]].to_numpy()
        ]
        return 200, f'<observations count="{len(rows)}">{"".join(lines)}</observations>'.encode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        services, parts = self.server.services, urlsplit(self.path)
        request = Request(
            unquote(parts.path), dict(parse_qsl(parts.query)), self.headers["User-Agent"], time.monotonic()
        )
        services.requests.append(request)
        fault = services.fault_for(self.path)
        if fault == "hang":
            services._closing.wait(60)
        if fault in ("hang", "dropped"):
            return
        status, body = CANNED.get(fault) or services.answer(request.path, request.query, request.agent)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "truncated" else body)

    def log_message(self, *_):
        pass
