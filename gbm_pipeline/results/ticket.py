"""The trades from what an account holds to its book, with all that should be read before they are placed."""

from dataclasses import dataclass

import pandas as pd

from gbm_pipeline.account.orders import Terms, as_orders
from gbm_pipeline.common.months import Month
from gbm_pipeline.errors import some
from gbm_pipeline.portfolio.ledger import unit_impact
from gbm_pipeline.results import cautions, orders
from gbm_pipeline.results.limits import WHY_EMPTY
from gbm_pipeline.results.picks import named_picks, target_book, under_newest_tickers, under_other_names
from gbm_pipeline.results.rebalance import Desk
from gbm_pipeline.results.results import Results
from gbm_pipeline.results.risk import book_risk
from gbm_pipeline.results.starting_point import StartingPoint


@dataclass(frozen=True)
class Ticket:
    trades: pd.DataFrame
    """As `orders.trades` gives them, under today's tickers."""
    opening: list[str]
    """Where the weights come from, and their risk."""
    warnings: list[str]
    passed_over: dict[str, str]
    """Why each of the best-ranked names that is not long is not."""


def ticket(results: Results, month: Month, start: StartingPoint, lot: int = 1) -> Ticket:
    """An optimised book is made anew for an account's shares, or for a capital that the target does not suit.

    It starts from before the month's fills: from the positions after them, it would trade further each time.
    """
    model, prices, capital = results.model(), orders.share_prices(results, month), start.capital
    held = pd.Series(dtype=float) if start.shares is None else start.shares
    before = held if start.before_fills is None else start.before_fills
    weights, opening, broken, passed_over = None, [], None, {}
    if results.has_risk_model and results.settings.portfolio.method == "optimised":
        desk, target = Desk(results, model, month, capital), target_book(results, model, month)["weight"]
        if start.shares is not None or (capital != results.settings.costs.capital and not desk.suits(target)):
            quotes = pd.Series({name: close for name, (_, close) in results.snapshot.source.quotes.items()})
            pinned = desk.untradable(held[orders.as_weights(held, prices, capital).isna()], quotes)
            weights, broken = desk.rebalance(orders.as_weights(before, prices, capital), pinned)
            opening.append(f"Optimised from {'your positions' if len(before) else 'cash'}, for this capital.")
            if len(pinned):
                opening.append(f"Kept as held, for want of a checked price: {some(list(pinned.index), None)}.")
        passed_over = desk.passed_over(target if weights is None else weights)
    if results.has_risk_model:
        opening.append(book_risk(results, model, month, weights, capital).sentence())
    book = named_picks(results, model, month, weights)
    trades = orders.trades(book, held, prices, capital, lot)
    if len(filled := held.sub(before, fill_value=0).loc[lambda change: change != 0]):
        trades = orders.what_is_left(trades, filled.index)
        opening.append("This month's fills are counted, so these are the trades that are left.")

    warnings = cautions.about_book(results, model, month) + cautions.conflicts(results, model, month, broken)
    if strangers := [ticker for ticker in held.index if ticker not in results.snapshot.source.quotes]:
        warnings.append(f"Not in the source, and shown as exits; check them: {some(strangers, None)}.")
    if book.empty:
        warnings.append(f"The book for {month} holds nothing: {WHY_EMPTY}.")
    doubts = prices["doubt"].reindex(trades["ticker"]).dropna()
    for ticker, why in doubts.items():
        is_target = ticker in set(book["ticker"])
        warnings.append(
            f"No order is sized for {ticker}: {why}." if is_target else f"Check the exit of {ticker}: {why}."
        )
    if trades["target_shares"].isna().sum() > doubts.index.isin(book["ticker"]).sum():
        warnings.append("Shares are left blank where the as-traded price is unknown.")
    ticker_of = results.snapshot.source.ticker_of
    opening += under_other_names(trades["ticker"], results)
    passed_over = {ticker_of(name): why for name, why in passed_over.items()}
    return Ticket(under_newest_tickers(trades, results), opening, warnings, passed_over)


def broker_orders(results: Results, month: Month, trades: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    """The trades as orders, with their share of the month's daily volume and their cost under [costs]."""
    market, costs = results.market_of(month, month), results.settings.costs
    scale = unit_impact(market, 0, costs)
    liquidity = pd.DataFrame(
        {"dollar_volume": market.fields["dollar_volume"][0], "impact_scale": scale}, market.tickers
    )
    return as_orders(trades, liquidity.rename(results.snapshot.source.ticker_of), costs, terms)
