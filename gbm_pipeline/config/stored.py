"""Settings as results keep them: by value, and so that a later release or a copied project can still read them.

In a project that was copied or moved, a stored path follows the data directory if there is something at the same place
beside the copy. A data directory that was copied alone keeps its paths. Neither refits anything.
"""

from collections.abc import Iterator
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from gbm_pipeline.config.base import Values
from gbm_pipeline.config.loading import validate, with_paths
from gbm_pipeline.config.settings import Settings


def stored_values(settings: Settings, data_dir: Path) -> Values:
    return settings.model_dump(mode="json") | {"data_dir": str(data_dir.resolve())}


def stored_settings(values: Values, data_dir: Path) -> Settings:
    return readable_settings(values, data_dir)[0]


def readable_settings(values: Values, data_dir: Path) -> tuple[Settings, tuple[str, ...]]:
    """The stored settings, and the names of those that were left out because this version refuses them."""
    values, retired = _followed(values, data_dir) | {"data_dir": data_dir}, list[str]()
    while True:
        try:
            return Settings.model_validate(values), tuple(retired)
        except ValidationError as error:
            problem = error.errors()[0]
            # A table of a list that lacks a key goes as a whole.
            if not (place := problem["loc"][: -1 if problem["type"] == "missing" else None]):
                return validate(values), tuple(retired)  # It puts the error in words.
            del reduce(getitem, place[:-1], values)[place[-1]]  # type: ignore[arg-type]
            retired.append(".".join(map(str, place)))


def _followed(values: Values, data_dir: Path) -> Values:
    """Paths into a project that was copied or moved follow it, if what they name came along."""
    old, new = Path(values.get("data_dir", data_dir)), data_dir.resolve()
    while old.name == new.name != "":  # Up to the project's folder, where the two paths part.
        old, new = old.parent, new.parent

    def followed(path: Path) -> Path:
        copy = new / path.relative_to(old) if path.is_relative_to(old) else path
        return copy if copy == path or copy.with_name(copy.name.partition(":")[0]).exists() else path

    return with_paths(values, followed)


def chosen(value: Any) -> Any:
    """`value` as JSON can hold it. Of a section only what differs from the default, so a new one changes nothing."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_defaults=True)
    return [chosen(item) for item in value] if isinstance(value, list | tuple) else value


def by_name(settings: Settings) -> Values:
    """Every value under its dotted name, but for where results are stored."""
    return dict(_flattened(settings.model_dump(mode="json", exclude={"data_dir"})))


def differences(old: Settings, new: Settings) -> list[str]:
    """The names of the settings that differ. A fetch, not a run, decides [live]."""
    before, after = by_name(old), by_name(new)
    return [name for name in after | before if before.get(name) != after.get(name) and not name.startswith("live.")]


def _flattened(values: Values, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        is_table = isinstance(value, dict) and prefix != "experiments."
        yield from _flattened(value, f"{prefix}{name}.") if is_table else [(prefix + name, value)]
