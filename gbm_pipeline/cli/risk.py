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
    capital: Annotated[
        float | None,
        typer.Option(metavar="N", help="Money invested; by default the net worth in --holdings, or costs.capital."),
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
    from gbm_pipeline.report.tabs.risk import of_book, of_return
    from gbm_pipeline.results.limits import SYNTHETIC
    from gbm_pipeline.results.return_attribution import return_attribution
    from gbm_pipeline.results.risk import book_risk, holdings_risk

    if (first or last) and (holdings or month or capital is not None):
        raise GbmError("--from and --to explain the backtest's return; leave out --holdings, --capital and --month")
    results = flags.results()
    if results.synthetic:
        say(SYNTHETIC, "yellow", stderr=True)
    if first or last:
        show_blocks(of_return(return_attribution(results, None, first, last)))
    elif holdings:
        show_blocks(of_book(holdings_risk(results, holdings, None, month, capital), holdings.name))
    else:
        show_blocks(of_book(book_risk(results, None, month, None, capital)))


COMMANDS = [risk]
