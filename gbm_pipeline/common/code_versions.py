"""The version of a module's behaviour: its own text, all that it imports of this package, and its libraries'."""

import hashlib
import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = "gbm_pipeline"
ROOT = Path(__file__).parents[2]
NOT_FOLLOWED = (f"{PACKAGE}.config", f"{PACKAGE}.engine", f"{PACKAGE}.errors")
"""Settings count by their values, and the engine decides when a month is made but not what it holds."""
DISTRIBUTIONS = {"sklearn": ("scikit-learn",), "xgboost": ("xgboost", "xgboost-cpu")}
# Parsing a hundred files would take longer than all the rest of `gbm status`.
IMPORT = re.compile(r"\n *(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+.*))")
BY_NAME = re.compile(r"import_module\(")
COMMENT = re.compile(r"#.*")
NAME = re.compile(r"(?:^|[(,])\s*([\w.]+)")


@cache
def _file(module: str) -> Path | None:
    path = ROOT.joinpath(*module.split("."))
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()), None)


def _is_package(module: str) -> bool:
    return bool((file := _file(module)) and file.name == "__init__.py")


@cache
def source_of(module: str) -> str:
    return file.read_text(encoding="utf-8") if (file := _file(module)) else ""


@cache
def imports_of(module: str) -> frozenset[str]:
    """Modules of this package by their full names, and libraries by their top ones."""
    text, file, found = source_of(module), _file(module), set()
    package = module if _is_package(module) else module.rpartition(".")[0]
    for parent, names, plain in IMPORT.findall("\n" + COMMENT.sub("", text)):
        if not (parent := parent and resolve_name(parent, package)):
            found.update(NAME.findall(plain))
        elif parent.startswith(PACKAGE) and _is_package(parent):
            found.update(f"{parent}.{name}" if _file(f"{parent}.{name}") else parent for name in NAME.findall(names))
        else:
            found.add(parent)
    if file and BY_NAME.search(text):  # It picks among its neighbours by name.
        found.update(f"{package}.{path.stem}" for path in file.parent.glob("[!_]*.py"))
    return frozenset(name if name.startswith(PACKAGE) else name.partition(".")[0] for name in found)


@cache
def reachable(*modules: str) -> tuple[str, ...]:
    found, pending = set(modules), list(modules)
    while pending:
        new = {name for name in imports_of(pending.pop()) - found if not name.startswith(NOT_FOLLOWED)}
        found |= new
        pending += [name for name in new if name.startswith(PACKAGE)]
    return tuple(sorted(found - sys.stdlib_module_names))


@cache
def version_of(name: str) -> str:
    if name.startswith(PACKAGE):
        return hashlib.sha256(source_of(name).encode()).hexdigest()
    for distribution in DISTRIBUTIONS.get(name, (name,)):
        try:
            return version(distribution)
        except PackageNotFoundError:
            continue
    return ""


@cache
def code_version(*modules: str) -> str:
    return hashlib.sha256("|".join(map(version_of, reachable(*modules))).encode()).hexdigest()[:24]


def mentioned(names: Iterable[str], *modules: str) -> set[str]:
    """Those of `names` that the code behind `modules` spells out as an attribute, a field or a string."""
    return set(names).intersection(set().union(*map(_spelled_names, reachable(*modules))))


@cache
def _spelled_names(module: str) -> set[str]:
    text = source_of(module)
    return {*re.findall(r"""[."]([a-z]\w*)""", text), *re.findall(r"\n    (\w+):", text)}
