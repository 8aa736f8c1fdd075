"""Commands that look after a data directory: ui."""

import os
import subprocess
import sys
from typing import Annotated

import typer

from gbm_pipeline.cli.options import Flags, with_flags


@with_flags
def ui(flags: Flags, port: Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")] = 3000) -> None:
    """Open the Dagster UI, with its daemon, on this data directory."""
    from gbm_pipeline.assets.home import dagster_home

    settings = flags.settings()
    environment = {
        **os.environ,
        "DAGSTER_HOME": str(dagster_home(settings.data_dir)),
        "GBM_DATA_DIR": str(settings.data_dir),
    }
    command = [
        sys.executable,
        "-m",
        "dagster",
        "dev",
        "-m",
        "gbm_pipeline.definitions",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    raise typer.Exit(subprocess.call(command, env=environment))


COMMANDS = [ui]
