"""What was on file about each company at the month's close."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd
import pyarrow as pa

from gbm_pipeline.common import months
from gbm_pipeline.common.sessions import Calendar
from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.config import Settings
from gbm_pipeline.engine.asset import TICKER, floats, monthly_asset, texts
from gbm_pipeline.engine.checks import Check, Measurement, share_at_most
from gbm_pipeline.engine.needs import Derived, FromSource, History, Recent, Setting, Setup, Wanted
from gbm_pipeline.engine.stored_months import Months, Partition, by_month
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.fundamentals.point_in_time import from_figures, point_in_time
from gbm_pipeline.fundamentals.receipts import exceeds_public_float
from gbm_pipeline.fundamentals.statements import ticker_ciks
from gbm_pipeline.fundamentals.tags import FILED_FIELDS, FLOAT_MONTHS, VALUE_FIELDS
from gbm_pipeline.sources.vendors.figures import Figures
from gbm_pipeline.store.manifests import Metadata

BATCH_COMPANIES = 500
"""Facts are laid out wide, a tag to a column, so this bounds the memory."""
FUNDAMENTALS = (
    TICKER
    | floats(**VALUE_FIELDS)
    | texts(**{f"{field}_filings": f"The accession and day of each filing behind {field}." for field in FILED_FIELDS})
)


@Check
def fundamentals_coverage(found: Metadata, settings: Settings) -> Measurement:
    """Enough of the listed companies that had fundamentals last month still have them."""
    what, limit = (
        "listed companies with fundamentals last month have none now",
        1 - settings.checks.min_fundamentals_kept,
    )
    return share_at_most(
        found["companies_lost"], found["companies_expected"], limit, what, "checks.min_fundamentals_kept"
    )


def _splits(prices: pa.Table) -> pa.Table:
    return prices.take(np.flatnonzero(prices["split_ratio"].to_numpy() != 1))


def _has_table(setup: Setup) -> bool:
    return "fundamentals table" in setup.source.profile.provides


# The table is read in the light of the prices' names and splits.
TABLE = Derived(
    lambda setup: setup.source.folder.figures if _has_table(setup) else None,
    keyed=lambda setup: None,
    signed=lambda setup: (
        _has_table(setup)
        and [
            *(FromSource(part).signature(setup) for part in ("fundamentals", "prices", "securities", "aliases")),
            setup.settings.data.money,
        ]
    ),
)


@monthly_asset(group="panel", columns=FUNDAMENTALS, checks=[fundamentals_coverage])
def fundamentals(
    wanted: Wanted,
    filed: Annotated[Months, History("edgar_facts")],
    table: Annotated[Figures | None, TABLE],
    prices: Annotated[Months, History("raw_prices")],
    names: Annotated[Months, Recent("listings", 1)],
    earned: Annotated[Months, Recent("monthly_returns", FLOAT_MONTHS)],
    shares_per_receipt: Annotated[dict[str, float], Setting("data.shares_per_receipt")],
    calendar: Calendar,
    workers: Workers,
) -> Iterator[Partition]:
    """One row per ticker with filings: the values on file at the month's close, and the filings behind each."""
    if (facts := filed.read(categories=["tag", "form", "accession"])).empty and table is None:
        yield from (Partition(month, metadata={"companies_expected": 0, "companies_lost": 0}) for month in wanted)
        return
    listings = names.read(["month", "ticker", "ciks", "has_prices"])
    splits = prices.read(["ticker", "date", "split_ratio"], ["ticker"], _splits).rename(
        columns={"split_ratio": "ratio"}
    )
    before = months.shift(wanted[0], -1)
    closes, listed = calendar.month_ends(before, wanted[-1]), listings.loc[listings["has_prices"], ["month", "ticker"]]

    ciks = ticker_ciks(listings)

    companies = sorted(listed["ticker"].unique() if table else ciks)
    batches = [companies[at : at + BATCH_COMPANIES] for at in range(0, len(companies) or 1, BATCH_COMPANIES)]

    def work_for(tickers: list[str]) -> Callable[[], pd.DataFrame]:
        if table:
            return partial(from_figures, table.rows[table.rows["ticker"].isin(tickers)], splits, closes)
        own = facts[facts["cik"].isin([cik for ticker in tickers for cik in ciks[ticker]])]
        own = own.assign(accession=own["accession"].cat.remove_unused_categories())
        return partial(point_in_time, own, {ticker: ciks[ticker] for ticker in tickers}, splits, closes)

    def while_listed(values: pd.DataFrame) -> pd.DataFrame:
        values["month"] = values.pop("as_of").to_numpy("datetime64[M]").astype("datetime64[ms]")
        kinds = {name: "str" for name in values if name == "ticker" or name.endswith("_filings")}
        return values.astype(kinds).merge(
            listed[listed["ticker"].isin(values["ticker"].unique())], on=["month", "ticker"]
        )

    values = pd.concat(map(while_listed, workers.in_processes(map(work_for, batches), len(batches))), ignore_index=True)
    given = {canonical(ticker): count for ticker, count in shares_per_receipt.items()}
    returns = earned.read(["month", "ticker", "price_return", "close"])
    values["is_receipt"] = exceeds_public_float(values, facts, ciks, returns) & ~values["ticker"].isin(given)
    per_receipt = values["ticker"].map(given).astype(float).fillna(1).mask(values["is_receipt"])
    values[["shares", "shares_year_ago"]] = values[["shares", "shares_year_ago"]].div(per_receipt, axis=0)

    covered: set[str] = set()
    span = [before, *wanted]
    for (month, rows), (_, trading) in zip(by_month(values, span), by_month(listed, span), strict=True):
        expected, covered = covered.intersection(trading["ticker"].to_pylist()), set(rows["ticker"].to_pylist())
        if month != before:
            found: Metadata = {"companies_expected": len(expected), "companies_lost": len(expected - covered)}
            receipts = rows["ticker"].filter(rows["is_receipt"]).to_pylist()
            yield Partition(month, rows, found | ({"receipts": receipts} if receipts else {}))
