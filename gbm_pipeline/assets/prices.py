"""Daily prices, and the monthly returns made from them."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd
import pyarrow as pa

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import month_numbers, month_slices
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.sessions import Calendar
from gbm_pipeline.config import Settings
from gbm_pipeline.engine.asset import TICKER, days, flags, floats, monthly_asset
from gbm_pipeline.engine.checks import Check, Measurement, share_at_most
from gbm_pipeline.engine.needs import (
    Derived,
    FromSource,
    Recent,
    SameMonth,
    Setting,
    Setup,
    Wanted,
    known_of_source,
)
from gbm_pipeline.engine.stored_months import Months, Partition, chunks
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.factors.daily import Daily
from gbm_pipeline.factors.realised import month_returns, with_late_returns
from gbm_pipeline.sources.vendors.bars import Bars, ticker_blocks, to_bars
from gbm_pipeline.store.manifests import Metadata

CHUNK_MONTHS = 96
NAMES_SHOWN = 8
LAST_DAYS = 5
# Against last month alone, a source could lose just under the limit every month and never fail.
COVERAGE_MONTHS = 3


@Check
def possible_prices(found: Metadata, settings: Settings) -> Measurement:
    """Few prices are zero, negative or infinite."""
    bad, limit = found["impossible_rows"], settings.checks.max_bad_prices
    return share_at_most(bad, bad + found["price_rows"], limit, "prices are impossible", "checks.max_bad_prices")


@Check
def price_coverage(found: Metadata, settings: Settings) -> Measurement | None:
    """Enough of the names priced at the last three month ends are priced at this one."""
    what = f"names priced at one of the last {COVERAGE_MONTHS} month ends have no price at this one"
    what += "" if found["names"] else " (none has, so data.exchange may name the wrong calendar)"
    lost, expected, limit = found["names_lost"], found["names_expected"], 1 - settings.checks.min_price_coverage
    return share_at_most(lost, expected, limit, what, "checks.min_price_coverage") if found["trading_days"] else None


@Check
def moving_prices(found: Metadata, settings: Settings) -> Measurement:
    """Most prices moved in the month's last five trading days."""
    what, limit = "names did not move on any of the month's last five days", settings.checks.max_stale_names
    return share_at_most(found["stale_names"], found["names"], limit, what, "checks.max_stale_names")


@Check
def explained_jumps(found: Metadata, settings: Settings) -> Measurement:
    """Few names have a split-sized jump that their volume does not bear out."""
    what = f"names have a split-sized jump that their volume does not bear out ({found.get('jump_tickers', 'none')})"
    return share_at_most(
        found["jump_names"], found["names"], settings.checks.max_jump_names, what, "checks.max_jump_names"
    )


RAW_PRICES = (
    TICKER
    | days(date="The trading day.")
    | floats(
        total_return="Since the previous price, with dividends. Missing on a first day, or for a false jump.",
        dollar_volume="Close times volume, in the prices' currency.",
        split_ratio="New shares for each old one on a split's first day, and else 1.",
        close="As traded. Missing where that is unknown.",
        day_range="High less low, over the close.",
        market_cap="As the price files give it, or their shares times the close.",
    )
)


@monthly_asset(
    group="sources", columns=RAW_PRICES, checks=[possible_prices, price_coverage, moving_prices, explained_jumps]
)
def raw_prices(
    wanted: Wanted,
    prices: Annotated[pd.DataFrame, FromSource("prices")],
    splits: Annotated[pd.DataFrame | None, FromSource("splits")],
    as_traded: Annotated[bool, known_of_source(lambda source: source.unadjusted)],
    calendar: Calendar,
    workers: Workers,
) -> Iterator[Partition]:
    """One row per ticker and trading day, with only what a later dividend or split cannot rewrite."""
    tickers = prices["ticker"].cat.categories
    convert = partial(
        to_bars, splits=splits, sessions=calendar.sessions(calendar.first, wanted[-1]), unadjusted=as_traded
    )
    blocks = list(workers.local(convert, ticker_blocks(prices)))
    del prices  # The largest frame of a run.
    rows_of = [month_slices(block.month) for block in blocks]
    names = pa.array(tickers.to_numpy(object), pa.string())
    jumps: dict[int, list[list[object]]] = {}
    for row in (row for block in blocks for row in block.jumps.itertuples()):
        jumps.setdefault(row.month, []).append([tickers[row.code], f"{row.date:%Y-%m-%d}", round(row.move, 4)])

    def rows_in(month: Month) -> dict[str, np.ndarray]:
        parts = [(block, rows.get(months.number(month), slice(0))) for block, rows in zip(blocks, rows_of, strict=True)]
        return {name: np.concatenate([b.columns[name][rows] for b, rows in parts]) for name in blocks[0].columns}

    def priced_at_close(month: Month, rows: dict[str, np.ndarray]) -> np.ndarray:
        return rows["ticker"][rows["date"] == calendar.month_ends(month, month)[0]]

    before = [months.shift(wanted[0], -back) for back in range(COVERAGE_MONTHS, 0, -1)]
    recent = deque((priced_at_close(month, rows_in(month)) for month in before), COVERAGE_MONTHS)
    for month in wanted:
        rows = rows_in(month)
        closing, expected = priced_at_close(month, rows), np.unique(np.concatenate(recent))
        open_days = calendar.sessions(month, month)
        last_days = rows["date"] >= open_days[-LAST_DAYS:].min(initial=calendar.month_ends(month, month)[0])
        moved = rows["ticker"][last_days & (rows["total_return"] != 0)]
        found = {
            "trading_days": len(open_days),
            "price_rows": len(rows["ticker"]),
            "names": len(closing),
            "names_expected": len(expected),
            "names_lost": int(np.count_nonzero(~np.isin(expected, closing))),
            "stale_names": int(np.count_nonzero(~np.isin(closing, moved))),
            **_dirt(blocks, jumps.get(months.number(month), []), month, tickers),
        }
        recent.append(closing)
        yield Partition(month, {**rows, "ticker": names.take(rows["ticker"])}, found)


def _dirt(blocks: list[Bars], jumps: list[list[object]], month: Month, tickers: pd.Index) -> Metadata:
    cases = {
        kind: np.concatenate([b.events[kind][1][b.events[kind][0] == months.number(month)] for b in blocks])
        for kind in blocks[0].events
    }
    jumped = np.unique(cases["unexplained_jumps"])
    found: Metadata = {kind: len(codes) for kind, codes in cases.items()} | {"jump_names": len(jumped)}
    found |= {"jumps": jumps} if jumps else {}
    return found | ({"jump_tickers": ", ".join(tickers[jumped[:NAMES_SHOWN]])} if len(jumped) else {})


def load_daily(prices: Months, last: Month, calendar: Calendar, fields: Sequence[str], workers: Workers) -> Daily:
    rows = prices.read(["ticker", "date", *fields], categories=["ticker"])
    return Daily.from_rows(rows, calendar.sessions(prices.first, last), workers.local)


def _has_delistings(setup: Setup) -> bool:
    return "delisting returns" in setup.source.profile.provides


# Asked for only where there are any, since finding that there are none means reading the prices.
LISTED_DELISTINGS = Derived(
    lambda setup: setup.source.folder.delistings if _has_delistings(setup) else None,
    keyed=lambda setup: None,
    signed=lambda setup: (
        _has_delistings(setup) and [FromSource(part).signature(setup) for part in ("prices", "delistings")]
    ),
)
MONTHLY_RETURNS = (
    TICKER
    | floats(
        total_return="Earned in the month, with any delisting. 0 during a halt, and missing after a failed download.",
        first_day_return="Through the name's first close of the month. Missing if it has none.",
        rest_return="From that close to the month's end.",
        price_return="As the prices show it, with no write-off. Missing for a late delisting return. Factors use this.",
        dollar_volume="The mean over the month's days.",
        daily_vol="The standard deviation of the month's daily returns.",
        close="As traded, on the month's last trading day.",
        market_cap="On that day, if the price files give it.",
    )
    | flags(priced_at_close="It has a price on that day.", stopped="It is delisted or written off in this month.")
)


@monthly_asset(group="panel", columns=MONTHLY_RETURNS)
def monthly_returns(
    wanted: Wanted,
    prices: Annotated[Months, Recent("raw_prices", lambda setup: setup.settings.universe.write_off_months)],
    listings: Annotated[Months, SameMonth("listings")],
    delistings: Annotated[pd.DataFrame | None, LISTED_DELISTINGS],
    has_caps: Annotated[bool, known_of_source(lambda source: "market caps" in source.profile.provides)],
    write_off_months: Annotated[int, Setting("universe.write_off_months")],
    delisting_return: Annotated[float, Setting("universe.delisting_return")],
    calendar: Calendar,
    workers: Workers,
) -> Iterator[Partition]:
    """One row per ticker: the return earned in the month, split at its first close, and whether it was written off."""
    failed = listings.read(["month", "ticker", "fetch_failed"]).query("fetch_failed")
    failed_in, failed_tickers = month_numbers(failed["month"]), failed["ticker"].to_numpy()

    def earned(daily: Daily, month: Month) -> Partition:
        unfetched = np.zeros(len(daily.tickers), bool)
        if len(failed):
            unfetched = daily.tickers.isin(failed_tickers[failed_in == months.number(month)])
        rows = month_returns(daily, month, unfetched, write_off_months, delisting_return, delistings)
        found: Metadata = {"stopped_names": int(rows["stopped"].sum())}
        if delistings is not None:
            closes = calendar.month_ends(months.shift(month, -1), month)
            rows = with_late_returns(rows, delistings, closes, delisting_return)
        return Partition(month, rows, found)

    for chunk in chunks(wanted, CHUNK_MONTHS):
        fields = ["total_return", "dollar_volume", "close", *["market_cap"] * has_caps]
        yield from workers.local(
            partial(earned, load_daily(prices.needed_by(chunk), chunk[-1], calendar, fields, workers)), chunk
        )
