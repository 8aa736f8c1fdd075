"""One spelling for each ticker."""

import re


def canonical(ticker: str) -> str:
    """Upper case, with a share class after a dash: `brk.b` is `BRK-B`."""
    return re.sub(r"[./ ]([ABC])$", r"-\1", ticker.strip().upper())
