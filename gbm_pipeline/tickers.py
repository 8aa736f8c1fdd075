"""One spelling for each ticker."""

import re
import unicodedata


def canonical(ticker: str) -> str:
    """Upper case, with a share class after a dash: `brk.b` is `BRK-B`. `AAPL.US` and `AAPL US Equity` are `AAPL`."""
    name = re.sub(r"([. ]US( EQUITY)?|\.)$", "", unicodedata.normalize("NFKC", ticker).strip(' \t\r\n\0"').upper())
    return re.sub(r"[./ _]([ABC])$", r"-\1", name)
