"""Vendors' files in a source folder, under the names they ship with. WRDS names them at random, so headings decide."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tables import packed
from gbm_pipeline.sources.tables.headings import bare

MARKS = {
    "prices": (
        *("permno prc", "permno dlyprc", "permno dlyclose", "permno dlyret", "permno date ret"),  # CRSP
        "ticker closeadj closeunadj",  # Sharadar
        "date open adjustedclose",  # EODHD
        "date exdividend splitratio",  # Quandl WIKI
        *("symbol series prevclose", "tckrsymb clspric"),  # India's exchanges
    ),
    "delistings": ("permno dlstdt dlret", "permno delistingdt delret"),
    "fundamentals": ("ticker dimension reportperiod",),
    "crsp_names": ("permno namedt ticker", "permno secinfostartdt ticker"),
    "sharadar_tickers": ("permaticker ticker table", "permaticker ticker isdelisted"),
    "sharadar_actions": ("date action ticker contraticker value",),
    "sharadar_sp500": ("date action ticker contraticker",),
}
"""For each kind of file, the sets of headings that show it. The first kind that fits is taken."""
FUNDS = re.compile(r"(^|[^a-z])sfp([^a-z]|$)", re.IGNORECASE)
"""Sharadar's prices of funds have the headings of its prices of stocks."""
HEAD_BYTES = 20_000


def by_kind(files: Iterable[Path]) -> dict[str, list[Path]]:
    """A packed file counts only where its unpacked copy is absent."""
    found = defaultdict(list)
    for file in without_unpacked(files):
        if not FUNDS.search(file.name) and (kind := _kind(file, file.stat().st_ctime_ns)):
            found[kind].append(file)
    return dict(found)


def without_unpacked(files: Iterable[Path]) -> list[Path]:
    present = set(files)
    return sorted(file for file in present if (inner := packed.unpacked_name(file)) == file or inner not in present)


@lru_cache(100_000)
def _kind(file: Path, _changed: int) -> str | None:
    for line in _first_lines(file):
        headings = set(map(bare, re.split(r"[,;\t|]", line)))
        for kind, marks in MARKS.items():
            if any(headings.issuperset(mark.split()) for mark in marks):
                return kind
    return None


def _first_lines(file: Path) -> list[str]:
    """Nothing for a file that cannot be read. It may have no part in the source, and is named if it looks to have."""
    with suppress(OSError, ValueError, GbmError, *packed.DAMAGED):
        if file.suffix.lower() == ".parquet":
            import pyarrow.parquet  # Slow to import, and most folders never come here.

            return [",".join(pyarrow.parquet.read_schema(file).names)]
        with packed.open_unpacked(packed.tables_in(file)[0]) as stream:
            return stream.read(HEAD_BYTES).decode("utf-8-sig", "replace").splitlines()[:20]
    return []
