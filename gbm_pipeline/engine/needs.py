"""What an asset's parameters can ask for. Each kind says what it adds to the asset's lineage, key and fingerprint."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Annotated, Any, NamedTuple, TypeVar

from gbm_pipeline.common.code_versions import code_version
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.sessions import Calendar
from gbm_pipeline.config import Settings
from gbm_pipeline.config.stored import chosen
from gbm_pipeline.engine.stored_months import Months
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.models.catalogue import ModelSpec, spec_of
from gbm_pipeline.sources.source import READERS, Source

ALL_HISTORY = 1200
Value = TypeVar("Value")


@dataclass(frozen=True)
class Setup:
    """What a declaration may depend on. An asset's body never sees it."""

    settings: Settings
    source: Source
    model: str = ""

    @property
    def spec(self) -> ModelSpec:
        return spec_of(self.settings, self.model)


class Node(NamedTuple):
    """A table, or one model's share of it."""

    table: str
    model: str | None = None

    def __str__(self) -> str:
        return f"{self.table} ({self.model})" if self.model else self.table


class Window(NamedTuple):
    """Month T reads `node` from T - `back` to T - `lag`, and nothing before `since`. No window passes T."""

    node: Node
    back: int = 0
    lag: int = 0
    since: Month | None = None


class Memo:
    """Lets the models of one run share what they load. Only the last two are kept, since each may be large."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[object, Any]] = {}

    def __call__(self, name: str, inputs: Sequence[object], make: Callable[[], Value]) -> Value:
        """`make()`, kept under `name` while `inputs` stay the same."""
        key = [each.contents if isinstance(each, Months) else each for each in inputs]
        if name not in self._kept or self._kept[name][0] != key:
            self._kept.pop(name, None)
            self._kept = dict(list(self._kept.items())[-1:])
            self._kept[name] = key, make()
        self._kept[name] = self._kept.pop(name)
        return self._kept[name][1]

    def clear(self) -> None:
        self._kept = {}


@dataclass(frozen=True)
class Call:
    """One call of an asset's function."""

    setup: Setup
    wanted: list[Month]
    workers: Workers
    memo: Memo
    months: Callable[[Window], Months]
    made_before: Months


class Need:
    def windows(self, setup: Setup) -> list[Window]:
        return []

    def key(self, setup: Setup) -> object:
        """What was chosen. Results of other choices are stored side by side."""
        return None

    def signature(self, setup: Setup) -> object:
        """What was found outside the store. When it changes, the stored months are stale."""
        return None

    def signatures(self, setup: Setup) -> dict[Month, object]:
        """Like `signature`, for what is dated: each counts from its month on, and leaves earlier months fresh."""
        return {}

    def supply(self, call: Call) -> object:
        raise NotImplementedError


@dataclass(frozen=True)
class Recent(Need):
    """`Months` of a table from `back` months ago to `lag` months ago; None unless `when` holds."""

    table: str
    back: int | Callable[[Setup], int] = 0
    lag: int | Callable[[Setup], int] = 0
    when: Callable[[Setup], object] = bool

    def windows(self, setup: Setup) -> list[Window]:
        if not self.when(setup):
            return []
        back, lag = (count(setup) if callable(count) else count for count in (self.back, self.lag))
        if lag < 0:
            raise ValueError(f"a month may not read later months of {self.table}")
        return [Window(Node(self.table, setup.model or None), back, lag)]

    def supply(self, call: Call) -> object:
        return next(map(call.months, self.windows(call.setup)), None)


class SameMonth(Recent):
    """`Months` of a table, for just the months being made."""


@dataclass(frozen=True)
class History(Recent):
    """`Months` of a table from the source's first."""

    back: int | Callable[[Setup], int] = ALL_HISTORY


class SinceInception(History):
    """`Months` of a table from the first book on."""

    def windows(self, setup: Setup) -> list[Window]:
        return [window._replace(since=setup.settings.inception) for window in super().windows(setup)]


@dataclass(frozen=True)
class Several(Need):
    """A list of `Months`, each for the months being made and `back` earlier ones."""

    nodes: Callable[[Setup], Sequence[Node]]
    back: int = 0

    def windows(self, setup: Setup) -> list[Window]:
        return [Window(node, self.back) for node in self.nodes(setup)]

    def supply(self, call: Call) -> object:
        return list(map(call.months, self.windows(call.setup)))


def of_members(table: str) -> Several:
    """A table of each model that an ensemble or a blend averages; none for any other model."""
    return Several(lambda setup: [Node(table, member) for member in setup.spec.members])


@dataclass(frozen=True)
class Derived(Need):
    """A value that follows from the settings. `keyed` and `signed` stand for it where JSON cannot hold it."""

    value: Callable[[Setup], Any]
    keyed: Callable[[Setup], object] | None = None
    signed: Callable[[Setup], object] | None = None

    def key(self, setup: Setup) -> object:
        return chosen((self.keyed or self.value)(setup))

    def signature(self, setup: Setup) -> object:
        return self.signed and self.signed(setup)

    def supply(self, call: Call) -> object:
        return self.value(call.setup)


class Setting(Derived):
    """One setting or section, by its name in gbm.toml."""

    def __init__(self, name: str) -> None:
        super().__init__(attrgetter(f"settings.{name}"))


def known_of_source(value: Callable[[Source], object]) -> Derived:
    """A fact about the source, which may change as its files do."""
    return Derived(lambda setup: value(setup.source), lambda setup: None, lambda setup: value(setup.source))


@dataclass(frozen=True)
class FromSource(Need):
    """One table of the source folder, or None if it has none."""

    part: str

    def signature(self, setup: Setup) -> object:
        source, code = setup.source, code_version(READERS)
        if self.part in ("prices", "splits"):  # Each is read in the light of the other.
            return [code, source.signature("prices", "splits"), source.profile.read_on, setup.settings.data.price_unit]
        if self.part == "identities":
            return source.names_signature
        also = {"companyfacts": source.signature("securities"), "macro": setup.settings.data.macro_lags}
        return [code, source.signature(self.part) + source.names_signature, also.get(self.part)]

    def supply(self, call: Call) -> object:
        folder = call.setup.source.folder
        return {"prices": folder.take_prices, "companyfacts": folder.facts}.get(
            self.part, lambda: getattr(folder, self.part)
        )()


@dataclass(frozen=True)
class OfCall(Need):
    """Something that changes no result."""

    name: str

    def supply(self, call: Call) -> object:
        return attrgetter(self.name)(call)


Wanted = Annotated[list[Month], OfCall("wanted")]
"""The months to make: an unbroken range, oldest first."""
MadeBefore = Annotated[Months, OfCall("made_before")]
"""The asset's own earlier months that are up to date. They only save work: it must give the same without them."""
ModelName = Annotated[str, OfCall("setup.model")]
Spec = Annotated[ModelSpec, OfCall("setup.spec")]
BY_TYPE: dict[object, Need] = {
    Workers: OfCall("workers"),
    Memo: OfCall("memo"),
    Calendar: Derived(
        lambda setup: Calendar(setup.settings.data.exchange, setup.source.profile.first),
        attrgetter("settings.data.exchange"),
    ),
    **{field.annotation: Setting(name) for name, field in Settings.model_fields.items() if field.default_factory},
}
"""Parameters whose type says enough, such as a section of the settings."""


def need_of(annotation: Any, parameter: str) -> Need:
    marks = [mark for mark in getattr(annotation, "__metadata__", ()) if isinstance(mark, Need)]
    if not marks and annotation not in BY_TYPE:
        raise TypeError(f"{parameter} does not say what it needs; annotate it with a section of the settings or a Need")
    return marks[-1] if marks else BY_TYPE[annotation]
