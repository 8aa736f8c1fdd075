"""A notebook's frames and objects as files in the data directory, which settings can name like any others.

A file is written only when its content changes, since a newer file makes stale whatever was made from it.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gbm_pipeline.apps.pickles import means_the_same, pickled
from gbm_pipeline.config.base import listed
from gbm_pipeline.errors import GbmError
from gbm_pipeline.factors.factor import Factor
from gbm_pipeline.sources.parts import SYNTHETIC_MARKER
from gbm_pipeline.store.files import digest, write_atomically

FOLDER = "notebook"
NAME = re.compile(r"\w{1,60}")


def is_frame(value: object) -> bool:
    """Of pandas, or of a library such as Polars or Arrow that converts to it."""
    return isinstance(value, pd.DataFrame | pd.Series) or hasattr(value, "to_pandas")


class Inputs:
    def __init__(self, data_dir: Path, folder: str) -> None:
        self._folder = data_dir / FOLDER / folder
        self.source_folder = self._folder / "frames"

    def save_source(self, tables: Mapping[str, Any], synthetic: bool) -> None:
        """Make the source folder hold just these. A table that is given as a path is linked to."""
        links, files = {}, {}
        for part, given in tables.items():
            if not isinstance(given, str | Path):
                files[f"{part}.parquet"] = _parquet(given, part)
            elif (path := Path(given).expanduser().resolve()).exists():
                suffixes = path.suffixes[-2:] if path.suffix == ".gz" else path.suffixes[-1:]
                links[part if path.is_dir() else part + "".join(suffixes)] = path
            else:
                raise GbmError(f"{part}: {path} does not exist")
        files |= {SYNTHETIC_MARKER: b"These tables were given as made up.\n"} if synthetic else {}
        self.source_folder.mkdir(parents=True, exist_ok=True)
        for path in self.source_folder.iterdir():
            if path.name not in files or path.is_symlink():
                path.unlink()
        for name, content in files.items():
            _write_if_changed(self.source_folder / name, content)
        for name, target in links.items():
            (self.source_folder / name).symlink_to(target)

    def settings(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """`values` in the shape of gbm.toml, with a file's name in the place of each frame and object."""
        values = dict(values)
        if "models" in values:
            values["models"] = [self._model(name, model) for name, model in _named(listed(values["models"]))]
            if not values["models"]:
                raise GbmError("models is empty; name one, or leave it out for the default ones")
            _require_distinct([model for model in values["models"] if str(self._folder) in model], "models")
        section = values.get("features", {})
        if isinstance(section, Mapping):
            own = [*_named(section.get("functions", [])), *_named(values.get("factors", []))]
            given = self._features(own)
            tables = section.get("tables", [])
            given["tables"] += map(self._table, tables if isinstance(tables, list | tuple) else [tables])
            _require_distinct([str(table["path"]) for table in given["tables"] if "path" in table], "tables")
            stated = {key: found for key, found in given.items() if found or key in section or "factors" in values}
            values["features"] = {**section, **stated}
        values.pop("factors", None)
        if isinstance(book := values.get("portfolio"), Mapping):
            values["portfolio"] = {k: self._frame(k, v, "portfolio") if is_frame(v) else v for k, v in book.items()}
        return values

    def features(self, factors: Iterable[object]) -> dict[str, list[Any]]:
        """The `functions` and `tables` of [features]. Text stays among the functions as it is."""
        return self._features(_named(list(factors)))

    def _features(self, named: list[tuple[str | None, Any]]) -> dict[str, list[Any]]:
        functions = [self._function(name, given) for name, given in named if not is_frame(given)]
        _require_distinct([file for file in functions if file.endswith(".pkl")], "factors")
        frames = [(name, given) for name, given in named if is_frame(given)]
        tables = [self._table(f.rename(name) if name and isinstance(f, pd.Series) else f) for name, f in frames]
        return {"functions": functions, "tables": tables}

    def _function(self, name: str | None, given: object) -> str:
        if isinstance(given, str | Path):
            return str(given)
        if isinstance(given, Factor):
            return self._object(name or given.name, replace(given, name=name or given.name), "factors")
        if not callable(given):
            raise GbmError(f"a factor is a name, a function or a DataFrame, and not {type(given).__name__}")
        return self._object(name or getattr(given, "__name__", ""), given, "factors")

    def _table(self, given: Any) -> dict[str, Any]:
        table = dict(given) if isinstance(given, Mapping) else {"path": given}
        if is_frame(frame := table.get("path")):
            # Named by its columns, so that new rows replace it and another table does not.
            headings = list(map(str, _as_frame(frame, "features").columns))
            table["path"] = self._frame(f"table_{digest(str(sorted(headings)).encode())[:8]}", frame, "tables")
        return table

    def _model(self, name: str | None, given: object) -> str:
        if isinstance(given, str | Path):
            if name not in (None, given):
                raise GbmError(f"models: {given} has a name already; put it in the list, beside the dictionary")
            return str(given)
        if is_frame(given):
            return self._frame(name or "scores", given, "models")
        if not (callable(given) or hasattr(given, "fit")):
            raise GbmError(f"a model is a name, an estimator or a DataFrame of scores, and not {type(given).__name__}")
        return self._object(name or getattr(given, "__name__", type(given).__name__), given, "models")

    def _frame(self, name: str, frame: object, kind: str) -> str:
        path = self._path(name, kind, ".parquet")
        _write_if_changed(path, _parquet(frame, name))
        return str(path)

    def _object(self, name: str, given: object, kind: str) -> str:
        path = self._path(name, kind, ".pkl")
        content = pickled(given, name)
        if not (path.exists() and means_the_same(path.read_bytes(), content)):
            write_atomically(path, content)
        return str(path)

    def _path(self, name: str, kind: str, suffix: str) -> Path:
        if not NAME.fullmatch(str(name)):
            raise GbmError(f"{kind}: {name!r} cannot be a name; give it one in a dictionary, as {{'my_name': ...}}")
        return self._folder / kind / f"{name}{suffix}"


def _named(given: Any) -> list[tuple[str | None, Any]]:
    """From one thing or a list of them. A dictionary, in either place, gives things with their names."""
    if isinstance(given, Mapping):
        return list(given.items())
    if isinstance(given, list | tuple):
        return [pair for each in given for pair in _named(each)]
    return [(None, given)]


def _require_distinct(files: list[str], kind: str) -> None:
    if twice := [file for file in files if files.count(file) > 1]:
        fix = "give each other columns" if kind == "tables" else "name them, as {'one': ..., 'other': ...}"
        raise GbmError(f"two {kind} are both named {Path(twice[0]).stem}; {fix}")


def _as_frame(given: Any, name: str) -> pd.DataFrame:
    if not is_frame(given):
        raise GbmError(f"{name} must be a DataFrame or a path, and not {type(given).__name__}")
    return pd.DataFrame(given if isinstance(given, pd.DataFrame | pd.Series) else given.to_pandas())


def _parquet(given: object, name: str) -> bytes:
    frame = _as_frame(given, name)
    index = frame.index
    # An index counts unless it only numbers the rows, or repeats columns.
    is_numbering = index.names == [None] and pd.api.types.is_integer_dtype(index)
    sink = pa.BufferOutputStream()
    try:
        table = pa.Table.from_pandas(frame, preserve_index=not (is_numbering or set(index.names) <= set(frame.columns)))
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise GbmError(f"{name} cannot be saved; give each column one name and one type ({error.args[-1]})") from None
    pq.write_table(table.replace_schema_metadata().combine_chunks(), sink)
    return sink.getvalue().to_pybytes()


def _write_if_changed(path: Path, content: bytes) -> None:
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, content)
