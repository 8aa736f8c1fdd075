"""The reference, as blocks of Markdown made from the code's own definitions and descriptions."""

import html
import inspect
import json
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

import gbm_pipeline
from gbm_pipeline.apps.notebook import Study
from gbm_pipeline.assets.graph import asset_graph, open_catalog
from gbm_pipeline.cli.app import app
from gbm_pipeline.cli.options import PANEL
from gbm_pipeline.config import Settings
from gbm_pipeline.config.live import Live
from gbm_pipeline.factors.registry import factors_in, set_names
from gbm_pipeline.models.catalogue import MODELS
from gbm_pipeline.sources.live.access import Access
from gbm_pipeline.sources.tables import cells, headings, tabular
from gbm_pipeline.sources.vendors import holdings, jumps, price_layouts

BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
SIGNS = {1: "Higher", -1: "Lower", 0: ""}
READERS = {
    "Tables": tabular,
    "Dates, numbers and tickers": cells,
    "Price files": price_layouts,
    "Large moves": jumps,
    "Holdings files": holdings,
}
"""After its first line, each of these modules' docstrings is written for users."""
FROM_RESULTS = (
    "alpha",
    "baselines",
    "decay",
    "differences",
    "ic_breakdown",
    "limits",
    "monthly",
    "summary",
    "table",
    "verdict",
)
"""The inherited methods of a study that are meant for users."""


def _prose(text: str | None) -> str:
    """Descriptions are plain text, but for what stands between backticks."""
    parts = re.split(r"(`[^`]*`)", text or "")
    parts[::2] = [re.sub(r"([*|\[\]])", r"\\\1", html.escape(part, quote=False)) for part in parts[::2]]
    return "".join(parts)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(' '.join(cell.split()) for cell in line)} |" for line in lines)


def _choices(annotation: Any) -> list[str]:
    literals = [kind for kind in (annotation, *get_args(annotation)) if get_origin(kind) is Literal]
    return [str(choice) for kind in literals for choice in get_args(kind)]


def _option(option: Any) -> list[str]:
    if not option.opts[0].startswith("-"):
        return [f"`{option.metavar}`", _prose(option.help)]
    value = option.metavar or "|".join(_choices(option.type_descriptor.annotation)) or "N" * (not option.is_flag)
    default = f" The default is {option.default}." if option.default else ""
    return [f"`{f'{option.opts[0]} {value}'.strip()}`", _prose(option.help) + default]


def commands() -> Iterator[str]:
    every = typer.main.get_command(app).commands
    shared = {option.name: _option(option) for option in every["run"].params if option.rich_help_panel == PANEL}
    yield "## Shared flags"
    yield _table(["Flag", "Meaning"], shared.values())
    for panel, members in groupby(every.values(), lambda command: command.rich_help_panel):
        yield f"## {panel}"
        for command in members:
            yield f"### `gbm {command.name}`"
            yield _prose(command.help)
            taken = [option for option in command.params if _option(option) == shared.get(option.name)]
            if own := [_option(option) for option in command.params if option not in taken]:
                yield _table(["Option", "Meaning"], own)
            if len(taken) == len(shared):
                yield "It takes the [shared flags](#shared-flags)."
            elif taken:
                flags = ", ".join(f"`{option.opts[0]}`" for option in taken)
                yield f"Of the [shared flags](#shared-flags), it takes {flags}."


def _sections_in(annotation: Any) -> list[type[BaseModel]]:
    kinds = (annotation, *get_args(annotation))
    return [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)]


def _setting(name: str, field: FieldInfo) -> list[str]:
    default = "required" if field.is_required() else "unset"
    if isinstance(field.default, float):
        default = f"`{field.default:_.10g}`"
    elif not field.is_required() and field.default not in (None, (), {}):
        default = f"`{json.dumps(field.default, default=str)}`"
    allowed = [
        f"{words} {getattr(rule, key):,}"
        for rule in field.metadata
        for key, words in BOUNDS.items()
        if hasattr(rule, key)
    ]
    return [f"`{name}`", default, _prose(field.description), ", ".join(allowed or _choices(field.annotation))]


def settings(section: type[BaseModel] = Settings, prefix: str = "") -> Iterator[str]:
    rows, nested = [], {}
    for name, field in section.model_fields.items():
        inner = _sections_in(field.annotation)
        if field.annotation not in inner:
            rows.append(_setting(prefix + name, field))
        if inner:
            nested[prefix + name + ".NAME" * (get_origin(field.annotation) is dict)] = inner[0]
    yield f"## `{prefix.rstrip('.')}`" if prefix else "## The top level"
    if section.__doc__:
        yield _prose(inspect.cleandoc(section.__doc__))
    yield _table(["Setting", "Default", "Meaning", "Allowed"], rows)
    for name, kind in nested.items():
        yield from settings(kind, f"{name}.")


def variables() -> Iterator[str]:
    yield "## The environment and `.env`"
    rows = [[f"`{item.name.upper()}`", _prose(item.metadata["meaning"])] for item in fields(Access)]
    yield _table(["Variable", "Meaning"], rows)


def tables() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as empty:
        setup = open_catalog(Settings(data_dir=Path(empty))).setup("lightgbm")
        for group, members in groupby(asset_graph().values(), lambda asset: asset.group):
            yield f"## {group.capitalize()}"
            for asset in members:
                yield f"### `{asset.name}`"
                yield _prose(asset.description) + f" It is built with `{asset.part_of}`." * bool(asset.part_of)
                columns = asset.columns_in(setup).items()
                yield _table(
                    ["Column", "Type", "Meaning"],
                    [[f"`{name}`", column.kind, _prose(column.description)] for name, column in columns],
                )


def checks() -> Iterator[str]:
    rows = [
        [f"`{check.name}`", f"`{asset.name}`", _prose(check.description), "Stops" if check.blocking else "Warns"]
        for asset in asset_graph().values()
        for check in asset.checks
    ]
    yield _table(["Check", "Table", "Passes when", "Otherwise"], rows)


def models() -> Iterator[str]:
    yield "## Models"
    rows = [[f"`{spec.name}`", _prose(spec.description), spec.extra_package or ""] for spec in MODELS.values()]
    yield _table(["`--model`", "Meaning", "Extra to install"], rows)


def features() -> Iterator[str]:
    for name in set_names():
        yield f"## The set `{name}`"
        rows = [
            [
                f"`{factor.name}`",
                factor.family,
                _prose(factor.description),
                SIGNS[factor.sign],
                ", ".join(need.rpartition(":")[2] for need in factor.needs),
            ]
            for factor in factors_in([name], Live().macro)
        ]
        yield _table(["Factor", "Family", "Meaning", "Expected to earn more", "Needs"], rows)


def formats() -> Iterator[str]:
    yield "## Formats in detail"
    for title, reader in READERS.items():
        yield f"### {title}"
        yield _prose(inspect.getdoc(reader).partition("\n\n")[2])
    yield "### Other headings"
    yield "Case, spaces and punctuation do not matter."
    rows = [[f"`{name}`", ", ".join(others)] for name, others in headings.SYNONYMS.items()]
    yield _table(["Column", "Also read under"], rows)


def _call(title: str, function: Callable[..., object]) -> Iterator[str]:
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    yield f"### `{title}`"
    yield f"```python\n{title}{inspect.Signature(parameters)}\n```"
    yield _prose(inspect.getdoc(function))


def python() -> Iterator[str]:
    yield "## Functions"
    for function in (gbm_pipeline.run, gbm_pipeline.open, gbm_pipeline.factor):
        yield from _call(f"gbm_pipeline.{function.__name__}", function)
    yield "## A study"
    yield _prose(Study.__doc__)
    for name in sorted({*vars(Study), *FROM_RESULTS}):
        if not name.startswith("_") and inspect.isfunction(method := getattr(Study, name)):
            yield from _call(f"study.{name}", method)


PARTS = {
    part.__name__: part for part in (commands, settings, variables, tables, checks, models, features, formats, python)
}
