"""The settings of a command: from the file, the flags, and the data directory's last run."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gbm_pipeline.config import Settings
from gbm_pipeline.config.base import Values
from gbm_pipeline.config.live import REMEMBERED_KEYS
from gbm_pipeline.config.loading import config_file, file_values, given_values, merge, validate
from gbm_pipeline.config.stored import differences
from gbm_pipeline.errors import DamagedError, GbmError
from gbm_pipeline.store.record import entry_files, read_entry
from gbm_pipeline.store.snapshot import POINTER, SPARE, Snapshot

# SQLAlchemy reads a database's path as a URL.
URL_SYNTAX = re.compile(r"\?|%[0-9a-fA-F]{2}")


def load_settings(
    config: Path | None = None, flags: Mapping[str, object] | None = None, assignments: Sequence[str] = ()
) -> Settings:
    """For commands that build. Later wins: the defaults, the file, the environment, `flags`, `assignments`.

    With neither a file nor a source, the last run's settings stand in for the file.
    """
    written, given = file_values(config), given_values(flags, assignments)
    values = merge(written or {}, given)
    data_dir = data_dir_in(values)
    if (last := last_settings(data_dir)) is None:
        base = {"source": "live"} if (data_dir / "live" / "current.json").exists() else {}
    else:
        base = _whole(last) if written is None and "source" not in given else _lasting(last)
    return validate(merge(base, values) | {"data_dir": data_dir})


def settings_of_results(
    flags: Mapping[str, object], assignments: Sequence[str], sections: Collection[str] = ()
) -> Settings:
    """For commands that use results: the last run's settings, then the file's `sections`, then the flags."""
    written, given = file_values(), given_values(flags, assignments)
    data_dir = data_dir_in(merge(written or {}, given))
    if (last := last_settings(data_dir)) is None:
        return load_settings(None, flags, assignments)
    from_file = {} if written is None else {section: written.get(section, {}) for section in sections}
    return validate(merge(_whole(last) | from_file, given) | {"data_dir": data_dir})


def data_dir_in(values: Values) -> Path:
    data_dir = Path(str(values.get("data_dir", Path("data").resolve())))
    if odd := URL_SYNTAX.search(str(data_dir)):
        raise GbmError(f"Dagster's database cannot live in {data_dir}; choose a data directory without {odd[0]!r}")
    return data_dir


def last_settings(data_dir: Path) -> Settings | None:
    """If the snapshot is damaged, the newest published book's, so that a hidden hold-out stays hidden."""
    if active := Snapshot.read(data_dir, POINTER) or Snapshot.read(data_dir, SPARE):
        return active.settings
    if not (data_dir / POINTER).exists():
        return None
    if entries := [read_entry(data_dir, path) for path in entry_files(data_dir)]:
        return max(entries, key=lambda entry: entry.published_at).settings
    raise DamagedError(
        f"{data_dir / POINTER} is damaged, and with it the last run's settings; delete it and give them again"
    )


def unrun_edits(snapshot: Snapshot) -> str | None:
    """A line for readers, if the settings file has been edited since the last run and now says something else."""
    file, last = config_file(), snapshot.settings
    with suppress(OSError):
        ran = max(path.stat().st_mtime_ns for name in (POINTER, SPARE) if (path := snapshot.root / name).exists())
        if file is None or file.stat().st_mtime_ns <= ran:
            return None
        try:
            written = file_values() or {}
            edits = differences(last, validate(merge(_lasting(last), written)))
        except GbmError as error:
            return f"{file} has edits that have not been run, and cannot be: {error}."
        if edits and Path(written.get("data_dir", snapshot.root)) == snapshot.root:
            return f"{file} has edits that have not been run; `gbm run` would change {', '.join(edits)}."
    return None


def _whole(last: Settings) -> Values:
    # A fetch since that run may have changed these, and the live folder remembers them.
    return last.model_dump(mode="json", exclude={"live": set(REMEMBERED_KEYS)})


def _lasting(last: Settings) -> Values:
    """Little outlasts a file, so that deleting a line undoes it. A hold-out does, since it cannot be unseen."""
    return {"source": last.source, "evaluation": {} if last.evaluation.reveal else {"holdout": last.evaluation.holdout}}
