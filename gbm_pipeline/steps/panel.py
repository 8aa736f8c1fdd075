"""Point-in-time fundamentals, factors and their normalisation."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from gbm_pipeline import months
from gbm_pipeline.arrays import month_numbers, month_slices, monthly_matrices
from gbm_pipeline.factors.macro import known_by_month
from gbm_pipeline.factors.normalise import normalise
from gbm_pipeline.factors.panel import History, month_panel
from gbm_pipeline.factors.registry import RISK_INPUTS
from gbm_pipeline.fundamentals.point_in_time import point_in_time
from gbm_pipeline.fundamentals.receipts import exceeds_public_float
from gbm_pipeline.fundamentals.tags import VALUE_FIELDS
from gbm_pipeline.graph.features import panel_factors
from gbm_pipeline.months import Month
from gbm_pipeline.portfolio.leaks import feature_ics
from gbm_pipeline.sources.custom import read_feature_table, values_known_before
from gbm_pipeline.steps.checks import check_fundamentals
from gbm_pipeline.steps.context import Partition, StepContext, by_month, chunks
from gbm_pipeline.steps.prices import CHUNK_MONTHS, load_daily
from gbm_pipeline.tickers import canonical

BATCH_COMPANIES = 1000
"""Facts are laid out wide, a tag to a column, so this bounds the memory."""


def ticker_ciks(listings: pd.DataFrame) -> dict[str, list[int]]:
    pairs = listings[["ticker", "ciks"]].dropna().drop_duplicates()
    return {ticker: [int(cik) for cik in ciks.split(",")] for ticker, ciks in pairs.to_numpy()}


def _splits(prices: pa.Table) -> pa.Table:
    return prices.take(np.flatnonzero(prices["split_ratio"].to_numpy() != 1))


def fundamentals(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    facts = context.read("edgar_facts", wanted, categories=["tag", "form", "accession"])
    if facts.empty:
        yield from (Partition(month, metadata={"companies_lost": 0}) for month in wanted)
        return
    listings = context.read("listings", wanted, ["month", "ticker", "ciks", "has_prices"])
    splits = context.read(
        "raw_prices", wanted, ["ticker", "date", "split_ratio"], categories=["ticker"], reduce=_splits
    )
    splits = splits.rename(columns={"split_ratio": "ratio"})
    before = months.shift(wanted[0], -1)
    closes, listed = context.month_ends(before, wanted[-1]), listings.loc[listings["has_prices"], ["month", "ticker"]]

    def values_of(ciks: dict[str, list[int]]) -> pd.DataFrame:
        own = facts[facts["cik"].isin([cik for some in ciks.values() for cik in some])]
        values = point_in_time(own, ciks, splits, closes)
        values["month"] = values.pop("as_of").to_numpy("datetime64[M]").astype("datetime64[ms]")
        return values.astype({name: "str" for name in values if name == "ticker" or name.endswith("_filings")}).merge(
            listed, on=["month", "ticker"]
        )

    companies = sorted(ticker_ciks(listings).items())
    batches = [dict(companies[at : at + BATCH_COMPANIES]) for at in range(0, len(companies) or 1, BATCH_COMPANIES)]
    values = pd.concat(map(values_of, batches), ignore_index=True)
    given = {canonical(ticker): count for ticker, count in context.settings.data.shares_per_receipt.items()}
    returns = context.read("monthly_returns", wanted, ["month", "ticker", "price_return", "close"])
    values["is_receipt"] = exceeds_public_float(values, facts, dict(companies), returns) & ~values["ticker"].isin(given)
    per_receipt = values["ticker"].map(given).astype(float).fillna(1).mask(values["is_receipt"])
    values[["shares", "shares_year_ago"]] = values[["shares", "shares_year_ago"]].div(per_receipt, axis=0)

    covered: set[str] = set()
    span = [before, *wanted]
    for (month, rows), (_, trading) in zip(by_month(values, span), by_month(listed, span), strict=True):
        expected, covered = covered.intersection(trading["ticker"].to_pylist()), set(rows["ticker"].to_pylist())
        if month != before:
            check_fundamentals(month, len(expected - covered), len(expected), context.settings.checks)
            receipts = rows["ticker"].filter(rows["is_receipt"]).to_pylist()
            yield Partition(
                month, rows, {"companies_lost": len(expected - covered)} | ({"receipts": receipts} if receipts else {})
            )


def custom_values(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    settings = context.settings
    tables = [(read_feature_table(table.path, settings.data), table.expiry_days) for table in settings.features.tables]
    for month, close in zip(wanted, context.month_ends(wanted[0], wanted[-1]), strict=True):
        known = pd.concat([values_known_before(close, *table) for table in tables], axis=1)
        yield Partition(month, known.sort_index().rename_axis("ticker").reset_index())


def factor_panel(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    factors = [*panel_factors(context.scope), *RISK_INPUTS]
    provides = context.source.profile.provides
    needs = {need for factor in factors if factor.usable(provides) for need in factor.needs}
    usable = [factor.name for factor in factors if factor.usable(provides)]
    for chunk in chunks(wanted, CHUNK_MONTHS):
        history = _load_history(context, chunk, needs)
        compute = partial(month_panel, history, factors=factors, universe=context.settings.universe, provides=provides)
        for month, (rows, account) in zip(chunk, context.workers.local(compute, chunk), strict=True):
            known = {"coverage": [rows[name] for name in usable], "fundamentals_coverage": [rows["total_assets"]]}
            shares = {name: float(np.mean(~np.isnan(values))) for name, values in known.items() if len(rows["ticker"])}
            yield Partition(month, rows, account | shares)
        del history, compute


def _load_history(context: StepContext, chunk: Sequence[Month], needs: set[str]) -> History:
    daily = load_daily(context, chunk, ["total_return", "dollar_volume", *["day_range"] * ("high and low" in needs)])
    first = next(iter(context.manifests("monthly_returns", chunk)))

    def matrices(frame: pd.DataFrame, columns: Sequence[str]) -> dict[str, np.ndarray]:
        return monthly_matrices(frame, columns, first, chunk[-1], daily.tickers)

    def read(table: str, columns: Sequence[str]) -> pd.DataFrame:
        return context.read(table, chunk, ["month", "ticker", *columns], categories=["ticker"])

    listings = read("listings", ["is_member", "sector"])
    codes, sectors = listings["sector"].factorize(sort=True)
    monthly = matrices(listings.assign(sector=codes), ["is_member", "sector"])
    monthly |= matrices(read("monthly_returns", ["price_return", "close"]), ["price_return", "close"])
    monthly |= matrices(read("fundamentals", VALUE_FIELDS), VALUE_FIELDS)
    for table in sorted(need.removeprefix("table:") for need in needs if need.startswith("table:")):
        frame = context.read(table, chunk)
        monthly |= matrices(frame, frame.select_dtypes(float).columns)
    series = [need.removeprefix("macro:") for need in needs if need.startswith("macro:")]
    start = context.catalog.months[0]
    known = known_by_month(context.read("macro", chunk), start, chunk[-1]) if series else {}
    macro = {name: known.get(name, np.full(len(months.span(start, chunk[-1])), np.nan)) for name in series}
    return History(daily, first, monthly, np.array([*sectors, None], object), macro)


def normalised_panel(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    factors = panel_factors(context.scope)
    for chunk in chunks(wanted, CHUNK_MONTHS):
        panel = context.read("factor_panel", chunk, ["month", "ticker", "sector", *(factor.name for factor in factors)])
        columns = {name: panel[name].to_numpy() if panel[name].dtype == float else panel[name].array for name in panel}
        rows_of = month_slices(month_numbers(panel["month"]))
        for month in chunk:
            rows = {name: values[rows_of.get(months.number(month), slice(0))] for name, values in columns.items()}
            yield Partition(month, rows | {f.name: normalise(rows[f.name]) for f in factors if f.ranked})


def feature_ic(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    names = [factor.name for factor in panel_factors(context.scope)]
    for chunk in chunks(wanted, CHUNK_MONTHS):
        panel = context.read("normalised_panel", chunk, ["month", "ticker", *names], categories=["ticker"])
        returns = context.read("monthly_returns", chunk, ["month", "ticker", "total_return"], categories=["ticker"])
        yield from (Partition(*pair) for pair in by_month(feature_ics(panel, returns, names), chunk))
