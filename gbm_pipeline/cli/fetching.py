"""Commands for live data: init, fetch."""

from __future__ import annotations

import json
import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gbm_pipeline.cli.options import Flags, with_flags
from gbm_pipeline.errors import GbmError, OfflineError

if TYPE_CHECKING:
    from gbm_pipeline.config import Settings

Tickers = Annotated[
    list[str] | None,
    typer.Option("--tickers", metavar="AAPL,MSFT,...", help="The whole universe; remembered.", show_default=False),
]


def init(tickers: Tickers = None) -> None:
    """Write a commented gbm.toml, .env.example and the files of `dagster dev` here. Those that exist are left alone."""
    from gbm_pipeline.assets.wiring.home import WORKSPACE, instance_settings
    from gbm_pipeline.cli.output import say
    from gbm_pipeline.config.loading import DEFAULT_FILE, validate
    from gbm_pipeline.config.template import settings_template
    from gbm_pipeline.sources.live.access import env_template

    names = validate({"live": {"tickers": ",".join(tickers or [])}}).live.tickers
    chosen = {"source": "live", "live.tickers": names} if names else {}
    files = {
        DEFAULT_FILE: settings_template(chosen),
        Path(".env.example"): env_template(),
        Path("dagster.yaml"): instance_settings(Path(os.path.relpath(Flags().store_root()))),
        Path("workspace.yaml"): WORKSPACE,
    }
    for path, text in files.items():
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
            say(f"Wrote {path}.")
        except FileExistsError:
            say(f"{path} exists, and was left as it is.")
    step = "gbm run" if names else "gbm fetch --tickers AAPL,MSFT,...` and `gbm run --source live"
    say(f"For live data: copy .env.example to .env, fill it in, then `{step}`.")


@with_flags
def fetch(
    flags: Flags,
    tickers: Tickers = None,
    start: Annotated[
        str | None, typer.Option(metavar="DATE", help="First month of history. Scores begin two years later.")
    ] = None,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Download the past again, adopt its revisions and report them.")
    ] = False,
) -> None:
    """Download prices, filings and macro series up to the newest finished month, and retry what failed before."""
    from gbm_pipeline.cli.output import say

    if flags.source not in (None, "live"):
        raise GbmError(f"only the source `live` is downloaded; use {flags.source} with `gbm run --source`")
    assignments = [*(flags.assignments or []), *([f"live.history_start={json.dumps(start)}"] if start else [])]
    if tickers:
        names = json.dumps(",".join(tickers), ensure_ascii=False)
        assignments += [f"live.tickers={names}", "live.universe_file=none", "live.membership=none"]
    _fetch_aloud(replace(flags, assignments=assignments).settings(), refresh)
    say("Next: gbm run --source live" + (f" --data-dir {shlex.quote(str(flags.data_dir))}" if flags.data_dir else ""))


def fetched_settings(flags: Flags, survived: list[Exception] | None = None) -> Settings:
    """For the commands that build: their settings, once a live source has what is due.

    A failed download that the command can go on from is added to `survived`.
    """
    settings = flags.settings()
    if settings.source == "live":
        from gbm_pipeline.cli.output import say
        from gbm_pipeline.sources.live import is_due
        from gbm_pipeline.sources.live.state import State

        try:
            if is_due(settings):
                _fetch_aloud(settings, stderr=True)
        except OfflineError as error:
            if (stored := State.find(settings)) is None:
                raise
            say(f"{error} Going on with the data stored through {stored.through}.", "bold yellow", stderr=True)
            if survived is not None:
                survived.append(error)
    return settings


def _fetch_aloud(settings: Settings, refresh: bool = False, stderr: bool = False) -> None:
    from gbm_pipeline.cli.output import say
    from gbm_pipeline.cli.progress import progress_bars
    from gbm_pipeline.sources.live import update

    with progress_bars() as advance:
        fetched = update(settings, refresh, advance)
    for line in fetched.changes + fetched.gaps:
        say(line, "yellow", stderr)
    if refresh and not fetched.changes:
        say("The past is as it was stored.", stderr=stderr)
    news = "Stored" if fetched.changed else "Nothing new; stored are"
    say(f"{news} {fetched.tickers:,} tickers through {fetched.through}. Log: {fetched.log}", stderr=stderr)


COMMANDS = [fetch, init]
