"""A run with progress bars."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from gbm_pipeline.assets.run import Outcome, run
from gbm_pipeline.cli.output import console
from gbm_pipeline.config import Settings


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Gives `advance(label, done, total)`. Bars go to standard error, and only on a terminal.

    Labels that begin with the same word share a bar.
    """
    screen = console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    tasks: dict[str, TaskID] = {}
    with Progress(
        *columns, console=screen, disable=not screen.is_terminal, transient=True, refresh_per_second=4
    ) as bars:

        def advance(label: str, done: int, total: int) -> None:
            if (word := label.split()[0]) not in tasks:
                tasks[word] = bars.add_task(label)
            elif done == 0:
                bars.reset(tasks[word])
            bars.update(tasks[word], description=label, completed=done, total=total)

        yield advance


def run_with_progress(
    settings: Settings, targets: Sequence[str] | None = None, activate: bool = True, until: str | None = None
) -> Outcome:
    with progress_bars() as advance:
        return run(settings, targets, lambda node, *count: advance(str(node), *count), activate, until)
