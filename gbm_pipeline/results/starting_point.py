"""What a month's trades start from: a holdings file, the recorded account, or cash."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.money import money
from gbm_pipeline.common.months import Month
from gbm_pipeline.errors import GbmError
from gbm_pipeline.results import orders
from gbm_pipeline.results.account import account_on
from gbm_pipeline.results.results import Results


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
            earlier = account_on(results, day, fills_to=month)
            before = earlier.account.shares if earlier else shares[:0]
            if worth <= 0 and not capital:
                raise GbmError(
                    f"the account is worth {money(worth, settings.data.money)}; record its deposit with "
                    "`gbm record --cash`, or give --capital"
                )
    basis = "" if capital else "the account's net worth" if worth else "costs.capital"
    return StartingPoint(shares, capital or worth or settings.costs.capital, basis, notes, before)
