"""The recorded account as it stands on a day, and how a broker's statement differs from it."""

import math
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from gbm_pipeline.account.ledger import (
    PRICE_COLUMNS,
    RETURN_COLUMNS,
    Account,
    in_month,
    recovered_at_write_off,
    through_month,
    with_opening_prices,
)
from gbm_pipeline.common import months
from gbm_pipeline.common.money import money
from gbm_pipeline.common.months import Month
from gbm_pipeline.engine.recording import counted_rows
from gbm_pipeline.errors import GbmError, some
from gbm_pipeline.results.orders import is_newest
from gbm_pipeline.results.results import Results
from gbm_pipeline.sources.identities import Identities
from gbm_pipeline.sources.journal import entries_frame, under_source_names
from gbm_pipeline.sources.tables.cells import DATE_TYPE
from gbm_pipeline.sources.vendors.holdings import Holdings

NO_TRADED_CLOSES = (
    "the source does not say what its stocks traded at, so the account's positions cannot follow splits or be valued; "
    "add splits.csv to it, even if only with a header"
)
HALF_A_CENT, SAME_SHARES = 0.005, 1e-4


@dataclass(frozen=True)
class Standing:
    account: Account
    notes: tuple[str, ...]
    filled_in: set[Month]


def account_on(results: Results, day: date | None = None, fills_to: Month = "9999-01") -> Standing | None:
    """After the entries up to `day`, which is today by default. None if there are none.

    Fills after the month `fills_to` are left out.
    """
    day, source = day or months.today(), results.snapshot.source
    rows = counted_rows(results.snapshot.root, results.settings)
    entries = entries_frame(rows, _renames(results), Identities.from_spells(source.spells))
    is_later_fill = (entries["kind"] == "fill") & (entries["date"].dt.strftime("%Y-%m") > fills_to)
    if (entries := entries[(entries["date"] <= pd.Timestamp(day)) & ~is_later_fill]).empty:
        return None
    if not source.knows_traded_closes and (entries["ticker"] != "").any():
        raise GbmError(NO_TRADED_CLOSES)
    built, account = results.snapshot.months("raw_prices")[-1], Account()
    recent = _since_the_build(results) if is_newest(results, built) else None

    def prices_in(month: Month) -> pd.DataFrame:
        if month > built and recent is not None:
            return in_month(recent, month)
        return results.table("raw_prices", None, month, month, PRICE_COLUMNS)

    entries = with_opening_prices(entries, prices_in, built)
    last_news = max([entries["date"].max(), pd.Timestamp(built), *([] if recent is None else recent["date"])])
    for month in months.span(months.of(entries["date"].min()), months.of(min(last_news, pd.Timestamp(day)))):
        prices = prices_in(month)
        is_over = pd.Timestamp(months.shift(month, 1)) <= pd.Timestamp(day) + pd.Timedelta(days=1)
        recovered = recovered_at_write_off(results.table("monthly_returns", None, month, month, RETURN_COLUMNS))
        known = prices[prices["date"] <= pd.Timestamp(day)], recovered if is_over else recovered[:0]
        account = through_month(account, month, in_month(entries, month), *known).closing
    notes = _notes(account, results)
    if recent is None and months.of(day) > built:
        notes += (f"These results end with {built}, so the account lacks later prices, splits and dividends.",)
    return Standing(account, notes, {months.of(on) for on in entries["date"][entries["kind"] == "fill"].unique()})


def _renames(results: Results) -> pd.DataFrame:
    renames = pd.DataFrame(results.snapshot.source.renames, columns=["ticker", "former_ticker", "until"])
    return renames.astype({"until": DATE_TYPE})


def _since_the_build(results: Results) -> pd.DataFrame:
    """Rows like those of `raw_prices`. They hold no return, so a dividend counts once its month is built."""
    source = results.snapshot.source
    rows = []
    for name, (on, close) in source.quotes.items():
        # A quote allows for the splits since its day, which the ledger applies itself.
        later = [ratio for day, ratio in source.recent_splits.get(name, {}).items() if day > on]
        rows += [(name, on, close * math.prod(later), np.nan, np.nan)] * (name not in source.doubts)
    rows += [
        (name, on, np.nan, np.nan, ratio)
        for name, splits in source.recent_splits.items()
        for on, ratio in splits.items()
    ]
    return pd.DataFrame(rows, columns=PRICE_COLUMNS).astype({"date": DATE_TYPE})


def _notes(account: Account, results: Results) -> tuple[str, ...]:
    source, held = results.snapshot.source, account.shares.index
    quotes = source.quotes
    last_close = f"{results.snapshot.months('raw_prices')[-1]}-24"
    cases = {
        "Not in the source, and valued at their last fill": [name for name in held if name not in quotes],
        "No longer traded, and valued at their last close until you record what they paid": [
            name for name in held if name in quotes and quotes[name][0] < last_close
        ],
        "Valued at a close that may be wrong, or may hide an unlisted split": held.intersection(list(source.doubts)),
        "Written off as delisted, and counted as cash": account.positions.index.difference(held),
    }
    notes = [f"{words}: {some(list(map(source.ticker_of, names)))}." for words, names in cases.items() if len(names)]
    if len(held) and "splits" not in source.provides:
        notes.append("The source lists no splits, so these positions follow none; add splits.csv, or CRSP's CFACPR.")
    return tuple(notes)


def differences(results: Results, standing: Standing | None, statement: Holdings, day: date) -> list[str]:
    """One sentence for each position, and for the cash, on which the statement and the account disagree."""
    account, currency = standing.account if standing else Account(), results.settings.data.money
    dated = pd.DataFrame({"ticker": statement.shares.index, "date": pd.Timestamp(day)}, statement.shares.index)
    named = under_source_names(dated, _renames(results), Identities.from_spells(results.snapshot.source.spells))
    stated = statement.shares.groupby(named["ticker"]).sum()
    both = pd.DataFrame({"stated": stated, "held": account.shares}).fillna(0)
    both = both.rename(results.snapshot.source.ticker_of).sort_index()
    lines = [
        f"{ticker}: {stated:,.10g} shares on the statement, {held:,.10g} in the account ({stated - held:+,.10g})."
        for ticker, stated, held in both.itertuples()
        if abs(stated - held) > SAME_SHARES
    ]
    if statement.cash is not None and abs(gap := statement.cash - account.cash) > HALF_A_CENT:
        amounts = [money(amount, currency, 2) for amount in (statement.cash, account.cash)]
        lines.append(f"Cash: {amounts[0]} on the statement, {amounts[1]} in the account ({gap:+,.2f}).")
    return lines
