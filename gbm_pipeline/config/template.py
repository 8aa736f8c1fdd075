"""A gbm.toml with every setting, commented out at its default, made from the settings' own descriptions."""

import json
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from gbm_pipeline.config.settings import Settings

HEADER = """\
# Settings for gbm. Each is shown at its default; to change one, remove the # before it.
# Flags and --set override this file. Paths are relative to it. Keys belong in .env, never here.
"""


def settings_template(chosen: dict[str, Any]) -> str:
    """`chosen` holds values to write as set, by dotted name."""
    return "\n".join([HEADER, *_section(Settings, "", chosen)])


def _section(section: type[BaseModel], prefix: str, chosen: dict[str, Any]) -> list[str]:
    lines, tables = [], []
    for name, field in section.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        nested = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)]
        if field.annotation in nested:
            tables += [f"[{prefix}{name}]", "", *_section(nested[0], f"{prefix}{name}.", chosen)]
            continue
        choices = [_toml(choice) for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
        lines.append(f"## {field.description}" + (f" One of {', '.join(choices)}." if choices else ""))
        lines += [f"##   {key}: {inner.description}" for kind in nested for key, inner in kind.model_fields.items()]
        if prefix + name in chosen:
            lines += [f"{name} = {_toml(chosen[prefix + name])}", ""]
        else:
            lines += [f"# {name} =" + ("" if field.default is None else f" {_toml(field.default)}"), ""]
    return lines + tables


def _toml(value: Any) -> str:
    """JSON and TOML spell numbers, text, lists and the empty table alike."""
    return json.dumps(value, ensure_ascii=False, default=str)
