"""Yahoo, the SEC and FRED, downloaded into an ordinary source folder that only grows.

`yahoo`, `sec` and `fred` talk to the services. `prices`, `filings` and `macro` add their replies to what is stored.
"""

from gbm_pipeline.sources.live.fetch import Fetched, is_due, update

__all__ = ["Fetched", "is_due", "update"]
