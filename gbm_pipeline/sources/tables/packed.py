"""Zipped and gzipped text tables, read without unpacking them to disk.

A zip of several tables is like a folder: `prices.zip/AAPL.csv` is one of them.
"""

import gzip
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path
from typing import IO, cast

from gbm_pipeline.errors import GbmError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
PACKED_SUFFIXES = (".gz", ".zip")
DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)


def is_incidental(path: Path) -> bool:
    """What downloads and desktops leave beside the data."""
    return path.name.lower().startswith((".", "_", "~$", "readme", "license", "thumbs.db", "desktop.ini"))


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in PACKED_SUFFIXES or _archive_of(path) is not None


def unpacked_name(path: Path) -> Path:
    """`AAPL.csv` for `AAPL.csv.gz`, and for `AAPL.zip`."""
    if path.suffix.lower() not in PACKED_SUFFIXES:
        return path
    inner = path.with_suffix("")
    return inner if inner.suffix.lower() in TEXT_SUFFIXES else path.with_suffix(".csv")


def tables_in(path: Path) -> list[Path]:
    """The tables of a zip that has several, and otherwise `path` itself."""
    names = _zipped(path)[1] if _is_zip(path) else {}
    return [path / name for name in sorted(names)] if len(names) > 1 else [path]


def exists(path: Path) -> bool:
    return path.is_file() or _archive_of(path) is not None


def known_size(path: Path) -> int:
    """Unpacked, except for a gzip file, which does not tell."""
    return entry[1].file_size if (entry := _entry(path)) else path.stat().st_size


def open_unpacked(path: Path) -> IO[bytes]:
    if entry := _entry(path):
        return entry[0].open(entry[1])
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _archive_of(path: Path) -> Path | None:
    return next(filter(_is_zip, path.parents), None)


def _entry(path: Path) -> tuple[zipfile.ZipFile, zipfile.ZipInfo] | None:
    if (outer := path if _is_zip(path) else _archive_of(path)) is None:
        return None
    archive, tables = _zipped(outer)
    if outer == path and len(tables) != 1:
        raise GbmError(f"{path} holds {len(tables) or 'no'} CSV files where one is needed; unpack it")
    entry = next(iter(tables.values())) if outer == path else tables[path.relative_to(outer)]
    if entry.flag_bits & 1:
        raise GbmError(f"{outer} is locked with a password; unpack it")
    return archive, entry


def _zipped(path: Path) -> tuple[zipfile.ZipFile, dict[Path, zipfile.ZipInfo]]:
    try:
        return _listed(path.resolve(), path.stat().st_ctime_ns)
    except (OSError, *DAMAGED) as error:
        raise GbmError(f"cannot read {path}: {error}; download or pack it again") from None


@lru_cache(1)
def _listed(path: Path, _changed: int) -> tuple[zipfile.ZipFile, dict[Path, zipfile.ZipInfo]]:
    """Kept, as listing a zip again for each of its thousands of tables would take minutes."""
    archive = zipfile.ZipFile(path)
    entries = {Path(entry.filename.lstrip("/")): entry for entry in archive.infolist()}
    return archive, {
        name: entry
        for name, entry in entries.items()
        if name.suffix.lower() in TEXT_SUFFIXES and not any(is_incidental(Path(part)) for part in name.parts)
    }
