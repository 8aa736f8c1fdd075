"""Commands that start a front end: dashboard, serve."""

import os
import socket
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from gbm_pipeline.cli.options import DataDir, Flags
from gbm_pipeline.errors import GbmError

LOOPBACK = ("127.0.0.1", "localhost")
Host = Annotated[str, typer.Option(metavar="ADDRESS", help="IPv4 address to listen on. There is no login.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="Port to listen on.")]

STREAMLIT_OPTIONS = {
    "browser.gatherUsageStats": "false",
    # The welcome message can look up the machine's public address.
    "logger.hideWelcomeMessage": "true",
    "server.headless": "true",
    "server.fileWatcherType": "none",
    # A full collection after each rerun takes longer than most reruns.
    "runner.postScriptGC": "false",
    "runner.magicEnabled": "false",
    # A control follows new results through its state, and has a default too, which the address leaves out.
    "global.disableWidgetStateDuplicationWarning": "true",
    "client.toolbarMode": "minimal",
    "client.showErrorLinks": "false",
    # Streamlit's own CSV export would let a ticker run as a formula.
    "client.disableDataExport": "true",
    "theme.base": "light",
    "theme.primaryColor": "#0072b2",
}


def _require(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise GbmError(f"this command needs the {extra} extra: pip install 'gbm-pipeline[{extra}]'")


def _announce(what: str, host: str, port: int) -> tuple[str, ...]:
    """Check that the port is free, say where the server will be, and return the Host headers that it should accept."""
    from gbm_pipeline.cli.output import say

    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise GbmError(f"cannot listen on {host}:{port}: {error.strerror}; choose another --port or --host") from None
    if host not in LOOPBACK:
        say(f"There is no login: anyone who can reach {host} can read these results.", "yellow")
    say(f"{what}: http://{host}:{port} (Ctrl-C stops it)")
    # On loopback, another name can only be a web page that has pointed its own domain at this machine.
    return LOOPBACK if host in LOOPBACK else ("*",)


def dashboard(data_dir: DataDir = None, host: Host = LOOPBACK[0], port: Port = 8501) -> None:
    """Explore the results in a browser, under other dates, costs and portfolio settings."""
    _require("dashboard", "streamlit")
    root = Flags(data_dir=data_dir).store_root()
    options = [f"--server.allowedHosts={name}" for name in _announce("Dashboard", host, port)]
    options += [f"--{name}={value}" for name, value in STREAMLIT_OPTIONS.items()]
    script = Path(__file__).parents[1] / "apps" / "dashboard" / "script.py"
    address = f"--server.address={host}", f"--server.port={port}"
    os.execv(
        sys.executable, [sys.executable, "-m", "streamlit", "run", str(script), *address, *options, "--", str(root)]
    )


def serve(data_dir: DataDir = None, host: Host = LOOPBACK[0], port: Port = 8000) -> None:
    """Serve scores, picks, explanations, performance and forecasts as read-only JSON."""
    _require("api", "fastapi", "fastapi_offline", "uvicorn")
    import uvicorn

    from gbm_pipeline.apps.api.app import create_app

    root = Flags(data_dir=data_dir).store_root()
    uvicorn.run(create_app(root, _announce("API and its docs", host, port)), host=host, port=port, log_level="warning")


COMMANDS = [dashboard, serve]
