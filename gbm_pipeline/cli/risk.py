"""The command for a book's risk, and for where its return came from."""

from pathlib import Path
from typing import Annotated

import typer

from gbm_pipeline.cli.options import Flags, with_flags
from gbm_pipeline.cli.trading import MonthOption
from gbm_pipeline.errors import GbmError


@with_flags
def risk(
    flags: Flags,
    holdings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Measure what you hold (ticker, shares), not the target.")
    ] = None,
    account: Annotated[bool, typer.Option("--account", help="Measure the recorded account, not the target.")] = False,
    capital: Annotated[
        float | None,
        typer.Option(metavar="N", help="Money invested; by default the net worth, or costs.capital."),
    ] = None,
    month: MonthOption = None,
    first: Annotated[
        str | None, typer.Option("--from", metavar="YYYY-MM", help="Attribute the return earned from this month on.")
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="YYYY-MM", help="Attribute the return earned up to this month.")
    ] = None,
) -> None:
    """Show a book's predicted risk and exposures or, with --from and --to, where its return came from."""
    from gbm_pipeline.cli.output import say, show_blocks
    from gbm_pipeline.engine.recording import counted_rows
    from gbm_pipeline.report.tabs.risk import of_book, of_return
    from gbm_pipeline.results.limits import SYNTHETIC
    from gbm_pipeline.results.picks import under_other_names
    from gbm_pipeline.results.return_attribution import return_attribution
    from gbm_pipeline.results.risk import account_risk, book_risk, holdings_risk

    if account and (holdings or month or first or last):
        raise GbmError("--account measures the account as it stands; leave out --holdings, --month, --from and --to")
    if (first or last) and (holdings or month or capital is not None):
        raise GbmError("--from and --to explain the backtest's return; leave out --holdings, --capital and --month")
    results = flags.results()
    if results.synthetic:
        say(SYNTHETIC, "yellow", stderr=True)
    if first or last:
        show_blocks(of_return(return_attribution(results, None, first, last)))
        return
    if holdings:
        book, whose = holdings_risk(results, holdings, None, month, capital), holdings.name
    elif account:
        book, whose = account_risk(results, capital), "Your account"
    else:
        book, whose = book_risk(results, None, month, None, capital), ""
    show_blocks(of_book(book, whose))
    for line in under_other_names(book.weights.index, results):
        say(line)
    if not whose and counted_rows(results.snapshot.root, results.settings):
        say("This is the target book; `gbm risk --account` measures what your account holds.", "yellow")


COMMANDS = [risk]
