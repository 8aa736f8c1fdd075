"""Daily prices and the monthly returns made from them."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gbm_pipeline import months
from gbm_pipeline.arrays import month_numbers, month_slices
from gbm_pipeline.factors.daily import Daily
from gbm_pipeline.factors.realised import month_returns
from gbm_pipeline.months import Month
from gbm_pipeline.sources.bars import Bars, ticker_blocks, to_bars
from gbm_pipeline.steps.checks import COVERAGE_MONTHS, check_prices
from gbm_pipeline.steps.context import Partition, StepContext, chunks

CHUNK_MONTHS = 96
NAMES_SHOWN = 8
LAST_DAYS = 5


def raw_prices(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    folder, first = context.source.folder, context.catalog.months[0]
    sessions, splits = context.sessions(first, wanted[-1]), folder.splits
    tickers = folder.prices["ticker"].cat.categories
    convert = partial(to_bars, splits=splits, sessions=sessions, unadjusted=context.source.unadjusted)
    blocks = list(context.workers.local(convert, ticker_blocks(folder.take_prices())))
    rows_of = [month_slices(block.month) for block in blocks]
    names = pa.array(tickers.to_numpy(object), pa.string())

    def rows_in(month: Month) -> dict[str, np.ndarray]:
        parts = [(block, rows.get(months.number(month), slice(0))) for block, rows in zip(blocks, rows_of, strict=True)]
        return {name: np.concatenate([b.columns[name][rows] for b, rows in parts]) for name in blocks[0].columns}

    def priced_at_close(month: Month, rows: dict[str, np.ndarray]) -> np.ndarray:
        return rows["ticker"][rows["date"] == context.month_ends(month, month)[0]]

    before = [months.shift(wanted[0], -back) for back in range(COVERAGE_MONTHS, 0, -1)]
    recent = deque((priced_at_close(month, rows_in(month)) for month in before), COVERAGE_MONTHS)
    for month in wanted:
        rows = rows_in(month)
        closing, expected = priced_at_close(month, rows), np.unique(np.concatenate(recent))
        open_days = context.sessions(month, month)
        last_days = rows["date"] >= open_days[-LAST_DAYS:].min(initial=context.month_ends(month, month)[0])
        moved = rows["ticker"][last_days & (rows["total_return"] != 0)]
        counts = {
            "price_rows": len(rows["ticker"]),
            "names": len(closing),
            "names_expected": len(expected),
            "names_lost": int(np.count_nonzero(~np.isin(expected, closing))),
            "stale_names": int(np.count_nonzero(~np.isin(closing, moved))),
            **_dirt(blocks, month, tickers),
        }
        if len(open_days):
            check_prices(month, counts, context.settings.checks)
        recent.append(closing)
        yield Partition(month, {**rows, "ticker": names.take(rows["ticker"])}, counts)


def _dirt(blocks: list[Bars], month: Month, tickers: pd.Index) -> dict[str, Any]:
    cases = {
        kind: np.concatenate([b.events[kind][1][b.events[kind][0] == months.number(month)] for b in blocks])
        for kind in blocks[0].events
    }
    jumped = np.unique(cases["unexplained_jumps"])
    counts: dict[str, Any] = {kind: len(codes) for kind, codes in cases.items()} | {"jump_names": len(jumped)}
    kept = [row for block in blocks for row in block.jumps[block.jumps["month"] == months.number(month)].itertuples()]
    if kept:
        counts["jumps"] = [[tickers[row.code], f"{row.date:%Y-%m-%d}", round(row.move, 4)] for row in kept]
    return counts | ({"jump_tickers": ", ".join(tickers[jumped[:NAMES_SHOWN]])} if len(jumped) else {})


def load_daily(context: StepContext, wanted: Sequence[Month], fields: Sequence[str]) -> Daily:
    first = next(iter(context.manifests("raw_prices", wanted)))
    prices = context.read("raw_prices", wanted, ["ticker", "date", *fields], categories=["ticker"])
    return Daily.from_rows(prices, context.sessions(first, wanted[-1]))


def monthly_returns(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    listings = context.read("listings", wanted, ["month", "ticker", "fetch_failed"])
    failed = listings[listings["fetch_failed"]]
    failed_in, failed_tickers = month_numbers(failed["month"]), failed["ticker"].to_numpy()

    def earned(daily: Daily, month: Month) -> Partition:
        unfetched = np.zeros(len(daily.tickers), bool)
        if len(failed):
            unfetched = daily.tickers.isin(failed_tickers[failed_in == months.number(month)])
        rows = month_returns(daily, month, unfetched, context.settings.universe)
        return Partition(month, rows, {"stopped_names": int(rows["stopped"].sum())})

    for chunk in chunks(wanted, CHUNK_MONTHS):
        fields = ["total_return", "dollar_volume", "close"]
        yield from context.workers.local(partial(earned, load_daily(context, chunk, fields)), chunk)
