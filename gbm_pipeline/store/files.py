"""Writing files so that a crash leaves the old content or the new, never a part.

Snapshots, published books and the account are synced to disk. Other files are not, so after a power cut a command may
find one damaged, and the next run builds it again.
"""

import errno
import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from gbm_pipeline.errors import GbmError

FORMAT_VERSION = 2
"""Version 2 added the checksum. Records of version 1 are read as they are."""
CHECKSUM_BYTES = 41
Record = TypeVar("Record")
TEMPORARY_SUFFIX = ".tmp"


def digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def digest_of(value: Any) -> str:
    """A digest of anything that JSON can hold."""
    return digest(json.dumps(value, sort_keys=True, default=str).encode())


def write_atomically(path: Path, content: bytes | memoryview, durable: bool = True) -> None:
    """`durable` also survives a power cut; without it, a cut may leave the file empty."""
    # A run writes thousands of small files, and pathlib would double the time of each.
    folder = os.path.dirname(path) or "."  # noqa: PTH120
    if not os.path.isdir(folder):  # noqa: PTH112
        path.parent.mkdir(parents=True, exist_ok=True)
    temporary = f"{folder}/.{uuid.uuid4().hex}{TEMPORARY_SUFFIX}"
    try:
        with open(temporary, "wb") as file:  # noqa: PTH123
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, path)  # noqa: PTH105
    except BaseException:
        Path(temporary).unlink(missing_ok=True)
        raise


def write_record(path: Path, record: Any, durable: bool = True) -> None:
    """`record` is a dataclass, which may hold others."""
    values = {name: getattr(record, name) for name in record.__dataclass_fields__}
    content = json.dumps({"format": FORMAT_VERSION, **values}, default=vars).encode()[:-1]
    write_atomically(path, content + _checksum(content), durable)


def read_record(path: Path | str, shape: type[Record]) -> Record | None:
    """None where the record is absent or damaged. Its maker then writes it again, or says that it cannot."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - pathlib would double the time of every manifest.
            content = file.read()
        fields = _parse(content)
        if ((found := fields["format"]) == FORMAT_VERSION or "checksum" in fields) and not _matches_checksum(content):
            return None
        if found > FORMAT_VERSION:
            raise GbmError(
                f"{path} has store format {found} and this version reads {FORMAT_VERSION}; upgrade gbm_pipeline"
            )
        return msgspec.convert(fields, shape)
    except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError, msgspec.ValidationError):
        return None


def is_intact(path: Path) -> bool:
    """Whether a record is what was written. Of format 1, only whether it can be parsed."""
    with suppress(FileNotFoundError):
        return _matches_checksum(path.read_bytes()) or read_record(path, dict) is not None
    return False


def _matches_checksum(content: bytes) -> bool:
    return content[-CHECKSUM_BYTES:] == _checksum(content[:-CHECKSUM_BYTES])


def _checksum(content: bytes) -> bytes:
    return f', "checksum": "{digest(content)}"}}'.encode()


def _parse(content: bytes) -> Any:
    try:
        return msgspec.json.decode(content)
    except msgspec.DecodeError:  # Only the slower parser reads NaN.
        return json.loads(content)


@contextmanager
def explaining_a_full_disk(root: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if (reason := _lack_of_space(error)) is None:
            raise
        raise GbmError(
            f"cannot write to {root}: {reason}; free some space (`gbm clean` may help) and run again, "
            "as finished months are kept"
        ) from None


def _lack_of_space(error: BaseException | None) -> str | None:
    """What the system or SQLite said. Dagster and SQLAlchemy wrap their errors, sometimes in a loop."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return os.strerror(error.errno).lower()
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return str(error)
        error = error.__cause__ or error.__context__
    return None
