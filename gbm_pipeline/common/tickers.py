"""One spelling for each ticker."""

import re
import unicodedata

CLASS_V = {"MKC.V": "MKC-V"}
"""The SEC lists one share class V. Elsewhere `.V` is the TSX Venture Exchange, as `.L` is London and `.T` Tokyo."""


def canonical(ticker: str) -> str:
    """Upper case, with a share class after a dash: `brk.b` is `BRK-B`. `AAPL.US` and `AAPL US Equity` are `AAPL`."""
    name = re.sub(r"([. ]US( EQUITY)?|\.)$", "", unicodedata.normalize("NFKC", ticker).strip(' \t\r\n\0"').upper())
    return CLASS_V.get(name) or re.sub(r"[./ _]([ABC])$|(?<=[A-Z])[/ ]([D-Z])$", r"-\1\2", name)
