"""Commands for this month's book: picks, explain."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gbm_pipeline.cli.options import Csv, Flags, with_flags
from gbm_pipeline.errors import DamagedError, GbmError, NotFoundError

if TYPE_CHECKING:
    import pandas as pd

    from gbm_pipeline.results import Results

MOST_CAPITAL = 1e13
MonthOption = Annotated[str | None, typer.Option(metavar="YYYY-MM", help="The newest scored month by default.")]
Published = Annotated[bool, typer.Option("--published", help="As first published, whatever has changed since.")]


def _open(flags: Flags, month: str | None, published: bool) -> tuple[Results, str]:
    from gbm_pipeline.cli.output import say
    from gbm_pipeline.common import months
    from gbm_pipeline.results import Results
    from gbm_pipeline.results.limits import SYNTHETIC
    from gbm_pipeline.results.picks import scored_month
    from gbm_pipeline.store.record import first_published, recorded_months

    if published:
        active = flags.active()
        recorded = recorded_months(active)
        chosen = month[:7] if month else max(recorded, default="")
        if chosen not in recorded or not (first := first_published(active, chosen)):
            raise NotFoundError(
                f"no book is on record for that month; on record: {months.describe(recorded) or 'none'}"
            )
        for model in flags.model_names():
            Results(first).model(model)
        results = Results(first.only(flags.model_names()) if flags.models else first)
        say(f"As published at {first.published_at}.", stderr=True)
    else:
        results = flags.results()
        chosen, model = scored_month(results, month), results.model()
        try:
            first = first_published(results.snapshot, chosen)
        except DamagedError as error:
            first = None
            say(f"{error}.", "yellow", True)
        then = first and first.files("holdings", model, chosen, chosen)
        if first and then and then != results.snapshot.files("holdings", model, chosen, chosen):
            say(f"This differs from the book published at {first.published_at}; see --published.", "yellow", True)
    if results.synthetic:
        say(SYNTHETIC, "yellow", stderr=True)
    return results, chosen


@with_flags
def picks(
    flags: Flags,
    holdings: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="What you hold: ticker, shares. The recorded account by default."),
    ] = None,
    capital: Annotated[
        float | None, typer.Option(metavar="N", help="Money to invest; by default the net worth, or costs.capital.")
    ] = None,
    month: MonthOption = None,
    published: Published = False,
    csv: Csv = False,
    layout: Annotated[
        Literal["plain", "ibkr"] | None,
        typer.Option("--format", help="Print orders as CSV: for any broker, or as an Interactive Brokers basket."),
    ] = None,
    lot: Annotated[
        int,
        typer.Option(
            min=1, max=1_000_000, metavar="SHARES", help="Trade in multiples of this, except to close a position."
        ),
    ] = 1,
    limit_bps: Annotated[
        float, typer.Option(min=0, max=5000, metavar="N", help="How far past the last close an order's limit lies.")
    ] = 100,
    at_close: Annotated[bool, typer.Option("--at-close", help="Make the basket's orders limit-on-close.")] = False,
) -> None:
    """Show the newest month's target weights, the trades that reach them, and each name's reasons.

    The reasons are the three features that push a name's score furthest towards
    its side.

    Plain orders have the columns ticker, side (buy, sell, short or cover),
    shares, limit_price, price, price_date, value, volume_share and
    expected_cost. A trade through zero is two orders. Interactive Brokers takes
    only BUY and SELL from most accounts, so a basket has the side in OrderRef.
    """
    from gbm_pipeline.account.orders import Terms, ibkr_basket
    from gbm_pipeline.cli.output import say
    from gbm_pipeline.common.money import money
    from gbm_pipeline.results import cautions
    from gbm_pipeline.results.starting_point import starting_point
    from gbm_pipeline.results.ticket import broker_orders, ticket

    if capital is not None and not 0 < capital <= MOST_CAPITAL:
        raise GbmError(f"--capital must be a positive amount, up to {MOST_CAPITAL:g}, not {capital:g}")
    if math.isnan(limit_bps):
        raise GbmError("--limit-bps must be a number")
    results, chosen = _open(flags, month, published)
    newest = not month or chosen == results.scored_months[-1]
    # A published entry holds one month, too little to value the account.
    start = starting_point(results, chosen, holdings, capital, use_account=newest and not published)
    made = ticket(results, chosen, start, lot)
    table, currency, aside = made.trades, results.settings.data.money, bool(csv or layout)

    warnings = [*made.warnings, *start.notes]
    if not month and not published and (behind := cautions.outdated(results)):
        warnings.append(behind)
    for line in made.opening:
        say(line, stderr=aside)
    for warning in warnings:
        say(warning, "yellow", stderr=True)
    say(cautions.timing(chosen), "yellow" if cautions.months_old(chosen) else None, stderr=aside)
    title = f"{results.model()}'s book for {chosen}, on {money(start.capital, currency)}"
    title += f" ({start.basis})" * bool(start.basis)
    if aside:
        say(title, stderr=True)
    if layout:
        rows = broker_orders(results, chosen, table, terms := Terms(limit_bps, currency, at_close))
        _sum_up(rows, currency)
        if terms.quotes_per_unit > 1:
            say(f"Prices are in hundredths of {currency}, as the exchange quotes them.", stderr=True)
        _print_csv(ibkr_basket(rows, terms, f"gbm{chosen.replace('-', '')}") if layout == "ibkr" else rows)
    elif csv:
        _print_csv(table.assign(month=f"{chosen}-01"))
    else:
        _show_trades(table, title, currency)
    for why in dict.fromkeys(made.passed_over.values()):
        tickers = ", ".join(ticker for ticker, reason in made.passed_over.items() if reason == why)
        say(f"Ranked near the top but not long: {tickers} ({why}).", stderr=aside)


def _print_csv(table: pd.DataFrame) -> None:
    from gbm_pipeline.cli.output import write_csv

    rows = table.itertuples(index=False)
    write_csv(list(table), ([int(c) if isinstance(c, float) and c.is_integer() else c for c in row] for row in rows))


def _sum_up(orders: pd.DataFrame, currency: str) -> None:
    from gbm_pipeline.cli.output import say
    from gbm_pipeline.common.money import money

    value, cost = (money(orders[name].sum(), currency) for name in ("value", "expected_cost"))
    line = f"{len(orders):,} orders, worth {value}, at an expected cost of {cost}."
    if orders["volume_share"].notna().any():
        largest = orders.loc[orders["volume_share"].idxmax()]
        line += f" The heaviest, in {largest['ticker']}, is {largest['volume_share']:.2%} of a day's volume."
    say(line, stderr=True)


def _show_trades(table: pd.DataFrame, title: str, currency: str) -> None:
    from gbm_pipeline.cli.output import number, say, show_table
    from gbm_pipeline.common.money import money

    rows = [
        [
            row.ticker,
            number(row.weight, "+.2%"),
            number(row.price, ",.2f"),
            number(row.current_shares, ",.10g"),
            number(row.trade_shares, "+,.10g"),
            "exit" if row.side == "exit" else row.reasons,
        ]
        for row in table.itertuples()
    ]
    show_table(["Ticker", "Weight", "Price", "Held", "Trade", "Reasons (SHAP)"], rows, title, left=(0, 5))
    priced = table.dropna(subset="price")
    if days := sorted(set(priced["price_date"])):
        traded = (priced["trade_shares"] * priced["price"]).abs().sum()
        which = "Trades" if len(priced) == len(table) else "The trades with a price"
        say(f"{which} come to {money(traded, currency)}, at the closes of {' to '.join(sorted({days[0], days[-1]}))}.")


@with_flags
def explain(
    flags: Flags,
    ticker: Annotated[str, typer.Argument(metavar="TICKER", help="The stock to explain.")],
    month: MonthOption = None,
    published: Published = False,
) -> None:
    """Trace one score to its contributions, the raw factors and the filings behind them."""
    from gbm_pipeline.cli.output import number, say, show_table
    from gbm_pipeline.results import picks as book

    results, chosen = _open(flags, month, published)
    found = book.explain(results, ticker, month=chosen)
    say(" | ".join(filter(None, [found.ticker, found.name, found.sector])), "bold")
    position = (f"{found.weight:+.2%} of capital" if found.weight else "not held") + " in the backtest's book"
    standing = f"rank {found.rank} of {found.scored_names}"
    say(f"{found.month}, {found.model}: score {found.score:+.4f}, {standing}; {position}.\n")
    if not found.contributions["contribution"].any():
        say("No feature contributes to this score, so all of it is base value.\n")
    rows = [
        [row.feature, f"{row.contribution:+.4f}", _size(row.value), number(row.percentile, ".0%"), row.description]
        for row in found.contributions.itertuples()
    ]
    rows += [["base value", f"{found.base_value:+.4f}", "", "", ""], ["score", f"{found.score:+.4f}", "", "", ""]]
    show_table(["Factor", "Contribution", "Value", "Percentile", "Meaning"], rows, left=(0, 4))
    if len(found.filings):
        filings = [[row.field, _size(row.value), row.filings] for row in found.filings.itertuples()]
        show_table(["Input", "Value", "From the filings"], filings, left=(0, 2))


def _size(value: float) -> str:
    from gbm_pipeline.cli.output import number

    return f"{value / 1e6:,.1f}M" if abs(value) >= 1e6 else number(value, ".4g")


COMMANDS = [picks, explain]
