"""What a month's trades start from: a holdings file, the recorded account, or cash."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gbm_pipeline.account.ledger import Account
from gbm_pipeline.common import months
from gbm_pipeline.common.money import money
from gbm_pipeline.common.months import Month
from gbm_pipeline.engine.recording import counted_rows
from gbm_pipeline.errors import GbmError, some
from gbm_pipeline.results import orders
from gbm_pipeline.results.account import account_on
from gbm_pipeline.results.results import Results

MOST_IN_DOUBT = 0.1
"""The share of an account's worth that may rest on closes that failed their check."""


class StartingPoint(NamedTuple):
    shares: pd.Series | None
    """None where nothing is known to be held."""
    capital: float
    basis: str
    """Where the capital comes from; empty if it was given."""
    notes: list[str]
    before_fills: pd.Series | None = None
    """The shares before any fill since the book's close."""


def starting_point(
    results: Results, month: Month, file: Path | None, capital: float | None, use_account: bool
) -> StartingPoint:
    settings, shares, before, worth, notes = results.settings, None, None, None, []
    if file:
        held = orders.holdings_in(file, results)
        shares, notes = held.shares, list(held.notes)
        worth = capital or orders.net_worth(held, orders.share_prices(results, month), settings.data.money)
        if not worth:
            notes.append(f"{file.name} has no cash row, so its worth is unknown; add one, or give --capital.")
    elif use_account:
        # An older book is sized at its own closes, so it starts from the account of its own time.
        is_newest = orders.is_newest(results, month)
        day = None if is_newest else (pd.Timestamp(months.shift(month, 2)) - pd.Timedelta(days=1)).date()
        if standing := account_on(results, day):
            shares, worth, notes = standing.account.shares, standing.account.net_worth, list(standing.notes)
            if len(shares) and "splits" not in results.snapshot.source.provides:
                raise GbmError(
                    "the source lists no splits, so the account's share counts may be out of date; add splits.csv or "
                    "CRSP's CFACPR, or give a statement with --holdings"
                )
            has_traded = any(filled > month for filled in standing.filled_in)
            earlier = account_on(results, day, fills_to=month) if has_traded else standing
            before = earlier.account.shares if earlier else shares[:0]
            if worth <= 0 and not capital:
                raise GbmError(
                    f"the account is worth {money(worth, settings.data.money)}; record its deposit with "
                    "`gbm record --cash`, or give --capital"
                )
            if not capital:
                _refuse_doubtful_worth(standing.account, results)
    elif counted_rows(results.snapshot.root, settings):
        notes.append("These trades start from cash and not from your account, which goes only with the current book.")
    basis = "" if capital else "the account's net worth" if worth else "costs.capital"
    return StartingPoint(shares, capital or worth or settings.costs.capital, basis, notes, before)


def _refuse_doubtful_worth(account: Account, results: Results) -> None:
    """One wrong price must not size every order."""
    source = results.snapshot.source
    values = (account.shares * account.prices).dropna().filter(source.doubts)
    if values.abs().sum() > MOST_IN_DOUBT * account.net_worth:
        names = some(list(map(source.ticker_of, values.index)))
        raise GbmError(f"the account cannot be valued without a checked price for {names}; give --capital")
