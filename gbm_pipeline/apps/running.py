"""A run from Python: keywords to settings, and the same build as `gbm run`'s."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gbm_pipeline.apps.display import ProgressLine
from gbm_pipeline.apps.inputs import Inputs, is_frame
from gbm_pipeline.config import Settings
from gbm_pipeline.config.loading import file_values, given_values, merge, setting_names
from gbm_pipeline.engine.settings import data_dir_in, load_settings
from gbm_pipeline.errors import GbmError, unknown
from gbm_pipeline.sources.parts import PARTS
from gbm_pipeline.store.manifests import Store
from gbm_pipeline.store.snapshot import Snapshot


@contextmanager
def settings_from(
    keywords: Mapping[str, Any], config: str | Path | None = None, synthetic: bool = False, folder: str = "run"
) -> Iterator[Settings]:
    """Saves the frames and objects among `keywords` in `folder`, and keeps other writers from replacing them."""
    values: dict[str, Any] = {}
    for name, value in keywords.items():
        if name not in (*PARTS, "factors", *Settings.model_fields) and name not in setting_names():
            raise GbmError(unknown("keyword", name, [*PARTS, "factors", *Settings.model_fields, *setting_names()]))
        section, dot, key = name.partition(".")
        values = values if value is None and not dot else merge(values, {section: {key: value} if dot else value})
    if is_frame(values.get("source")) and "prices" not in values:
        values["prices"] = values.pop("source")
    if (tables := {part: values.pop(part) for part in PARTS if part in values}) and "source" in values:
        raise GbmError(f"give either a source or its tables, not both source and {next(iter(tables))}")
    if tables and "prices" not in tables:
        raise GbmError(f"{next(iter(tables))} goes with prices; give prices too")
    if synthetic and not tables:
        raise GbmError("synthetic labels the prices that you give; a source folder is labelled by its SYNTHETIC.txt")
    file = Path(config) if config else None
    root = data_dir_in(merge(file_values(file) or {}, given_values({"data_dir": values.get("data_dir")})))
    inputs = Inputs(root, folder)
    with Store(root).writer_lock():
        flags = inputs.settings(values) | ({"source": inputs.source_folder} if tables else {})
        settings = load_settings(file, flags)
        if tables:
            inputs.save_source(tables, synthetic)
        yield settings


def build(
    settings: Settings, progress: bool = True, assets: Sequence[str] | None = None
) -> tuple[Snapshot, Counter[str]]:
    """A whole run, or just `assets` with readers left on the last run. Also gives the partitions made, by table."""
    from gbm_pipeline.assets.run import run

    os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")
    # Under a notebook's event loop Dagster skips a clean-up on purpose, and Python would warn of it.
    warnings.filterwarnings("ignore", "coroutine 'BaseEventLoop.shutdown_asyncgens'", RuntimeWarning)
    warnings.filterwarnings("ignore", "IProgress not found")  # Of a bar that shap imports, and that is not drawn.
    line = ProgressLine(progress)
    if settings.source == "live" and assets is None:
        _fetch_what_is_due(settings, line)
    outcome, built = run(settings, assets, line.advance, activate=assets is None), Counter[str]()
    for node, made in outcome.computed.items():
        built[node.table] += len(made)
    if built.total():
        line.say(f"Built {built.total():,} partitions, with {built['fits']:,} monthly fits.")
    elif assets is None:
        line.say("Everything was up to date.")
    return outcome.snapshot, built


def build_aside(settings: Settings, assets: Sequence[str]) -> Snapshot:
    return build(settings, True, assets)[0]


def _fetch_what_is_due(settings: Settings, line: ProgressLine) -> None:
    from gbm_pipeline.sources.live import is_due, update

    for gap in update(settings, False, line.advance).gaps if is_due(settings) else ():
        warnings.warn(gap, stacklevel=4)
