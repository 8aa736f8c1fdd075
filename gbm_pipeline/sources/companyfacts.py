"""The SEC's companyfacts JSON to one row per fact and filing."""

import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from gbm_pipeline.errors import GbmError
from gbm_pipeline.fundamentals.tags import COVER_SHARES, UNITS

MAX_COMPANY_BYTES = 500_000_000
MAX_TOTAL_BYTES = 200_000_000_000
CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
SCHEMA = pa.schema(
    {
        "cik": pa.int64(),
        "tag": CODED_TEXT,
        "start": pa.date32(),
        "end": pa.date32(),
        "value": pa.float64(),
        "filed": pa.date32(),
        "accession": pa.string(),
        "form": CODED_TEXT,
    }
)


class Fact(msgspec.Struct, gc=False):
    end: str
    filed: str
    val: float | None = None
    accn: str = ""
    form: str = ""
    start: str | None = None


class Concept(msgspec.Struct, gc=False):
    units: dict[str, list[Fact]] = {}


# Naming the wanted tags lets the decoder skip the other thousands unparsed.
Concepts: Any = msgspec.defstruct("Concepts", [(tag, Concept | None, None) for tag in UNITS])


class Taxonomies(msgspec.Struct):
    dei: Concepts | None = None
    us_gaap: Concepts | None = msgspec.field(default=None, name="us-gaap")


class Company(msgspec.Struct):
    cik: int | str | None = None
    facts: Taxonomies | None = None


def read_companyfacts(path: Path, ciks: Collection[int]) -> pa.Table:
    """The facts of `ciks` from a zip or a folder, ordered by CIK."""
    with _members(path) as members, ThreadPoolExecutor(min(pa.cpu_count(), 4)) as pool:
        accepted = {None, *ciks}  # A file not named for its CIK is opened to find out.
        wanted = [member for member in members if _named_cik(member[0]) in accepted]
        for name, size, _ in wanted:
            if size > MAX_COMPANY_BYTES:
                raise GbmError(f"{path}: {name} unpacks to more than the limit of {MAX_COMPANY_BYTES:,} bytes")
        if sum(size for _, size, _ in wanted) > MAX_TOTAL_BYTES:
            raise GbmError(f"{path} unpacks to more than the limit of {MAX_TOTAL_BYTES:,} bytes")
        decoded = list(pool.map(lambda member: _decode(path, member[0], member[2]), wanted))
    tables = [table for cik, table in sorted(decoded, key=lambda pair: pair[0]) if cik in ciks]
    return pa.concat_tables(tables or [SCHEMA.empty_table()]).combine_chunks()


@contextmanager
def _members(path: Path) -> Iterator[list[tuple[str, int, Callable[[], bytes]]]]:
    """Each JSON file's name, size and reader."""
    if path.is_dir():
        yield [(file.name, file.stat().st_size, file.read_bytes) for file in sorted(path.rglob("[!.]*.json"))]
        return
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if Path(entry.filename).match("[!.]*.json")]
            yield [(entry.filename, entry.file_size, partial(archive.read, entry)) for entry in entries]
    except zipfile.BadZipFile as error:
        raise GbmError(f"{path} is not a whole zip file ({error}); download it again") from None


def _named_cik(name: str) -> int | None:
    match = re.search(r"CIK(\d{10})", name, re.IGNORECASE)
    return int(match[1]) if match else None


def _decode(path: Path, name: str, read: Callable[[], bytes]) -> tuple[int, pa.Table]:
    try:
        company = msgspec.json.decode(read(), type=Company)
        cik = int(company.cik or _named_cik(name) or 0)
        tags: list[str] = []
        facts: list[Fact] = []
        for tag, unit in UNITS.items():
            concepts = company.facts and (company.facts.dei if tag == COVER_SHARES else company.facts.us_gaap)
            if concept := getattr(concepts, tag, None):
                facts += concept.units.get(unit, [])
                tags += [tag] * (len(facts) - len(tags))
        columns = [
            pa.repeat(cik, len(facts)),
            pa.array(tags, CODED_TEXT),
            pa.array([fact.start for fact in facts], pa.string()),
            pa.array([fact.end for fact in facts], pa.string()),
            pa.array([fact.val for fact in facts], pa.float64()),
            pa.array([fact.filed for fact in facts], pa.string()),
            pa.array([fact.accn for fact in facts], pa.string()),
            pa.array([fact.form for fact in facts], CODED_TEXT),
        ]
        return cik, pa.table(columns, names=SCHEMA.names).cast(SCHEMA)
    except (msgspec.DecodeError, ValueError) as error:
        raise GbmError(f"{path}: {name} is not the SEC's companyfacts JSON: {error}") from None
