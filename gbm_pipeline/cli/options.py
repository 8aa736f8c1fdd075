"""The flags that the commands share."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from gbm_pipeline.config import Settings
    from gbm_pipeline.results import Results
    from gbm_pipeline.store.snapshot import Snapshot

PANEL = "Settings"


def _option(*names: str, metavar: str, text: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=PANEL, show_default=False)


DataDir = Annotated[
    Path | None, _option("--data-dir", metavar="DIR", text="Where results are stored; data by default.")
]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV instead of a table.")]
FLAGS = {
    "source": Annotated[str | None, _option("--source", metavar="DIR|live|demo", text="Where the data comes from.")],
    "data_dir": DataDir,
    "start": Annotated[str | None, _option("--start", metavar="YYYY-MM", text="First month to score.")],
    "end": Annotated[str | None, _option("--end", metavar="YYYY-MM", text="Last month to build.")],
    "models": Annotated[
        list[str] | None,
        _option("--model", metavar="NAME|FILE", text="A model, FILE.py:NAME, or a file of scores; repeat for more."),
    ],
    "config": Annotated[Path | None, _option("--config", metavar="FILE", text="Settings file; gbm.toml by default.")],
    "assignments": Annotated[list[str] | None, _option("--set", metavar="section.key=value", text="Change a setting.")],
}


@dataclass(frozen=True)
class Flags:
    source: str | None = None
    data_dir: Path | None = None
    start: str | None = None
    end: str | None = None
    models: list[str] | None = None
    config: Path | None = None
    assignments: list[str] | None = None

    @property
    def values(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("source", "data_dir", "start", "end")} | {
            "models": ",".join(self.models or [])
        }

    def model_names(self) -> list[str]:
        """A model given as a file goes by its name."""
        from gbm_pipeline.config.own_models import with_model_files

        return with_model_files({"models": self.values["models"]})["models"]

    def settings(self) -> Settings:
        """For commands that build."""
        from gbm_pipeline.engine.settings import load_settings

        return load_settings(self.config, self.values, self.assignments or [])

    def over_last_run(self, *from_file: str) -> Settings:
        """For commands that use results: the last run's settings, the file's `from_file` sections, and the flags."""
        from gbm_pipeline.engine.settings import settings_of_results
        from gbm_pipeline.store.snapshot import Snapshot

        if self.config:
            return announced(self.settings())
        settings = settings_of_results(self.values, self.assignments or [], from_file)
        if snapshot := Snapshot.find(settings.data_dir):
            _mention_edits(snapshot, from_file)
        return announced(settings)

    def active(self) -> Snapshot:
        """The last run's results, after a word on any edits to the settings file since."""
        from gbm_pipeline.store.snapshot import Snapshot

        _mention_edits(snapshot := Snapshot.open(self.store_root()))
        return snapshot

    def store_root(self) -> Path:
        """The data directory. A settings file is read only if nothing else names it."""
        from gbm_pipeline.config.loading import file_values
        from gbm_pipeline.engine.settings import data_dir_in

        named = self.data_dir or os.environ.get("GBM_DATA_DIR")
        return Path(named).expanduser().resolve() if named else data_dir_in(file_values(self.config) or {})

    def results(self) -> Results:
        """For commands that read: the last run's results, or those of other settings, built as needed.

        Other settings do not become the active ones. `--model` alone picks among the last run's models by name;
        given as a file, a model is first brought up to date with that file.
        """
        from gbm_pipeline.engine.settings import last_settings
        from gbm_pipeline.results import Results
        from gbm_pipeline.store.snapshot import Snapshot

        if not any([self.source, self.start, self.end, self.config, self.assignments]):
            snapshot = Snapshot.open(self.store_root())
            if set(self.models or []) <= set(snapshot.settings.models):
                _mention_edits(snapshot)
                _mention_edited_files(snapshot)
                return Results(snapshot.only(self.models) if self.models else snapshot)
        from gbm_pipeline.cli.progress import run_with_progress

        settings = self.over_last_run()
        return Results(run_with_progress(settings, activate=last_settings(settings.data_dir) is None).snapshot)


def _mention_edits(snapshot: Snapshot, but_for: tuple[str, ...] = ()) -> None:
    from gbm_pipeline.cli.output import say
    from gbm_pipeline.engine.settings import unrun_edits

    if edits := unrun_edits(snapshot, but_for):
        say(edits, "yellow", stderr=True)


def _mention_edited_files(snapshot: Snapshot) -> None:
    from gbm_pipeline.cli.output import say

    if snapshot.own_files:
        from gbm_pipeline.engine.own_files import edited_files

        if edited := edited_files(snapshot.own_files, snapshot.root):
            say(edited, "yellow", stderr=True)


def changed_settings(settings: Settings) -> list[str]:
    from gbm_pipeline.config.stored import differences
    from gbm_pipeline.engine.settings import last_settings

    return differences(last, settings) if (last := last_settings(settings.data_dir)) else []


def announced(settings: Settings) -> Settings:
    """`settings`, after naming those that are not the last run's."""
    from gbm_pipeline.cli.output import say

    if changed := changed_settings(settings):
        say(f"Settings that differ from the last run's: {', '.join(changed)}.", "yellow", stderr=True)
    return settings


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's `flags: Flags` parameter into the shared options, but for those it declares itself."""
    signature = inspect.signature(command, eval_str=True)
    own = [parameter for parameter in signature.parameters.values() if parameter.name != "flags"]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in FLAGS.items()
        if name not in signature.parameters
    ]

    @wraps(command)
    def wrapper(**given: Any) -> None:
        flags = Flags(**{parameter.name: given.pop(parameter.name) for parameter in shared})
        command(flags=flags, **given)

    wrapper.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared)}
    return wrapper
