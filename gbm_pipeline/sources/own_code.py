"""A user's own Python, as `FILE.py:NAME` or `FILE.pkl`: the object, and the version of the code behind it."""

import ast
import pickle
import runpy
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from pkgutil import get_importer
from typing import Any, NamedTuple

from gbm_pipeline.common.code_versions import PACKAGE, version_of
from gbm_pipeline.config.own_models import Reference
from gbm_pipeline.errors import GbmError, in_one_line
from gbm_pipeline.store.files import digest

INSTALLED = {"site-packages", "dist-packages"}
_script_folders: list[str] = []
"""What this module has put on `sys.path`, the newest first."""


class CodeVersion(NamedTuple):
    files: tuple[str, ...]
    """Digests of the file and of each local module that it imports, directly or not."""
    libraries: tuple[str, ...]
    """The versions of the installed libraries that those import."""


class _Imports(NamedTuple):
    modules: dict[str, Path | None]
    """The local ones. A folder without `__init__.py` has no file."""
    libraries: set[str]


def own_code_version(reference: Reference) -> CodeVersion:
    files, libraries = own_code_files(reference)
    return CodeVersion(tuple(digest(file.read_bytes()) for file in files), tuple(map(version_of, sorted(libraries))))


def own_code_files(reference: Reference) -> tuple[list[Path], set[str]]:
    """The file, then its local modules; and its libraries. Found by reading it, since running it can take seconds."""
    content = _content(reference)
    if reference.is_pickle:
        return [reference.file], set()
    if b"sys.path" in content:  # Only running it tells where its imports are.
        _run(reference.file, digest(content))
    modules, libraries = _imports(reference.file)
    return [reference.file, *(file for name in sorted(modules) if (file := modules[name]))], libraries


def load_object(reference: Reference) -> Any:
    """What the reference names. This runs the user's code, once for each version of it."""
    found = _run(reference.file, own_code_version(reference))
    if reference.is_pickle:
        return found
    if reference.attribute not in found:
        raise GbmError(f"{reference.file} defines no {reference.attribute!r}")
    return found[reference.attribute]


def _content(reference: Reference) -> bytes:
    if reference.is_pickle == bool(reference.attribute):
        raise GbmError(f"write {reference.file} as FILE.py:NAME, with the name of what it defines, or as FILE.pkl")
    try:
        return reference.file.read_bytes()
    except OSError as error:
        raise GbmError(f"cannot read {reference.file}: {error.strerror}") from None


@cache
def _run(file: Path, version: object) -> Any:
    try:
        return pickle.loads(file.read_bytes()) if Reference(file, "").is_pickle else _run_script(file)
    except (Exception, SystemExit) as error:
        raise GbmError(f"{file} raised {in_one_line(error)}") from error


def _run_script(file: Path) -> dict[str, Any]:
    import cloudpickle

    _let_neighbours_be_imported(str(file.parent))
    for name in _imports(file).modules:  # A long-lived process may hold them as they were before an edit.
        sys.modules.pop(name, None)
    # Python takes cached bytecode for current after an edit of the same size within the same second.
    was_off, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        defined = runpy.run_path(str(file))
    finally:
        sys.dont_write_bytecode = was_off
    for name in _imports(file).modules.keys() & sys.modules.keys():
        cloudpickle.register_pickle_by_value(sys.modules[name])  # A cluster's workers cannot import them.
    return defined


def _let_neighbours_be_imported(folder: str) -> None:
    """As for any script. They come after the libraries, so that none is hidden, and before other scripts'."""
    others = _usual_path()
    if folder not in others:
        _script_folders[:] = dict.fromkeys([folder, *_script_folders])
    sys.path[:] = [*others, *_script_folders]
    invalidate_caches()


def _usual_path() -> list[str]:
    return [entry for entry in sys.path if entry not in _script_folders]


def _imports(script: Path) -> _Imports:
    """All that `script` imports, directly or through local modules."""
    found, pending = _Imports({}, set()), [(script, "")]
    while pending:
        file, package = pending.pop()
        for name in _imported_names(file.read_bytes(), package):
            top = name.partition(".")[0]
            if top in (PACKAGE, *sys.stdlib_module_names, *found.libraries):
                continue
            for spec in _specs_along(name, script.parent):
                if spec.name == top and _is_installed(spec):
                    found.libraries.add(top)
                    break
                if spec.name not in found.modules:
                    found.modules[spec.name] = source = Path(str(spec.origin)) if spec.has_location else None
                    pending += [(source, spec.parent or "")] if source else []
    return found


def _is_installed(spec: ModuleSpec) -> bool:
    """It lies where installers keep their records, which the source of an editable install does not."""
    folders = [Path(place).parent for place in spec.submodule_search_locations or [spec.origin or ""]]
    return any(folder.name in INSTALLED or any(folder.glob("*.dist-info")) for folder in folders)


@lru_cache(1000)
def _imported_names(code: bytes, package: str) -> list[str]:
    """Wherever in the code they are imported. Code that does not parse has none, and fails when it is run."""
    names = []
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                parent = resolve_name("." * node.level + (node.module or ""), package)
                names += [f"{parent}.{alias.name}" for alias in node.names]
    return names


def _specs_along(name: str, folder: Path) -> Iterator[ModuleSpec]:
    """Where `a`, `a.b` and `a.b.c` are, for as long as they are modules. Nothing is imported."""
    top, *rest = name.split(".")
    spec = PathFinder.find_spec(top, [*_usual_path(), str(folder)])
    with suppress(ValueError):
        spec = spec or find_spec(top)  # An editable install may have a finder of its own.
    while spec:
        yield spec
        if not (rest and spec.submodule_search_locations):
            return
        name = f"{spec.name}.{rest.pop(0)}"
        finders = filter(None, map(get_importer, spec.submodule_search_locations))
        spec = next((inside for finder in finders if (inside := finder.find_spec(name))), None)
