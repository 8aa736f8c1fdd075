"""What vendors and people call the columns that the readers look for."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

# Compared without case, spaces or punctuation. The standard name wins, then the earliest here.
SYNONYMS = {
    "ticker": (
        "symbol",
        "tickersymbol",
        "stocksymbol",
        "tickers",
        "symbols",
        "tic",
        "code",
        "stock",
        "instrument",
        "financialinstrument",
        "tckrsymb",
        "permno",
    ),
    "permanent_id": ("permno", "lpermno", "permaticker", "permid", "securityid", "assetid"),
    "share_class": ("shrcls",),
    "date": (
        *("observationdate", "tradedate", "tradingdate", "pricedate", "datadate", "periodstartdate", "asofdate"),
        *("dlycaldt", "traddt", "date1"),
        *("exdate", "executiondate", "splitdate", "dates", "datetime", "timestamp", "time"),
    ),
    "close": (
        *("closelast", "closeprice", "closingprice", "clspric", "dlyprc", "dlyclose"),
        *("pxlast", "last", "lastprice", "price"),
    ),
    "adj_close": ("adjustedclose", "closeadj", "closeadjusted", "adjustedcloseprice", "adjcloseprice", "adjusted"),
    "traded_close": (
        *("closeunadj", "closeunadjusted", "unadjclose", "unadjustedclose", "rawclose", "closeraw"),
        *("astradedclose", "unadjustedprice", "unadjprice", "priceunadj"),
    ),
    "volume": (
        "vol",
        "pxvolume",
        "totalvolume",
        "sharevolume",
        "adjvolume",
        "dlyvol",
        "tottrdqty",
        "ttltrdqnty",
        "ttltradgvol",
    ),
    "high": ("highprice", "pxhigh", "askhi", "dlyhigh", "hghpric"),
    "low": ("lowprice", "pxlow", "bidlo", "dlylow", "lwpric"),
    "total_return": ("ret", "dlyret", "return", "returns", "dailyreturn"),
    "delisting_return": ("dlret", "delret"),
    "shares_outstanding": ("shrout", "sharesout", "cshoc"),
    "market_cap": ("dlycap", "mktcap", "marketcapitalization", "marketcapitalisation"),
    "split_level": ("cfacshr", "dlycumfacshr", "cfacpr", "dlycumfacpr"),
    "ticker_start": ("namedt", "secinfostartdt"),
    "delisting_date": ("dlstdt", "delistingdt", "delistdate"),
    "payment_date": ("dlpdt", "delamtdt"),
    "series": ("sctysrs",),
    "split": ("stocksplits", "splitfactor", "splitcoefficient", "splitratio", "dlyfacprc"),
    "ratio": ("splitratio", "splitfactor", "stocksplits", "splitcoefficient", "split", "factor"),
    "cik": ("cikstr", "ciknumber", "centralindexkey"),
    "sector": ("gicssector",),
    "name": ("companyname", "company", "securityname", "security", "title"),
    "start_date": ("start", "from", "fromdate", "dateadded", "added"),
    "end_date": ("end", "to", "thru", "todate", "dateremoved", "removed"),
    "former_ticker": ("oldticker", "formersymbol", "oldsymbol", "previousticker"),
    "realtime_start": ("realtimestartdate", "vintagedate"),
    "realtime_end": ("realtimeenddate",),
    "shares": ("quantity", "qty", "qtyquantity", "sharesheld", "units", "position", "pos"),
}


def snake_case(heading: str) -> str:
    return re.sub(r"\W+", "_", unicodedata.normalize("NFKC", heading).lower()).strip("_")


@lru_cache(100_000)
def bare(heading: str) -> str:
    """`Adj. Close`, `adjClose`, `<ADJ_CLOSE>` and Alpha Vantage's `5. adj close` are all `adjclose`."""
    return snake_case(re.sub(r"^\d\. |\((USD|\$)\)", "", heading)).replace("_", "")


def locate(names: Iterable[str], headings: Sequence[str]) -> dict[str, list[int]]:
    """For each of `names` that is there, the columns that bear its best spelling."""
    columns: dict[str, list[int]] = {}
    for position, heading in enumerate(headings):
        columns.setdefault(bare(heading), []).append(position)
    found = {name: [s for s in (bare(name), *SYNONYMS.get(name, ())) if s in columns] for name in names}
    return {name: columns[spellings[0]] for name, spellings in found.items() if spellings}
