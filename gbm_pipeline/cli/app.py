"""The entry point: registers the commands, and turns a user's mistake into one line."""

import sys

import typer

from gbm_pipeline.cli import (
    account,
    factors,
    fetching,
    forecasting,
    inspecting,
    judging,
    notifying,
    operating,
    reading,
    risk,
    running,
    serving,
    trading,
)
from gbm_pipeline.common.process import tune_process
from gbm_pipeline.errors import GbmError

PANELS = {
    "Build": [running, fetching, inspecting],
    "Use": [trading, account, risk, reading, forecasting, serving],
    "Judge": [judging, factors],
    "Operate": [operating, notifying],
}

app = typer.Typer(
    help="Rank stocks by next month's expected return, explain each score, and judge the portfolio after costs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for panel, modules in PANELS.items():
    for module in modules:
        for command in module.COMMANDS:
            app.command(rich_help_panel=panel)(command)


def main() -> None:
    tune_process()
    try:
        app(prog_name="gbm")
    except (GbmError, OSError) as error:
        from gbm_pipeline.cli.output import printable

        sys.exit(f"Error: {' '.join(printable(str(error)).split())}")
