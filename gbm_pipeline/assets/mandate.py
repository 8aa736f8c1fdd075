"""What a book is told from outside: its benchmark, and the names that it may not hold or short."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline.common.sessions import Calendar
from gbm_pipeline.engine.asset import TICKER, flags, floats, monthly_asset
from gbm_pipeline.engine.features import custom_signature
from gbm_pipeline.engine.needs import Derived, FromSource, History, Setup, Wanted, known_of_source
from gbm_pipeline.engine.stored_months import Months, Partition
from gbm_pipeline.sources.identities import Identities
from gbm_pipeline.sources.mandate import in_force, read_benchmark, read_ticker_list
from gbm_pipeline.sources.reference import under_price_tickers
from gbm_pipeline.sources.vendors.funds import spelled_as_in

MANDATE = (
    TICKER
    | floats(benchmark_weight="The last one dated by the month's close, moved by the whole months' returns since.")
    | flags(restricted="It may not be held.", no_short="It may not be shorted.")
)


class Told(NamedTuple):
    benchmark: pd.DataFrame | None
    restricted: pd.DataFrame
    no_short: pd.DataFrame


def _given(setup: Setup) -> list[tuple[str, ...] | Path | None]:
    return [getattr(setup.settings.portfolio, name) for name in Told._fields]


def _read(setup: Setup) -> Told:
    book, data = setup.settings.portfolio, setup.settings.data
    lists = (read_ticker_list(listed, data) for listed in (book.restricted, book.no_short))
    return Told(read_benchmark(book.benchmark, data) if book.benchmark else None, *lists)


TOLD = Derived(
    _read,
    keyed=lambda setup: [given.name if isinstance(given, Path) else given for given in _given(setup)],
    signed=lambda setup: [
        custom_signature(given for given in _given(setup) if isinstance(given, Path)),
        setup.settings.data.date_order,
        setup.settings.data.decimal,
    ],
)


@monthly_asset(group="portfolio", columns=MANDATE, part_of="holdings", from_start=True)
def mandate(
    wanted: Wanted,
    told: Annotated[Told, TOLD],
    returns: Annotated[Months | None, History("monthly_returns", when=lambda setup: _given(setup)[0])],
    aliases: Annotated[pd.DataFrame | None, FromSource("aliases")],
    identities: Annotated[Identities, FromSource("identities")],
    known: Annotated[list[str], known_of_source(lambda source: sorted(source.profile.quotes))],
    calendar: Calendar,
) -> Iterator[Partition]:
    """One row per ticker that is in the benchmark, restricted or not to be shorted at the month's close."""
    earned = returns.read(["month", "ticker", "total_return"]) if returns else pd.DataFrame()
    if (dated := told.benchmark) is not None:
        written = spelled_as_in([*known, *identities.all_tickers()], dated["ticker"])
        dated = under_price_tickers(dated.assign(ticker=identities.names_on(written, dated["date"])), aliases)
    for month, close in zip(wanted, calendar.month_ends(wanted[0], wanted[-1]), strict=True):
        restricted, no_short = (_listed(names, close, identities) for names in (told.restricted, told.no_short))
        weights = pd.Series() if dated is None else _benchmark(dated, earned, month, close)
        if not (tickers := sorted({*weights.index, *restricted, *no_short})):
            yield Partition(month)
            continue
        rows = {"ticker": tickers, "benchmark_weight": weights.reindex(tickers).to_numpy(float)}
        rows |= {"restricted": np.isin(tickers, restricted), "no_short": np.isin(tickers, no_short)}
        found = {
            "unknown_tickers": sorted({*restricted, *no_short}.difference(known)) if known else [],
            "benchmark_unpriced": round(float(weights[~weights.index.isin(known)].sum()), 3) if known else 0,
        }
        yield Partition(month, rows, found)


def _listed(listed: pd.DataFrame, close: np.datetime64, identities: Identities) -> list[str]:
    tickers = pd.Series(in_force(listed, close), dtype=str)
    return identities.names_on(tickers, pd.Series(close, tickers.index)).tolist()


def _benchmark(dated: pd.DataFrame, earned: pd.DataFrame, month: str, close: np.datetime64) -> pd.Series:
    day = dated["date"][dated["date"] <= close].max()
    weights = dated[dated["date"] == day].groupby("ticker")["weight"].sum()
    since = earned[(earned["month"] > day) & (earned["month"] <= month)]
    weights *= (1 + since["total_return"]).groupby(since["ticker"]).prod().reindex(weights.index, fill_value=1)
    return weights / weights.sum()
