"""What happened after each book was published: on paper, and in the account."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import pandas as pd

from gbm_pipeline.account import ledger as account_ledger
from gbm_pipeline.account.columns import GAPS_TO_PAPER, TRACK_COLUMNS
from gbm_pipeline.account.gaps import account_gaps, trading_costs
from gbm_pipeline.account.ledger import PRICE_COLUMNS, RETURN_COLUMNS, Account, in_month, recovered_at_write_off
from gbm_pipeline.account.paper import ForwardBook, paper_month
from gbm_pipeline.assets.books import stored_books
from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.sessions import Calendar
from gbm_pipeline.config.portfolio import Costs
from gbm_pipeline.engine.asset import counts, days, floats, monthly_asset, texts
from gbm_pipeline.engine.market import MarketSoFar
from gbm_pipeline.engine.needs import FromSource, History, Node, Setup, SinceInception, Wanted, Window, known_of_source
from gbm_pipeline.engine.past import OnRecord, Past, rows_digests
from gbm_pipeline.engine.stored_months import Months, Partition
from gbm_pipeline.errors import DamagedError, some
from gbm_pipeline.portfolio.ledger import Positions, ledger, unit_impact
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline.sources.identities import Identities
from gbm_pipeline.sources.journal import entries_frame, under_source_names
from gbm_pipeline.store import parquet
from gbm_pipeline.store.manifests import Metadata

TRACK_RECORD = (
    texts(published_at="When the month's book was put on record, in UTC. Missing unless that was in time to trade.")
    | days(traded_on="The first close after that.")
    | floats(**TRACK_COLUMNS)
    | counts(orders="The names traded, counted once a day.")
)
MOST_UNPRICED = 0.5
"""A book with a larger share of its weight in unknown names was made from another market's source."""
Rows = dict[Month, dict[str, Any]]


class OfHeadline(SinceInception):
    def windows(self, setup: Setup) -> list[Window]:
        return [window._replace(node=Node(self.table, setup.settings.headline)) for window in super().windows(setup)]


@monthly_asset(group="account", columns=TRACK_RECORD, from_start=True, judges=True)
def track_record(
    wanted: Wanted,
    past: OnRecord,
    report: Annotated[Months, OfHeadline("portfolio_report")],
    books: Annotated[Months, OfHeadline("holdings", lag=1)],
    prices: Annotated[Months, History("raw_prices")],
    returns: Annotated[Months, History("monthly_returns")],
    aliases: Annotated[pd.DataFrame | None, FromSource("aliases")],
    identities: Annotated[Identities, FromSource("identities")],
    has_traded_closes: Annotated[bool, known_of_source(lambda source: source.profile.knows_traded_closes)],
    market: MarketSoFar,
    costs: Costs,
    calendar: Calendar,
) -> Iterator[Partition]:
    """One row per month with a published book or an account: their returns beside the backtest's, and each gap."""
    forward = _forward_books(past, market, aliases, identities, calendar)
    entries = entries_frame(past.rows if has_traded_closes else [], aliases, identities)
    rows: Rows = {}
    if forward or len(entries):
        backtest = report.read(["month", "gross_return", "net_return"]).set_index("month")
        backtest = backtest.reindex(pd.to_datetime(market.months)).set_axis(market.months)
        rows = _on_paper(forward, backtest, books, prices, market, costs)
        for month, held in _in_the_account(entries, rows, backtest, prices, returns, market, costs):
            rows[month] = rows.get(month, {}) | held
        for month, row in rows.items():
            if month in forward and len(unpriced := forward[month].unpriced):
                lost = f"The source no longer has {some(list(unpriced))}, so the paper book earns nothing on them."
                row["doubts"] = f"{row.get('doubts', '')} {lost}".strip()
            row["backtest_return"] = backtest["net_return"].get(month)
            row["published_at"] = past.books[month].published_at if month in forward else None
    digests = rows_digests(past.rows, wanted)
    for month in wanted:
        row = rows.get(month, {})
        found: Metadata = {name: float(row[name]) for name in ("nav", "paper_return") if name in row}
        found |= {"doubts": row["doubts"]} if row.get("doubts") else {}
        found |= {"entries": digest} if (digest := next(digests)) else {}
        found |= {"damage": past.damage} if past.damage else {}
        yield Partition(month, {name: [row.get(name)] for name in TRACK_RECORD} if row else None, found)


def _forward_books(
    past: Past, market: Market, aliases: pd.DataFrame | None, identities: Identities, calendar: Calendar
) -> dict[Month, ForwardBook]:
    """The books that were on record before one of the closes of the month that they were for.

    Leaving one out could flatter the record, so `past.damage` says why that was.
    """
    found = {}
    if earlier := sorted(month for month in past.books if month <= market.months[0]):
        past.damage.append(
            f"the books for {months.describe(earlier)} are on record, but these results begin later; move start or "
            f"portfolio.inception back to {months.shift(earlier[0], -1)}"
        )
    for month in sorted(past.books.keys() & market.months[1:]):
        entry, row = past.books[month], market.months.index(month)
        # A wrong clock must not let a book trade at a close that its source already held.
        seen = max((day for day, _ in entry.source.quotes.values()), default="")
        closes = calendar.closes(month)
        open_to_it = closes.index[(closes > pd.Timestamp(entry.published_at)) & (closes.index >= (seen or month))]
        files = [entry.files(table, entry.settings.headline) for table in ("floored_holdings", "holdings")]
        if not (len(open_to_it) and any(files)):
            continue
        try:
            held = parquet.read(files[0] or files[1]).assign(date=pd.Timestamp(seen or entry.published_at[:10]))
        except DamagedError as error:
            past.damage.append(str(error))
            continue
        # Names depend on where the prices begin, so they are found anew from that day's tickers.
        held["ticker"] = held["ticker"].map(entry.source.ticker_of)
        weights = under_source_names(held, aliases, identities).groupby("ticker")["weight"].sum()
        unpriced = weights.index[~weights.index.isin(market.tickers[~np.isnan(market.fields["stopped"][row - 1])])]
        if weights[unpriced].abs().sum() > MOST_UNPRICED * weights.abs().sum():
            past.damage.append(f"the book for {month} is of names that this source lacks: {some(list(unpriced))}")
        else:
            found[month] = ForwardBook(weights, open_to_it[0], unpriced)
    return found


def _on_paper(
    forward: dict[Month, ForwardBook],
    backtest: pd.DataFrame,
    books: Months,
    prices: Months,
    market: Market,
    costs: Costs,
) -> Rows:
    if not forward:
        return {}
    weights = stored_books(books, market).weights
    for month, book in forward.items():
        weights[market.months.index(month) - 1] = book.weights.reindex(market.tickers).fillna(0)
    on_time, positions, rows = ledger(weights, market, costs)["net_return"], Positions(market), {}
    for month in months.span(min(forward), market.months[-1]):
        row, new = market.months.index(month), forward.get(month)
        earned = paper_month(positions, new, market, row, prices.only(month).read(PRICE_COLUMNS), costs)
        rows[month] = {f"paper_{name}": earned[name] for name in ("gross_return", "net_exposure", "gross_exposure")} | {
            "traded_on": new and new.traded_on.date(),
            "paper_return": earned["net_return"],
            "gap_revisions": on_time[row] - backtest["net_return"][month],
            "gap_delay": earned["net_return"] - on_time[row],
        }
    return rows


def _in_the_account(
    entries: pd.DataFrame,
    paper: Rows,
    backtest: pd.DataFrame,
    prices: Months,
    returns: Months,
    market: Market,
    costs: Costs,
) -> Iterator[tuple[Month, dict[str, Any]]]:
    """Where there is no paper book, the account is set against the backtest's."""

    def prices_in(month: Month) -> pd.DataFrame:
        return prices.only(month).read(PRICE_COLUMNS)

    account, entries = Account(), account_ledger.with_opening_prices(entries, prices_in, market.months[-1])
    for month in months.span(months.of(entries["date"].min()), market.months[-1]) if len(entries) else []:
        daily, own, book = prices_in(month), in_month(entries, month), paper.get(month)
        recovered = recovered_at_write_off(returns.only(month).read(RETURN_COLUMNS))
        found = account_ledger.through_month(account, month, own, daily, recovered)
        opening_worth, account = account.net_worth, found.closing
        if month not in market.months:
            continue
        gross, net = (book["paper_gross_return"], book["paper_return"]) if book else backtest.loc[month]
        book_day = pd.Timestamp((book or {}).get("traded_on") or month)
        scale = unit_impact(market, max(market.months.index(month) - 1, 0), costs)
        yield (
            month,
            {
                "nav": round(account.net_worth, 2),
                "net_deposits": round(found.days["flow"].sum(), 2),
                **({} if book else dict.fromkeys(GAPS_TO_PAPER, 0.0)),
                **account_gaps(found, opening_worth, own[own["kind"] == "income"], daily, book_day, gross, net),
                **trading_costs(found.fills, pd.Series(scale, market.tickers)),
                "doubts": " ".join(account_ledger.doubts(found)),
            },
        )
