"""Settings as results keep them: by value, and so that a later release or a copied project can still read them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gbm_pipeline.config.base import Values
from gbm_pipeline.config.loading import validate, with_paths
from gbm_pipeline.config.settings import Settings


def stored_settings(values: Values, data_dir: Path) -> Settings:
    """Settings that no longer exist are dropped. Paths into a project that was copied or moved follow it."""
    old, new = Path(values["data_dir"]), data_dir.resolve()
    while old.name == new.name != "":  # Up to the project's folder, where the two paths part.
        old, new = old.parent, new.parent

    def followed(path: Path) -> Path:
        copy = new / path.relative_to(old) if path.is_relative_to(old) else path
        return copy if copy == path or copy.with_name(copy.name.partition(":")[0]).exists() else path

    return validate(_known(with_paths(values, followed), Settings) | {"data_dir": data_dir})


def _known(values: Values, section: type[BaseModel]) -> Values:
    kinds = {name: field.annotation for name, field in section.model_fields.items() if name in values}
    return {
        name: _known(values[name], kind) if isinstance(kind, type) and issubclass(kind, BaseModel) else values[name]
        for name, kind in kinds.items()
    }


def chosen(value: Any) -> Any:
    """`value` as JSON can hold it. Of a section only what differs from the default, so a new one changes nothing."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_defaults=True)
    return [chosen(item) for item in value] if isinstance(value, list | tuple) else value


def differences(old: Settings, new: Settings) -> list[str]:
    """The names of the settings that differ. A fetch, not a run, decides [live]."""
    before, after = (each.model_dump(mode="json", exclude={"live", "data_dir"}) for each in (old, new))
    return list(_differences(before, after))


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name in {**new, **old}:
        if isinstance(new.get(name), dict) and isinstance(old.get(name), dict):
            yield from _differences(old[name], new[name], f"{prefix}{name}.")
        elif old.get(name) != new.get(name):
            yield prefix + name
