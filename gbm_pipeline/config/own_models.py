"""How the settings name a user's own files, and blends. Everywhere else a model is known by its name alone."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gbm_pipeline.config.base import Names, Section, Values, listed
from gbm_pipeline.errors import GbmError

TAKEN = re.compile(
    r"(xgboost|lightgbm)(_rank)?|ridge|ensemble|mlp|ranknet|listnet|listmle|momentum|low_vol|composite|random|baz"
)
"""The built-in models. A file or function of such a name becomes `my_NAME`."""
LONGEST_NAME = 60


class Reference(NamedTuple):
    """`FILE.py:NAME`, `FILE.pkl` or a table of scores."""

    file: Path
    attribute: str

    @classmethod
    def parse(cls, text: str) -> Self:
        file, colon, attribute = text.rpartition(":")
        return cls(Path(file), attribute) if colon and attribute.isidentifier() else cls(Path(text), "")

    @property
    def name(self) -> str:
        return self.attribute or re.sub(r"\W+", "_", self.file.stem)

    @property
    def is_pickle(self) -> bool:
        return self.file.suffix.lower() == ".pkl"

    @property
    def is_code(self) -> bool:
        return bool(self.attribute) or self.is_pickle or ".py" in self.file.suffix.lower()


def is_reference(entry: object) -> bool:
    """No model's name has a dot, a colon or a slash."""
    return isinstance(entry, str | Path) and bool(re.search(r"[.:/\\]", str(entry)))


def _plain_name(name: str) -> str:
    if not re.fullmatch(rf"\w{{1,{LONGEST_NAME}}}", name):
        raise ValueError(f"a model's name takes up to {LONGEST_NAME} letters, digits and underscores")
    return name.lower()


OwnName = Annotated[str, AfterValidator(_plain_name)]
ModelNames = Annotated[Names, AfterValidator(lambda names: tuple(dict.fromkeys(name.lower() for name in names)))]


class Blend(Section):
    models: ModelNames = Field(description="The models to blend, by name or by file.")
    weights: Annotated[tuple[float, ...], BeforeValidator(listed)] = Field(
        (), description="One for each model; equal if unset."
    )
    by_record: bool = Field(False, description="Weigh each model by its mean rank IC so far instead.")

    @model_validator(mode="after")
    def _can_be_weighed(self) -> Self:
        if len(self.models) < 2:
            raise ValueError("a blend needs at least two different models")
        if self.weights and self.by_record:
            raise ValueError("give weights or by_record, not both")
        if self.weights and (len(self.weights) != len(self.models) or min(self.weights) < 0 or not any(self.weights)):
            raise ValueError(f"give {len(self.models)} weights, one for each model, none negative and not all zero")
        return self


def with_model_files(values: Mapping[str, Any]) -> Values:
    """`values` with each file among the models, and the blends' models, moved to `model_files` under its name."""
    files: dict[str, str] = {}

    def name_of(entry: Any) -> Any:
        if not is_reference(entry):
            return entry
        name = Reference.parse(str(entry)).name.lower()[:LONGEST_NAME]
        name = f"my_{name}" if TAKEN.fullmatch(name) else name
        if files.setdefault(name, str(entry)) != str(entry):
            raise GbmError(f"{files[name]} and {entry} would both be called {name!r}; name them under [model_files]")
        return name

    def named(table: Any) -> Any:
        entries = listed(table.get("models")) if isinstance(table, Mapping) else None
        return {**table, "models": list(map(name_of, entries))} if isinstance(entries, list | tuple) else table

    found = dict(named(values))
    if isinstance(blends := found.get("blends"), Mapping):
        found["blends"] = {name: named(blend) for name, blend in blends.items()}
    if files and isinstance(known := found.get("model_files", {}), Mapping):
        found["model_files"] = {**known, **files}
    return found
