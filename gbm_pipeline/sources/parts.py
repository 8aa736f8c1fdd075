"""Which file of a source folder holds which table."""

import re
from pathlib import Path

from gbm_pipeline.errors import GbmError

PARTS = ("prices", "splits", "securities", "sectors", "membership", "aliases", "unfetched", "companyfacts", "macro")
PARTS += ("fundamentals",)
INDEX_WEIGHTS = "index_weights"
"""Stands in for `sectors`, as an index's weights often come with each name's sector."""
SYNTHETIC_MARKER = "SYNTHETIC.txt"
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".parquet", ".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
# Passing over these would silently switch factors off.
UNREAD_SUFFIXES = (".json", ".feather", ".zip", ".csv.gz", ".csv.zip", ".csv.csv", ".csv.txt")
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


def passed_over(folder: Path) -> list[str]:
    """Files that look meant for the source, by their name or their place, and that are not read."""
    read = {find_part(folder, part) for part in PARTS}
    near = [path for part in PARTS for path in _named_like(folder, part.removesuffix("s")) if path not in read]
    if (macro := find_part(folder, "macro")) and macro.is_dir():
        near += [path for path in macro.iterdir() if not is_incidental(path) and not is_table(path)]
    return sorted(path.relative_to(folder).as_posix() for path in near)


def is_incidental(path: Path) -> bool:
    """What downloads and desktops leave beside the data."""
    return path.name.lower().startswith((".", "_", "~$", "readme", "license", "thumbs.db", "desktop.ini"))


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and not is_incidental(path)


def _named_like(folder: Path, part: str) -> list[Path]:
    return [path for path in folder.iterdir() if path.name.lower().startswith(part)]
