"""The settings of a command: from the file, the flags, and the data directory's last run."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gbm_pipeline.config import Settings
from gbm_pipeline.config.base import Values
from gbm_pipeline.config.live import REMEMBERED_KEYS
from gbm_pipeline.config.loading import config_file, file_values, given_values, merge, overridden, validate
from gbm_pipeline.config.stored import by_name, readable_settings, stored_values
from gbm_pipeline.errors import DamagedError, GbmError
from gbm_pipeline.store.files import read_record
from gbm_pipeline.store.record import entry_files, read_entry
from gbm_pipeline.store.snapshot import POINTER, Snapshot
from gbm_pipeline.store.spares import read_or_spare, write_with_spare

LAST_RUN = "last_run.json"
# SQLAlchemy reads a database's path as a URL.
URL_SYNTAX = re.compile(r"\?|%[0-9a-fA-F]{2}")


@dataclass(frozen=True)
class LastRun:
    """Kept apart from the snapshot, so that a hidden hold-out outlasts its loss."""

    settings: Values
    overridden: Values
    """What the settings file said, by name, where a flag said otherwise. Those lines are no edits."""


def load_settings(
    config: Path | None = None, flags: Mapping[str, object] | None = None, assignments: Sequence[str] = ()
) -> Settings:
    """For commands that build. Later wins: the defaults, the file, the environment, `flags`, `assignments`.

    With neither a file nor a source, the last run's settings stand in for the file.
    """
    written, given = file_values(config), given_values(flags, assignments)
    values = overridden(written or {}, given, implied=False)
    data_dir = data_dir_in(values)
    last, retired = _last_run(data_dir, states_holdout="holdout" in str(values.get("evaluation")))
    if retired:
        logging.getLogger(__name__).warning(
            f"The last run had settings that this version cannot use, and they are left out: {', '.join(retired)}."
        )
    if last is None:
        base = {"source": "live"} if (data_dir / "live" / "current.json").exists() else {}
    else:
        base = _whole(last) if written is None and "source" not in given else _lasting(last)
    return validate(overridden(base, values) | {"data_dir": data_dir})


def settings_of_results(
    flags: Mapping[str, object], assignments: Sequence[str], sections: Collection[str] = ()
) -> Settings:
    """For commands that use results: the last run's settings, then the file's `sections`, then the flags."""
    written, given = file_values(), given_values(flags, assignments)
    data_dir = data_dir_in(merge(written or {}, given))
    if (last := last_settings(data_dir)) is None:
        return load_settings(None, flags, assignments)
    from_file = {} if written is None else {section: written.get(section, {}) for section in sections}
    return validate(overridden(_whole(last) | from_file, given) | {"data_dir": data_dir})


def data_dir_in(values: Values) -> Path:
    data_dir = Path(str(values.get("data_dir", Path("data").resolve())))
    if odd := URL_SYNTAX.search(str(data_dir)):
        raise GbmError(f"Dagster's database cannot live in {data_dir}; choose a data directory without {odd[0]!r}")
    return data_dir


def last_settings(data_dir: Path) -> Settings | None:
    return _last_run(data_dir)[0]


def _last_run(data_dir: Path, states_holdout: bool = True) -> tuple[Settings | None, tuple[str, ...]]:
    """Its settings, and the names of those that have since been retired."""
    if active := Snapshot.read(data_dir):
        return active.settings, active.retired
    with suppress(DamagedError):
        if noted := read_or_spare(data_dir / LAST_RUN, LastRun):
            return readable_settings(noted.settings, data_dir)
    if not (data_dir / POINTER).exists():
        return None, ()
    # Store format 1 kept no copy. A hold-out may be newer than the newest book, and cannot be unseen.
    entries = [read_entry(data_dir, path) for path in entry_files(data_dir)]
    newest = max(entries, key=lambda entry: entry.published_at).settings if entries else None
    if states_holdout or (newest and newest.evaluation.holdout and not newest.evaluation.reveal):
        return newest, ()
    raise DamagedError(
        f"{data_dir / POINTER} is damaged, and with it the last run's settings; give them again, "
        "with `--set evaluation.holdout=YYYY-MM` or `=none`"
    )


def note_last_run(settings: Settings, before: Snapshot | None) -> bool:
    """For a run that is about to publish `settings` in place of `before`. Says whether they are news to the store."""
    path, now, said = settings.data_dir / LAST_RUN, by_name(settings), {}
    with suppress(GbmError):
        said = _file_against(settings)
    if (noted := read_record(path, LastRun)) and before:
        # A command that passes over the file, such as `gbm forecast`, leaves its edits waiting.
        then = by_name(before.settings)
        said = {n: v for n, v in said.items() if then.get(n) != now.get(n) or (n, v) in noted.overridden.items()}
    if (record := LastRun(stored_values(settings, settings.data_dir), said)) != noted:
        write_with_spare(path, record)
    return noted is None or noted.settings != record.settings


def unrun_edits(snapshot: Snapshot, but_for: Collection[str] = ()) -> str | None:
    """A line for readers, if the settings file has been edited to say something else than the last run had.

    `but_for` names the sections that the command itself takes from the file.
    """
    file, noted = config_file(), read_record(snapshot.root / LAST_RUN, LastRun)
    with suppress(OSError):
        if file is None or (noted is None and file.stat().st_mtime <= (snapshot.root / POINTER).stat().st_mtime):
            return None
    try:
        said = _file_against(snapshot.settings)
    except GbmError as error:
        return f"{file} has edits that have not been run, and cannot be: {error}."
    edits = [
        name
        for name, value in said.items()
        if name.partition(".")[0] not in ("experiments", *but_for)
        and not (noted and (name, value) in noted.overridden.items())
    ]
    return f"{file} has edits that have not been run; `gbm run` would change {', '.join(edits)}." if edits else None


def _file_against(settings: Settings) -> Values:
    """What the settings file says, by name, where that differs from `settings` and is about their directory."""
    written = file_values()
    if written is None or ("data_dir" in written and data_dir_in(written) != settings.data_dir.resolve()):
        return {}
    ran, said = by_name(settings), by_name(validate(overridden(_lasting(settings), written)))
    return {name: said.get(name) for name in said | ran if said.get(name) != ran.get(name)}


def _whole(last: Settings) -> Values:
    # A fetch since that run may have changed these, and the live folder remembers them.
    # Floors that were left at their defaults follow a change of currency.
    usual = {name for name, floor in last.data.usual_floors.items() if getattr(last.universe, name) == floor}
    return last.model_dump(mode="json", exclude={"live": set(REMEMBERED_KEYS), "universe": usual})


def _lasting(last: Settings) -> Values:
    """Little outlasts a file, so that deleting a line undoes it. A hold-out does, since it cannot be unseen."""
    holdout = {} if last.evaluation.reveal else {"holdout": last.evaluation.holdout}
    is_kept = last.portfolio.method == "quantiles" and _predates_the_optimiser(last.data_dir)
    return {"source": last.source, "evaluation": holdout, "portfolio": {"method": "quantiles"} if is_kept else {}}


def _predates_the_optimiser(data_dir: Path) -> bool:
    """Such a directory keeps its quantile book until told otherwise, since somebody may be holding it."""
    names = [POINTER, *(path.relative_to(data_dir).as_posix() for path in entry_files(data_dir))]
    runs = [found for name in names if (found := Snapshot.read(data_dir, name))]
    was_told = any(run.settings.portfolio.method == "optimised" for run in runs)
    return not was_told and any("risk_model" not in run.columns for run in runs)
