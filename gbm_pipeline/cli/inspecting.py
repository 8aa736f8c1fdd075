"""The command that describes a source before any fit: inspect."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from gbm_pipeline.cli.options import Flags, with_flags


@with_flags
def inspect(
    flags: Flags,
    source: Annotated[
        str | None, typer.Argument(metavar="SOURCE", help="A source folder, live or demo; the settings' if left out.")
    ] = None,
) -> None:
    """Say what a source holds, how it is read and whether it can support a verdict. Fits and stores nothing."""
    from gbm_pipeline.assets.inspection import inspected
    from gbm_pipeline.cli.output import say_wrapped, show_blocks
    from gbm_pipeline.cli.progress import progress_bars
    from gbm_pipeline.config.loading import DEFAULT_FILE, config_file
    from gbm_pipeline.errors import WrongCalendarError
    from gbm_pipeline.report.blocks import Block
    from gbm_pipeline.report.inspection import inspection

    def blocks(given: Flags) -> list[Block]:
        with progress_bars() as advance, inspected(given.settings(), lambda n, *done: advance(str(n), *done)) as found:
            return inspection(found)

    flags = replace(flags, source=source)
    if source and not config_file(flags.config) and (own := Path(source) / DEFAULT_FILE).is_file():
        say_wrapped(f"Using the settings in {own}; give gbm run the same with --config.\n", "yellow")
        flags = replace(flags, config=own)
    try:
        show_blocks(blocks(flags))
    except WrongCalendarError as error:
        say_wrapped(f"A run would stop, because {error}. What follows takes that calendar.\n", "yellow")
        show_blocks(blocks(replace(flags, assignments=[*(flags.assignments or []), f"data.exchange={error.likely}"])))


COMMANDS: list[Callable[..., None]] = [inspect]
