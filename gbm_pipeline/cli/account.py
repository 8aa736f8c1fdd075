"""Commands for the account and its track record: record, track."""

from __future__ import annotations

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from gbm_pipeline.cli.options import Csv, Flags, with_flags
from gbm_pipeline.errors import GbmError


def _file(text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="FILE", help=text)


@with_flags
def record(
    flags: Flags,
    cash: Annotated[float | None, typer.Option(metavar="AMOUNT", help="A deposit; negative for a withdrawal.")] = None,
    income: Annotated[
        float | None, typer.Option(metavar="AMOUNT", help="Interest or other income; negative for a charge.")
    ] = None,
    fills: Annotated[
        Path | None, _file("Executions: date, ticker, shares, price, and optionally side, fees, id.")
    ] = None,
    opening: Annotated[Path | None, _file("The positions and cash that the account starts with on --date.")] = None,
    holdings: Annotated[Path | None, _file("A statement to check the account against. Nothing is recorded.")] = None,
    reverse: Annotated[int | None, typer.Option(metavar="ENTRY", help="Take back the entry of this number.")] = None,
    day: Annotated[str | None, typer.Option("--date", metavar="YYYY-MM-DD", help="Today by default.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Count it even if the same is on record.")] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print every entry's rows as CSV.")] = False,
) -> None:
    """Record deposits and fills in the account, or check a statement against it. Alone, show the account.

    Income counts in the return, and a deposit does not. A reversed entry stays
    in the list, but no longer counts. Entries made while the demo is active do
    not count for real data.
    """
    from gbm_pipeline.cli.bookkeeping import Bookkeeper

    given = {
        "cash": cash,
        "income": income,
        "fills": fills,
        "opening": opening,
        "holdings": holdings,
        "reverse": reverse,
    }
    if len(chosen := [f"--{name}" for name, value in given.items() if value is not None] + ["--csv"] * csv) > 1:
        raise GbmError(f"{' and '.join(chosen)} are separate steps; give one at a time")
    if day and (fills or csv or reverse is not None):
        raise GbmError(f"--date does not go with {chosen[0]}" + ", whose file has the dates" * bool(fills))
    books = Bookkeeper(flags, _day(day), again)
    if cash is not None:
        books.record_amount("deposit", cash)
    elif income is not None:
        books.record_amount("income", income)
    elif fills:
        books.record_fills(fills)
    elif opening:
        books.record_opening(opening)
    elif holdings:
        books.reconcile(holdings)
    elif reverse is not None:
        books.reverse(reverse)
    else:
        books.export() if csv else books.show()


def _day(written: str | None) -> date | None:
    try:
        return None if written is None else date.fromisoformat(written.strip().replace("/", "-"))
    except ValueError:
        raise GbmError(f"--date: {written!r} is not a day; write it as YYYY-MM-DD") from None


@with_flags
def track(flags: Flags, csv: Csv = False) -> None:
    """Show each month of the backtest, the books as published and the account, and where the gaps came from."""
    from gbm_pipeline.cli.output import say, show_blocks, write_csv
    from gbm_pipeline.report.tabs.track import track as blocks
    from gbm_pipeline.results import Results
    from gbm_pipeline.results.limits import SYNTHETIC
    from gbm_pipeline.results.track import lacks_entries, track_record

    if flags.models:
        raise GbmError("the track record is of the books that were published, whatever their model; leave out --model")
    results = flags.results()
    if lacks_entries(results):
        from gbm_pipeline.cli.progress import run_with_progress

        results = Results(run_with_progress(results.settings).snapshot)
    if results.synthetic:
        say(SYNTHETIC, "yellow", stderr=True)
    if csv:
        rows = track_record(results).monthly
        days = {name: rows[name].dt.strftime("%Y-%m-%d") for name in ("month", "traded_on")}
        write_csv(list(rows), rows.assign(**days).itertuples(index=False))
    else:
        show_blocks(blocks(results, results.model()))


COMMANDS = [record, track]
