"""The SEC's companyfacts JSON to one row per fact and filing."""

import codecs
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from gbm_pipeline.errors import GbmError
from gbm_pipeline.fundamentals.tags import COVER_TAGS, UNITS

MAX_COMPANY_BYTES = 500_000_000
MAX_TOTAL_BYTES = 100_000_000_000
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
    accn: str | None = None
    form: str | None = None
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


def facts_by_tag(company: Company) -> Iterator[tuple[str, list[Fact]]]:
    for tag, unit in UNITS.items():
        concepts = company.facts and (company.facts.dei if tag in COVER_TAGS else company.facts.us_gaap)
        if concept := getattr(concepts, tag, None):
            yield tag, concept.units.get(unit, [])


def read_companyfacts(path: Path, ciks: Collection[int]) -> pa.Table:
    """The facts of `ciks` from a zip or a folder, ordered by CIK."""
    with _members(path, ciks) as members, ThreadPoolExecutor(min(pa.cpu_count(), 4)) as pool:
        decoded = list(pool.map(lambda name: _decode(path, name, members[name]), members))
    tables: dict[int, pa.Table] = {}
    for cik, table in decoded:
        if cik in ciks and not tables.setdefault(cik, table).equals(table):
            raise GbmError(f"{path} holds two different files for CIK {cik}; keep the newer")
    return pa.concat_tables([tables[cik] for cik in sorted(tables)] or [SCHEMA.empty_table()]).combine_chunks()


def absent_companies(path: Path, ciks: Collection[int]) -> set[int]:
    """Those of `ciks` that have no file, as far as the files' names tell. Nothing is unpacked."""
    with _members(path, ciks) as members:
        named = set(map(_named_cik, members))
    return set() if None in named else {cik for cik in ciks if cik not in named}


@contextmanager
def _members(path: Path, ciks: Collection[int]) -> Iterator[dict[str, Callable[[], bytes]]]:
    """A reader for each JSON file that may hold one of `ciks`. A file not named for its CIK is opened to find out."""
    try:
        with ExitStack() as stack:
            if path.is_dir():
                found = [(str(f.relative_to(path)), f.stat().st_size, f.read_bytes) for f in sorted(path.rglob("*.*"))]
            else:
                archive = stack.enter_context(zipfile.ZipFile(path))
                found = [(e.filename, e.file_size, partial(archive.read, e)) for e in archive.infolist()]
            accepted = {None, *ciks}
            wanted = [m for m in found if Path(m[0].lower()).match("[!.]*.json") and _named_cik(m[0]) in accepted]
            for name, size, _ in wanted:
                if size > MAX_COMPANY_BYTES:
                    raise GbmError(f"{path}: {name} unpacks to more than the limit of {MAX_COMPANY_BYTES:,} bytes")
            if sum(size for _, size, _ in wanted) > MAX_TOTAL_BYTES:
                raise GbmError(f"{path} unpacks to more than the limit of {MAX_TOTAL_BYTES:,} bytes")
            yield {name: read for name, _, read in wanted}
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise GbmError(f"{path} is not a whole zip file ({error}); download it again") from None
    except (OSError, RuntimeError) as error:  # zipfile raises RuntimeError for a password or an unknown compression.
        raise GbmError(f"cannot read {path}: {error}") from None


def _named_cik(name: str) -> int | None:
    match = re.search(r"CIK(\d{10})", name, re.IGNORECASE)
    return int(match[1]) if match else None


def _decode(path: Path, name: str, read: Callable[[], bytes]) -> tuple[int, pa.Table]:
    try:
        company = msgspec.json.decode(read().removeprefix(codecs.BOM_UTF8), type=Company)
        cik = int(company.cik or _named_cik(name) or 0)
        tags: list[str] = []
        facts: list[Fact] = []
        for tag, found in facts_by_tag(company):
            facts += found
            tags += [tag] * len(found)
        columns = [
            pa.repeat(cik, len(facts)),
            pa.array(tags, CODED_TEXT),
            pa.array([fact.start for fact in facts], pa.string()),
            pa.array([fact.end for fact in facts], pa.string()),
            pa.array([fact.val for fact in facts], pa.float64()),
            pa.array([fact.filed for fact in facts], pa.string()),
            pa.array([fact.accn or "" for fact in facts], pa.string()),
            pa.array([fact.form or "" for fact in facts], CODED_TEXT),
        ]
        return cik, pa.table(columns, names=SCHEMA.names).cast(SCHEMA)
    except (msgspec.DecodeError, ValueError) as error:
        raise GbmError(f"{path}: {name} is not the SEC's companyfacts JSON: {error}") from None
