"""Listings, filings and macro series, each in the month it became known."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from gbm_pipeline import months
from gbm_pipeline.arrays import month_slices
from gbm_pipeline.months import Month
from gbm_pipeline.sources.membership import members_on
from gbm_pipeline.steps.context import Partition, StepContext


def listings(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    folder = context.source.folder
    priced_tickers = context.read("raw_prices", wanted, ["ticker"], categories=["ticker"])["ticker"].astype("category")
    ends = np.cumsum([stored.rows for stored in context.manifests("raw_prices", wanted).values()])
    codes_of = dict(zip(wanted, np.split(priced_tickers.cat.codes.to_numpy(), ends[:-1]), strict=True))
    closes = context.month_ends(wanted[0], wanted[-1])
    members = [
        None if folder.membership is None else members_on(day, folder.membership, folder.aliases) for day in closes
    ]
    unfetched = {} if folder.unfetched is None else dict(folder.unfetched[["ticker", "since"]].to_numpy())
    known = priced_tickers.cat.categories
    tickers = pd.Index(sorted(set(known).union(unfetched, *filter(None, members))), dtype=str)
    described = pa.Table.from_pandas(_describe(folder.securities, tickers), preserve_index=False)
    position = tickers.get_indexer(known)
    failed_since = pd.to_datetime(pd.Series(unfetched, dtype=object).reindex(tickers)).to_numpy()

    for month, close, in_index in zip(wanted, closes, members, strict=True):
        priced = np.zeros(len(tickers), bool)
        priced[position[codes_of[month]]] = True
        failed = failed_since < close
        member = priced | failed if in_index is None else tickers.isin(in_index)
        flags = {"is_member": member, "has_prices": priced, "fetch_failed": failed}
        keep = np.flatnonzero(priced | member | failed)
        text = described.take(keep)
        rows = {name: text[name] for name in text.column_names} | {name: flag[keep] for name, flag in flags.items()}
        counts = {
            "members": member.sum(),
            "members_without_prices": (member & ~priced).sum(),
            "unfetched": failed.sum(),
        }
        yield Partition(month, rows, {name: int(count) for name, count in counts.items()})


def _describe(securities: pd.DataFrame | None, tickers: pd.Index) -> pd.DataFrame:
    if securities is None:
        return pd.DataFrame({"ticker": tickers, "name": None, "sector": None, "ciks": None})
    ciks = (
        securities.dropna(subset="cik")
        .groupby("ticker")["cik"]
        .agg(lambda c: ",".join(f"{n:.0f}" for n in sorted({*c})))
    )
    described = securities.groupby("ticker")[["name", "sector"]].last().assign(ciks=ciks)
    return described.reindex(tickers).rename_axis("ticker").reset_index()


def edgar_facts(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    facts = context.source.folder.facts()
    for month, rows in _by_month_known(context, facts, "filed", wanted):
        yield Partition(month, rows, {"filings": len(rows["accession"].unique())})


def macro(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    if (observations := context.source.folder.macro) is None:
        yield from map(Partition, wanted)
        return
    for month, rows in _by_month_known(context, pa.Table.from_pandas(observations), "published", wanted):
        yield Partition(month, rows, {"series": len(rows["series"].unique())})


def _by_month_known(
    context: StepContext, table: pa.Table, column: str, wanted: Sequence[Month]
) -> Iterator[tuple[Month, pa.Table]]:
    """A row belongs to the first month whose last trading day is strictly after its day in `column`.

    What came out on that last day may have come after the close. The first month also holds all that is older.
    """
    first = context.catalog.months[0]
    days = table[column].to_numpy().astype("datetime64[D]")
    known = np.searchsorted(context.month_ends(first, wanted[-1]), days, side="right").astype(np.int16)
    order = np.argsort(known, kind="stable")
    rows_of = month_slices(known[order])
    for month in wanted:
        yield month, table.take(order[rows_of.get(months.number(month) - months.number(first), slice(0))])
