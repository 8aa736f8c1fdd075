"""The newest book's risk, how such forecasts have held, and where the return came from."""

from contextlib import suppress
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from gbm_pipeline.common.money import money
from gbm_pipeline.errors import NotFoundError
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Card, Cards, Chart, Notice, Table, number, table_of
from gbm_pipeline.results import Results
from gbm_pipeline.results.calibration import calibration
from gbm_pipeline.results.return_attribution import ReturnAttribution, return_attribution
from gbm_pipeline.results.risk import VOLUME_SHARE, BookRisk, book_risk
from gbm_pipeline.risk.groups import NO_SECTOR

NAMES_SHOWN, MONTHS_SHOWN, FACTORS_SHOWN = 10, 5, 12
SHARE, POINTS = "z.1%", "+z.2%"
ADDED = "Added to the return"


def risk(results: Results, model: str) -> list[Block]:
    book = book_risk(results, model)
    blocks = of_book(book)
    with suppress(NotFoundError):  # A first book has risk, but no record yet.
        earned = return_attribution(results, model)
        blocks += [_calibration(calibration(results, model), book.measure), *of_return(earned), _build_up(earned)]
    return _without_gaps(blocks)


def _without_gaps(blocks: list[Block]) -> list[Block]:
    """Blocks stand two abreast, and which there are depends on the data. One left alone takes the whole row."""
    laid_out: list[Block] = []
    for is_wide, run in groupby(blocks, lambda block: block.wide):
        *others, last = run
        laid_out += [*others, last if is_wide or len(others) % 2 else replace(last, wide=True)]
    return laid_out


def of_book(book: BookRisk, whose: str = "") -> list[Block]:
    capital = money(book.capital, book.currency, short=True)
    label = f"{whose or f'The book of {book.model}'} at the close of {book.month}, on {capital}"
    tone = "caution" if book.left_out or book.notes else "plain"
    notice = Notice("", [book.sentence(), *book.notes], tone, label, wide=True, name="book")
    if book.weights.empty:
        return [notice]
    has_sectors = (book.sectors["sector"] != NO_SECTOR).any()
    return [
        notice,
        _figures(book),
        *([_sectors(book)] if has_sectors else []),
        _contributors(book),
        *([_styles(book)] if len(book.styles) else []),
        _variance(book),
        *([_slowest(book)] if book.names["days_to_liquidate"].gt(0).any() else []),
        *([_worst_months(book)] if len(book.past_months) else []),
    ]


def of_return(earned: ReturnAttribution) -> list[Block]:
    linking = "Each month counts in proportion to what the book was worth as it began, so the parts add up."
    cards = [Card("Net return", format(earned.net_return, POINTS), "compounded")]
    for part, amount in earned.by_cost.items():
        is_leg = part in ("long", "short")
        detail = "before costs" if is_leg else "of the starting capital"
        cards.append(Card(f"{part} {'leg' if is_leg else 'cost'}".capitalize(), format(amount, POINTS), detail))
    label = f"Where the return of {earned.model} came from"
    has_sectors = (earned.by_sector["sector"] != NO_SECTOR).any()
    return [
        Notice("", [earned.sentence(), linking], label=label, wide=True, name="earned"),
        Cards(cards),
        _by_factor(earned),
        *([_by_sector(earned)] if has_sectors else []),
        _by_name(earned),
    ]


def _bars(name: str, table: Table, amounts: pd.Series, x: dict[str, object]) -> Chart:
    figure = plots.ranking(amounts.to_frame(), x)
    figure["data"][0]["marker"] = {"color": [plots.RUST if amount < 0 else plots.BLUE for amount in amounts]}
    return Chart(name, table.title, table.reading, figure, table=table)


def _figures(book: BookRisk) -> Cards:
    weights, has_volume = book.weights, book.names["days_to_liquidate"].gt(0).any()
    scaled = f"the risk model's, times {book.risk_scale:.2f} for past errors"
    sold = number(book.liquidated_within(1) if has_volume else None, ".0%")
    return Cards(
        [
            Card(f"Predicted {book.measure}", f"{book.predicted_vol:.1%}", f"a year; {scaled}"),
            Card("Beta", number(book.beta, "z.2f"), f"on the {'benchmark' if book.is_long_only else 'universe'}"),
            Card("Gross", f"{book.gross:.0%}", f"{(weights > 0).sum():,} long and {(weights < 0).sum():,} short"),
            Card("Net", f"{book.net:z.0%}", "longs less shorts"),
            Card("Sold in a day", sold, f"of the gross, at {VOLUME_SHARE:.0%} of each name's volume"),
        ],
        name="risk_figures",
    )


def _sectors(book: BookRisk) -> Chart:
    sectors, bet = book.sectors.sort_values("active", ascending=False), "Active" if book.is_long_only else "Net"
    legs = {"net": ("Held", SHARE)} if book.is_long_only else {"long": ("Long", SHARE), "short": ("Short", SHARE)}
    table = table_of(
        "Exposure by sector",
        "The book's weight less the benchmark's." if book.is_long_only else "Longs less shorts, as shares of capital.",
        sectors,
        sector="Sector",
        **legs,
        active=(bet, "+z.1%"),
        contribution=("Adds to risk", POINTS),
    )
    return _bars("risk_sectors", table, sectors.set_index("sector")["active"], plots.axis(f"{bet} weight", ".1~%"))


def _styles(book: BookRisk) -> Chart:
    table = table_of(
        "Exposure by style",
        "At +1 it is as if all the capital were in names one standard deviation above the "
        + ("benchmark's." if book.is_long_only else "usual."),
        book.styles,
        style="Style",
        exposure=("Exposure", "+z.2f"),
        variance_share=("Share of variance", SHARE),
        meaning="Meaning",
    )
    return _bars("risk_styles", table, book.styles.set_index("style")["exposure"], plots.axis("Exposure", ".2~f"))


def _variance(book: BookRisk) -> Chart:
    reading = "Specific risk is what no factor explains. A group that offsets the others is negative."
    shares = book.variance_shares
    rows = shares.rename_axis("group").reset_index(name="share")
    table = table_of("Share of variance", reading, rows, group="Source", share=("Share", SHARE))
    return _bars("risk_variance", table, shares, plots.axis("Share of variance", ".0%"))


def _with_total(shown: pd.DataFrame, whole: pd.DataFrame, label: str, amounts: list[str]) -> pd.DataFrame:
    """`shown`, then the rest of `whole` in one row, and then its total."""
    rest = whole.drop(shown.index)
    sums = {f"{len(rest):,} more": rest, "Total": whole} if len(rest) else {"Total": whole}
    return pd.concat([shown, pd.DataFrame([{label: name, **part[amounts].sum()} for name, part in sums.items()])])


def _contributors(book: BookRisk) -> Table:
    names = book.names.assign(share=book.names["contribution"] / (book.predicted_vol or np.nan))
    table = table_of(
        "Largest contributors to risk",
        f"Each name's part of the predicted {book.measure}, allowing for how it moves with the rest.",
        _with_total(names.head(NAMES_SHOWN), names, "ticker", ["weight", "active_weight", "contribution", "share"]),
        ticker="Ticker",
        weight=("Weight", POINTS),
        **({"active_weight": ("Active", POINTS)} if book.is_long_only else {}),
        contribution=("Adds to risk", POINTS),
        share=("Share", SHARE),
    )
    return replace(table, name="risk_contributors")


def _slowest(book: BookRisk) -> Table:
    names = book.names[book.names["weight"] != 0].nlargest(MONTHS_SHOWN, "days_to_liquidate")
    rows = [
        [ticker, number(weight, POINTS), money(abs(weight) * book.capital, book.currency, short=True), _days(days)]
        for ticker, weight, days in names[["ticker", "weight", "days_to_liquidate"]].itertuples(index=False)
    ]
    reading = f"The slowest positions, at {VOLUME_SHARE:.0%} of the mean daily volume of the last 63 days."
    return Table("Days to liquidate", reading, ["Ticker", "Weight", "Worth", "Days"], rows)


def _days(days: float) -> str:
    return "no volume" if np.isinf(days) else "under 0.01" if days < 0.01 else number(days, ",.2f")


def _worst_months(book: BookRisk) -> Table:
    past = book.past_months
    worst = past.head(MONTHS_SHOWN).index.union(past.nsmallest(MONTHS_SHOWN // 2, "universe_return").index)
    return table_of(
        "These weights in the worst months",
        f"The book's worst, and the universe's, of the {len(past):,} months since {past['month'].min()}, before costs. "
        "A name that had no return takes its beta times the universe's. The last year's returns shaped the scores, "
        "so those months can look better or worse than is likely to recur.",
        past.loc[worst],
        month="Month",
        book_return=("Book", "+z.1%"),
        **({"active_return": ("Active", "+z.1%")} if book.is_long_only else {}),
        universe_return=("Universe", "+z.1%"),
        estimated=("Gross without a return", ".0%"),
    )


def _calibration(record: pd.DataFrame, measure: str) -> Chart:
    traces = [
        plots.line("predicted", record["predicted_vol"], plots.BLUE),
        plots.line("realised over the last 12 months", record["realised_vol"], plots.ORANGE, 1.5),
    ]
    reading = "Each forecast was made before its month."
    if (count := record["surprise"].count()) > 1:
        reading += f" Over {count} months, realised was {record['surprise'].std():.2f} times predicted; 1 is right."
    figure = plots.over_time(traces, plots.axis("A year", ".1~%", rangemode="tozero"))
    return Chart("risk_calibration", f"Predicted and realised {measure}", reading, figure, wide=True)


def _by_factor(earned: ReturnAttribution) -> Chart:
    factors = earned.by_factor
    shown = factors.loc[factors["contribution"].abs().nlargest(FACTORS_SHOWN).index.sort_values()]
    rows = _with_total(shown, factors, "factor", ["contribution"])
    table = table_of(
        "Return by factor",
        "The book's exposure times what the factor paid, month by month. Specific is what no factor explains.",
        rows,
        factor="Factor",
        exposure=("Mean exposure", "+z.2f"),
        factor_return=("Factor paid", "+z.1%"),
        contribution=("Contribution", POINTS),
    )
    return _bars("return_by_factor", table, rows.set_index("factor")["contribution"][:-1], plots.axis(ADDED, ".1~%"))


def _earnings(title: str, reading: str, rows: pd.DataFrame, **labels: str) -> Table:
    amounts = {"long": "Long", "short": "Short", "costs": "Costs", "contribution": "Net"}
    columns = {name: (heading, POINTS) for name, heading in amounts.items()}
    return table_of(title, reading, rows, **labels, weight=("Mean weight", POINTS), **columns)


def _by_sector(earned: ReturnAttribution) -> Table:
    sectors = earned.by_sector
    rows = _with_total(sectors, sectors, "sector", list(sectors.select_dtypes(float)))
    return _earnings("Return by sector", "All that the names in each sector made and paid.", rows, sector="Sector")


def _by_name(earned: ReturnAttribution) -> Table:
    names = earned.by_name
    ends = names.head(NAMES_SHOWN // 2).index.union(names.tail(NAMES_SHOWN // 2).index)
    rows = _with_total(names.loc[ends], names, "ticker", list(names.select_dtypes(float)))
    return replace(_earnings("Return by name", "The worst and the best.", rows, ticker="Ticker"), name="return_by_name")


def _build_up(earned: ReturnAttribution) -> Chart:
    so_far = earned.by_month.cumsum()
    traces = [plots.line(group, so_far[group], width=1.5) for group in so_far if so_far[group].any()]
    traces.append(plots.line("net", so_far.sum(axis=1), plots.INK, 2.5))
    reading = "What each source had added by each month's end; the lines add up to the net return."
    return Chart("return_build_up", "Return through time", reading, plots.over_time(traces, plots.axis(ADDED, ".1~%")))
