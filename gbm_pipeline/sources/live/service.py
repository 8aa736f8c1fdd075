"""Manners towards a service: a rate limit, retries with back-off, and knowing when to stop asking."""

import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from math import ceil
from typing import TypeVar

from pyrate_limiter import Limiter, Rate
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from gbm_pipeline.config.live import Live

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]
"""Called with a service's name, the downloads done and their total."""

LONGEST_WAIT = 120
MOST_SILENCES = 10


class Failure(Exception):
    """One download failed for good. The message is a short reason, and holds no URL."""


class NotFound(Failure):
    pass


class Refused(Failure):
    """The service wants no more requests from us."""


class Transient(Failure):
    """Worth another try."""


class Throttled(Transient):
    pass


class NoAnswer(Transient):
    def __init__(self) -> None:
        super().__init__("no answer, or a reply cut short")


def connection_failure(error: BaseException) -> Failure:
    """Tells a certificate that cannot be trusted from silence. The error itself may hold a URL, and so a key."""
    if re.search("certificate", str(getattr(error, "reason", error)), re.IGNORECASE):
        return Refused("its certificate could not be verified; check the clock, and your proxy's or Python's CA files")
    return NoAnswer()


def check_status(status: int) -> None:
    if status != 200:
        kind = {404: NotFound, 429: Throttled}.get(status, Transient if status >= 500 else Failure)
        raise kind(f"HTTP {status}")


def redirected(url: str, base: str) -> str:
    """`url` with its scheme and host replaced by `base`, if there is one."""
    return base.rstrip("/") + re.sub(r"^https?://[^/]+", "", url) if base else url


class Service:
    def __init__(self, name: str, rate: float, live: Live, progress: Progress | None = None) -> None:
        self.name = name
        self.live = live
        self.answered = False
        self._progress = progress
        # Evenly spaced, since bursts at the edges of two windows would add up.
        self._limiter = Limiter(Rate(1, ceil(1000 / rate)), buffer_ms=1)
        self._halted: Failure | None = None
        self._silences = 0

    def take_turn(self) -> None:
        """Call before every request."""
        if not self._halted:
            self._limiter.try_acquire(self.name)
        if self._halted:
            raise Refused(str(self._halted))

    def call(self, download: Callable[[], Result]) -> Result | Failure:
        retrying = Retrying(
            retry=retry_if_exception_type(Transient),
            stop=stop_after_attempt(self.live.attempts),
            wait=wait_exponential(multiplier=self.live.backoff, max=LONGEST_WAIT),
            reraise=True,
        )
        try:
            result = retrying(download)
        except Failure as failure:
            self._silences = self._silences + 1 if isinstance(failure, NoAnswer) else 0
            unreachable = self._silences >= (MOST_SILENCES if self.answered else self.live.connections)
            if isinstance(failure, Refused | Throttled) or unreachable:
                self._halted = self._halted or failure
            return failure
        self._silences = 0
        return result

    def each(self, download: Callable[[Item], Result], items: Iterable[Item]) -> dict[Item, Result | Failure]:
        items = list(items)
        results: dict[Item, Result | Failure] = {}
        with ThreadPoolExecutor(self.live.connections) as pool:
            try:
                for item, result in zip(items, pool.map(lambda i: self.call(lambda: download(i)), items), strict=True):
                    results[item] = result
                    if self._progress:
                        self._progress(self.name, len(results), len(items))
            except BaseException:
                self._halted = Failure("interrupted")  # Or Ctrl-C would wait for every retry.
                raise
        return results

    def close(self) -> None:
        self._limiter.close()
