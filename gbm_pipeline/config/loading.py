"""Settings from gbm.toml, the environment and flags."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from gbm_pipeline.config.base import Values, listed
from gbm_pipeline.config.own_models import is_reference, with_model_files
from gbm_pipeline.config.portfolio import METHOD_SETTINGS, names_a_file, with_method
from gbm_pipeline.config.settings import Settings
from gbm_pipeline.errors import GbmError, unknown

DEFAULT_FILE = Path("gbm.toml")
NAMED_SOURCES = ("demo", "live")
MAX_FILE_BYTES = 10_000_000
HANDED_ON = "GBM_FLAGS"
"""The variable through which `gbm ui` hands its flags to Dagster's processes."""
PATH_KEYS = {"source", "data_dir", "french", "path", "universe_file", "membership", "aliases", "benchmark"}
LIST_KEYS = {"restricted", "no_short"}
LISTS_OF_TABLES = {"features.tables": "[{path='x.csv'}]", "portfolio.gates": "[{series='VIXCLS',above=30}]"}
SECRET_LINE = re.compile(r"[^=]*(key|token|secret|agent)", re.IGNORECASE)


def file_values(config: Path | None = None) -> Values | None:
    """What the settings file sets; None if there is no file."""
    file = config_file(config)
    return anchor_paths(_read_file(file), file.resolve().parent) if file else None


def given_values(flags: Mapping[str, object] | None = None, assignments: Sequence[str] = ()) -> Values:
    """Later wins: the environment, `flags`, and `section.key=value` assignments."""
    environment = {"source": os.environ.get("GBM_SOURCE"), "data_dir": os.environ.get("GBM_DATA_DIR")}
    given = {key: value for key, value in [*environment.items(), *(flags or {}).items()] if value}
    for assignment in assignments:
        given = merge(given, _parse_assignment(assignment))
    return merge(json.loads(os.environ.get(HANDED_ON, "{}")), anchor_paths(given, Path.cwd()))


def as_values(settings: Settings) -> Values:
    """Values that load as the same settings. [live] keeps to what was given, since a fetch remembers the rest."""
    return {**settings.model_dump(mode="json"), "live": settings.live.model_dump(mode="json", exclude_unset=True)}


def config_file(config: Path | None = None) -> Path | None:
    if named := config or os.environ.get("GBM_CONFIG"):
        return Path(named)
    return DEFAULT_FILE if DEFAULT_FILE.exists() else None


def changed(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """`settings` with some values replaced; `changes` has the shape of gbm.toml."""
    return validate(overridden(as_values(settings), anchor_paths(dict(changes), Path.cwd())))


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Values:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both_tables else value
    return merged


def overridden(base: Mapping[str, Any], changes: Mapping[str, Any], implied: bool = True) -> Values:
    """`merge`, but a change of the book's method drops the other one's settings. It must be named, unless `implied`."""
    old, new = base.get("portfolio"), changes.get("portfolio")
    if (
        isinstance(old, Mapping)
        and isinstance(new, Mapping)
        and "method" in (new := with_method(new) if implied else new)
    ):
        foreign = [name for method, own in METHOD_SETTINGS.items() if method != new["method"] for name in own]
        base = {**base, "portfolio": {name: value for name, value in old.items() if name not in foreign}}
        changes = {**changes, "portfolio": new}
    return merge(with_model_files(base), changes)


def validate(values: Mapping[str, Any]) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(str(part) for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            if isinstance(problem["input"], dict) and problem["input"]:
                name += f".{next(iter(problem['input']))}"
            raise GbmError(unknown("setting", name, setting_names())) from None
        if problem["type"] in ("tuple_type", "model_type") and (whole := name.rstrip(".0123456789")) in LISTS_OF_TABLES:
            raise GbmError(f'{whole} is a list of tables; write it as "{whole}={LISTS_OF_TABLES[whole]}"') from None
        if problem["type"] == "value_error":
            raise GbmError(f"{name}: {problem['ctx']['error']}".removeprefix(": ")) from None
        raise GbmError(f"{name} = {problem['input']!r}: {problem['msg'].lower()}") from None


def setting_names(section: type[BaseModel] = Settings, prefix: str = "") -> list[str]:
    names = []
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            names += setting_names(field.annotation, f"{prefix}{name}.")
        else:
            names.append(prefix + name)
    return names


def _read_file(file: Path) -> Values:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise GbmError(f"{file} is larger than the limit of {MAX_FILE_BYTES:,} bytes for settings")
        text = file.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise GbmError(f"cannot read the settings file {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise GbmError(f"{file} is not UTF-8 text, which TOML requires; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        # Quoting the line shows what an editor hides, such as a no-break space.
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else ""
        if SECRET_LINE.match(line):
            raise GbmError(f"{file} is not valid TOML: {error}; keys and contacts belong in .env") from None
        hint = "; write a path with / or in single quotes" if "\\" in line else ""
        raise GbmError(f"{file} is not valid TOML: {error}" + f" in {line[:80]!r}{hint}" * bool(line)) from None


def _parse_assignment(assignment: str) -> Values:
    name, equals, text = assignment.partition("=")
    if not equals or not name.strip():
        raise GbmError(f"--set {assignment!r}: write it as section.key=value")
    value: Any
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        # Shells strip quotes, so a bare word is text; `none` unsets, as TOML has no null.
        value = None if text.strip().lower() == "none" else text.strip()
    for key in reversed(name.strip().split(".")):
        value = {key: value}
    return value


def anchor_paths(values: Any, folder: Path) -> Any:
    """Make paths absolute, so that stored settings mean the same from any working directory."""
    return with_paths(values, lambda path: (folder / path.expanduser()).resolve())


def with_paths(values: Any, change: Callable[[Path], Path], key: str = "") -> Any:
    """`values` with `change` applied to every path among them."""
    if isinstance(values, dict):
        return {n: with_paths(value, change, "path" if key == "model_files" else n) for n, value in values.items()}
    if key == "models" and isinstance(entries := listed(values), list | tuple):
        return [str(change(Path(entry))) if is_reference(entry) else entry for entry in entries]
    if isinstance(values := listed(values) if key == "functions" else values, list | tuple):
        return [with_paths(value, change, "path" if key == "functions" else key) for value in values]
    if key in LIST_KEYS and isinstance(values, str | Path) and names_a_file(values):
        return str(change(Path(values)))
    if key in PATH_KEYS and isinstance(values, str | Path) and values:
        is_name = (key == "source" and values in NAMED_SOURCES) or "://" in str(values)
        return values if is_name else str(change(Path(values)))
    return values
