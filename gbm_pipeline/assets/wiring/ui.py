"""Dagster's web server and daemon on a data directory."""

import json
import os
import signal
import socket
import sys
from pathlib import Path
from typing import Any, NoReturn

import dagster as dg
import tomlkit
from dotenv import load_dotenv

from gbm_pipeline.assets.wiring.home import dagster_home
from gbm_pipeline.assets.wiring.links import share_report
from gbm_pipeline.config import Settings
from gbm_pipeline.config.base import Values
from gbm_pipeline.config.loading import HANDED_ON, as_values, config_file
from gbm_pipeline.errors import GbmError
from gbm_pipeline.store.files import digest, write_atomically
from gbm_pipeline.store.manifests import Store

HOST = "127.0.0.1"
UNENDED = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]


def require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise GbmError(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}; choose another with --port"
        ) from None


def serve(settings: Settings, config: Path | None, given: Values, port: int) -> NoReturn:
    """Become `dagster dev`, which stops the web server, the daemon and the code server on Ctrl-C or SIGTERM."""
    home = dagster_home(settings.data_dir)
    with dg.DagsterInstance.from_config(str(home)) as instance:
        share_report(instance, settings.data_dir)
        if "DAGSTER_HOME" not in os.environ:
            close_killed_runs(Store(settings.data_dir), instance)
    load_dotenv(".env")
    environment = {
        **os.environ,
        **settings_environment(settings, config, given),
        "DAGSTER_HOME": str(home),
        "DAGSTER_DISABLE_TELEMETRY": "1",
    }
    # Dagster lets a .env in its working directory override the environment, and with it the flags.
    os.chdir(home)
    # Dagster gives SIGTERM the handler of SIGINT, which a shell sets to "ignore" for a job in the background.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    arguments = f"dev -m gbm_pipeline.definitions --host {HOST} --port {port} --log-level warning".split()
    os.execve(sys.executable, [sys.executable, "-W", "ignore", "-m", "dagster", *arguments], environment)


def settings_environment(settings: Settings, config: Path | None = None, given: Values | None = None) -> dict[str, str]:
    """Variables under which a process in any folder resolves these settings. A settings file is read afresh."""
    place = {"GBM_DATA_DIR": str(settings.data_dir)}
    if given is not None and (file := config_file(config)):
        source = {"GBM_SOURCE": settings.source} if "source" in given else {}
        return {"GBM_CONFIG": str(file.resolve()), HANDED_ON: json.dumps(given), **source, **place}
    content = tomlkit.dumps(_without_nulls(as_values(settings))).encode()
    file = settings.data_dir / "dagster" / f"settings-{digest(content)[:8]}.toml"
    write_atomically(file, content)
    return {"GBM_CONFIG": str(file), "GBM_SOURCE": settings.source, **place}


def _without_nulls(value: Any) -> Any:
    """TOML has no null. Every setting that may be unset is so by default."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def close_killed_runs(store: Store, instance: dg.DagsterInstance) -> None:
    """Dagster shows a killed run as running for ever, and ten of them would fill its queue."""
    unended = instance.get_runs(dg.RunsFilter(statuses=UNENDED))
    for run in [] if store.has_writer() else unended:
        instance.report_run_failed(run, "The run's process ended without a word. Its finished months are kept.")
