"""Which file of a source folder holds which table."""

import re
import zipfile
from pathlib import Path

from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources import vendor_files
from gbm_pipeline.sources.tables.packed import (
    PACKED_SUFFIXES,
    TEXT_SUFFIXES,
    WORKBOOK_SUFFIXES,
    is_incidental,
    unpacked_name,
)

PARTS = (
    *("prices", "splits", "delistings", "securities", "sectors", "membership", "aliases", "unfetched"),
    *("companyfacts", "fundamentals", "macro"),
)
INDEX_WEIGHTS = "index_weights"
"""Stands in for `sectors`, as an index's weights often come with each name's sector."""
SYNTHETIC_MARKER = "SYNTHETIC.txt"
PACKED_TABLES = tuple(inner + outer for inner in ("", *TEXT_SUFFIXES) for outer in PACKED_SUFFIXES)
TABLE_SUFFIXES = (".parquet", *TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, *PACKED_TABLES)
# Passing over these would silently switch factors off.
UNREAD_SUFFIXES = (".json", ".feather", ".7z", ".tar.gz", ".csv.bz2", ".csv.xz", ".parquet.gz", ".csv.csv", ".csv.txt")
SHARADAR_TABLES = re.compile(r"sharadar.(sep|sfp|tickers|actions|sp500)", re.IGNORECASE)
COPY_MARK = re.compile(r"(\s*\(\d+\)|( -)? copy( \d+)?)+(?=\.|$)", re.IGNORECASE)
"""What a browser or a file manager adds to a name that is taken."""


def find_part(folder: Path, part: str) -> Path | None:
    """The file or folder that holds `part`, in any letter case. A copy counts only where the original is absent."""
    named = {path: path.name.lower().removeprefix(part) for path in _named_like(folder, part)}
    readable = ("", ".zip") if part == "companyfacts" else ("", *TABLE_SUFFIXES)
    found = [path for path, rest in named.items() if rest in readable]
    found = found or [path for path, rest in named.items() if COPY_MARK.sub("", rest) in readable]
    # A workbook beside a text file is most likely what that was saved from.
    found = [path for path in found if path.suffix.lower() not in WORKBOOK_SUFFIXES] or found
    if part != "companyfacts":  # Likewise a packed file beside an unpacked one.
        found = [path for path in found if path.suffix.lower() not in PACKED_SUFFIXES] or found
    if not found and (packed := [path for path, rest in named.items() if rest in UNREAD_SUFFIXES]):
        wanted = "put it in a companyfacts/ folder" if part == "companyfacts" else f"save it as {part}.csv"
        raise GbmError(f"{packed[0]} is in a format that is not read; unpack it or {wanted}")
    if len(found) > 1:
        raise GbmError(f"{folder} holds both {' and '.join(sorted(path.name for path in found))}; keep one")
    if not found and part == "sectors":
        return find_part(folder, INDEX_WEIGHTS)
    if not found and part == "fundamentals":
        return find_part(folder, "sf1") or find_part(folder, "sharadar_sf1")
    return found[0] if found else None


def vendors_files(folder: Path) -> dict[str, list[Path]]:
    """The files that only their headings show to be part of the source, by `vendor_files.MARKS`' kinds.

    A table under its standard name comes before a vendor's.
    """
    files = [path for path in folder.iterdir() if path.is_file() and is_table(path)]
    standard = {part: find_part(folder, part) for part in PARTS}
    found = vendor_files.by_kind(path for path in files if path not in standard.values())
    replaced = {kind for kind in found if standard.get("membership" if kind == "sharadar_sp500" else kind)}
    return {kind: paths for kind, paths in found.items() if kind not in replaced}


def files_of(folder: Path, part: str) -> list[Path]:
    """What holds `part`: the file or folder of that name, or else any number of vendors' files."""
    return [path] if (path := find_part(folder, part)) else vendors_files(folder).get(part, [])


def passed_over(folder: Path) -> list[str]:
    """Files that look meant for the source, by their name or their place, and that are not read."""
    read = {find_part(folder, part) for part in PARTS}.union(*vendors_files(folder).values())
    near = [path for part in PARTS for path in _named_like(folder, part.removesuffix("s")) if path not in read]
    others = [path for path in folder.iterdir() if path.is_file() and is_table(path) and path not in read]
    near += [path for paths in vendor_files.by_kind(others).values() for path in paths if not _is_unpacked(path)]
    near += [path for path in others if SHARADAR_TABLES.match(path.name) and not _is_unpacked(path)]
    near += [path for path in others if path.suffix.lower() == ".zip" and not zipfile.is_zipfile(path)]
    if (macro := find_part(folder, "macro")) and macro.is_dir():
        near += [path for path in macro.iterdir() if not is_incidental(path) and not is_table(path)]
    return sorted(path.relative_to(folder).as_posix() for path in set(near))


def _is_unpacked(path: Path) -> bool:
    return (inner := unpacked_name(path)) != path and inner.exists()


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and not is_incidental(path)


def _named_like(folder: Path, part: str) -> list[Path]:
    return [path for path in folder.iterdir() if path.name.lower().startswith(part)]
