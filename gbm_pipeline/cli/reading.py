"""Commands that read results: query, decay."""

from datetime import date
from itertools import chain
from typing import Annotated, Any

import typer

from gbm_pipeline.cli.options import Csv, DataDir, Flags, with_flags

ROWS_SHOWN = 200
ROWS_A_FETCH = 10_000


def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="DuckDB SQL. SHOW TABLES lists what there is.")],
    data_dir: DataDir = None,
    csv: Csv = False,
) -> None:
    """Run SQL on the active results, with one table per asset."""
    from gbm_pipeline.cli.output import say, show_table, write_csv
    from gbm_pipeline.store.query import query as execute

    snapshot = Flags(data_dir=data_dir).active()
    with execute(snapshot, sql) as cursor:
        header = [column[0] for column in cursor.description]
        if csv:
            write_csv(header, chain.from_iterable(iter(lambda: cursor.fetchmany(ROWS_A_FETCH), [])))
        else:
            rows = cursor.fetchmany(ROWS_SHOWN + 1)
            text = [at for at in range(len(header)) if any(isinstance(row[at], str | date) for row in rows)]
            show_table(header, ([_cell(value) for value in row] for row in rows[:ROWS_SHOWN]), left=text)
            if len(rows) > ROWS_SHOWN:
                say(f"The first {ROWS_SHOWN} rows are shown; --csv gives them all.", stderr=True)
    if snapshot.source.synthetic:
        say("Synthetic data.", "yellow", stderr=True)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1e6 else f"{value:.6g}"
    return "" if value is None else value


@with_flags
def decay(flags: Flags) -> None:
    """Show how fast the scores go stale: rank IC against the return 1, 3, 6 and 12 months ahead."""
    from gbm_pipeline.cli.output import show_blocks
    from gbm_pipeline.cli.summary import show_limits
    from gbm_pipeline.report.tabs import information

    results = flags.results()
    show_limits(results)
    show_blocks(information.decay(results, results.model()))


COMMANDS = [query, decay]
