"""Books of different risk on one scale, as Poh et al. (2020) report theirs."""

from collections.abc import Mapping

from gbm_pipeline.portfolio.summary import COMMON_VOLATILITY, Rescaled
from gbm_pipeline.report.blocks import Table, number, with_interval


def rescaled_table(heading: str, books: Mapping[str, Rescaled]) -> Table:
    rows = [
        [
            name,
            number(multiple, ".1f"),
            with_interval(book.mean_return, "+.1%"),
            *(number(ratio, ".2f") for ratio in (book.sharpe.value, book.sortino, book.calmar)),
            *(number(share, ".0%") for share in (book.max_drawdown, book.positive_months)),
        ]
        for name, (multiple, book) in books.items()
    ]
    return Table(
        f"Rescaled after the fact to {COMMON_VOLATILITY:.0%} volatility",
        "Net returns over cash, times a multiple that is known only in hindsight. It is for comparing books, and "
        "could not have been earned: a larger book pays more impact.",
        [heading, "Multiple", "Net a year (95% interval)", "Sharpe", "Sortino", "Calmar", "Drawdown", "Months up"],
        rows,
        wide=True,
    )
