"""A run with progress bars."""

from collections.abc import Sequence

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from gbm_pipeline import pipeline
from gbm_pipeline.cli.output import console
from gbm_pipeline.config import Settings
from gbm_pipeline.graph.table import Node


def run_with_progress(
    settings: Settings, targets: Sequence[str] = ("portfolio_report",), activate: bool = True, until: str | None = None
) -> pipeline.Outcome:
    """Bars go to standard error, one per table, and only on a terminal."""
    screen = console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    tasks: dict[str, TaskID] = {}
    with Progress(
        *columns, console=screen, disable=not screen.is_terminal, transient=True, refresh_per_second=4
    ) as bars:

        def advance(node: Node, done: int, total: int) -> None:
            if node.table not in tasks:
                tasks[node.table] = bars.add_task(str(node))
            elif done == 0:
                bars.reset(tasks[node.table])
            bars.update(tasks[node.table], description=str(node), completed=done, total=total)

        return pipeline.run(settings, targets, advance, activate, until)
