"""Listings, filings and macro series, each in the month it became known."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
import pandas as pd
import pyarrow as pa

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import month_slices
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.sessions import Calendar
from gbm_pipeline.engine.asset import TICKER, counts, days, flags, floats, monthly_asset, texts
from gbm_pipeline.engine.needs import FromSource, SameMonth, Wanted
from gbm_pipeline.engine.stored_months import Months, Partition
from gbm_pipeline.sources.membership import members_on
from gbm_pipeline.sources.reference import under_price_tickers

SECTOR = texts(sector="As known at the month's close if the source dates its sectors, and otherwise as known today.")
LISTINGS = (
    TICKER
    | texts(name="The company's name.")
    | SECTOR
    | texts(ciks="Its numbers at the SEC, between commas.")
    | flags(
        is_member="In the universe at the month's close.",
        has_prices="It has a price in the month.",
        fetch_failed="Its prices failed to download.",
    )
)


@monthly_asset(group="sources", columns=LISTINGS)
def listings(
    wanted: Wanted,
    prices: Annotated[Months, SameMonth("raw_prices")],
    securities: Annotated[pd.DataFrame | None, FromSource("securities")],
    sectors: Annotated[pd.DataFrame | None, FromSource("sectors")],
    membership: Annotated[pd.DataFrame | None, FromSource("membership")],
    aliases: Annotated[pd.DataFrame | None, FromSource("aliases")],
    not_fetched: Annotated[pd.DataFrame | None, FromSource("unfetched")],
    calendar: Calendar,
) -> Iterator[Partition]:
    """One row per ticker that has prices or is an index member at the month's close, with its sector and CIKs."""
    priced_tickers = prices.read(["ticker"], categories=["ticker"])["ticker"].astype("category")
    ends = np.cumsum([stored.rows for stored in prices.manifests.values()])
    codes_of = dict(zip(wanted, np.split(priced_tickers.cat.codes.to_numpy(), ends[:-1]), strict=True))
    closes = calendar.month_ends(wanted[0], wanted[-1])
    members = [None if membership is None else members_on(day, membership, aliases) for day in closes]
    unfetched = {} if not_fetched is None else dict(not_fetched[["ticker", "since"]].to_numpy())
    known = priced_tickers.cat.categories
    tickers = pd.Index(sorted(set(known).union(unfetched, *filter(None, members))), dtype=str)
    described = pa.Table.from_pandas(_describe(securities, tickers), preserve_index=False)
    dated = None if sectors is None else _sectors_at(closes, under_price_tickers(sectors, aliases), tickers)
    position = tickers.get_indexer(known)
    failed_since = pd.to_datetime(pd.Series(unfetched, dtype=object).reindex(tickers)).to_numpy()

    for month, close, in_index in zip(wanted, closes, members, strict=True):
        priced = np.zeros(len(tickers), bool)
        priced[position[codes_of[month]]] = True
        failed = failed_since < close
        member = priced | failed if in_index is None else tickers.isin(in_index)
        marks = {"is_member": member, "has_prices": priced, "fetch_failed": failed}
        keep = np.flatnonzero(priced | member | failed)
        text = described.take(keep)
        rows = {name: text[name] for name in text.column_names} | {name: flag[keep] for name, flag in marks.items()}
        if dated is not None:
            rows["sector"] = pa.array(dated.loc[close].iloc[keep])
        found = {
            "members": member.sum(),
            "members_without_prices": (member & ~priced).sum(),
            "unfetched": failed.sum(),
        }
        yield Partition(month, rows, {name: int(count) for name, count in found.items()})


def _sectors_at(closes: np.ndarray, sectors: pd.DataFrame, tickers: pd.Index) -> pd.DataFrame:
    """Closes by tickers: the sector last dated on or before each close."""
    known = sectors[sectors["date"] <= closes[-1]]
    newest = known.groupby([np.searchsorted(closes, known["date"]), "ticker"])["sector"].last().unstack()
    return newest.reindex(index=range(len(closes)), columns=tickers).astype(str).ffill().set_axis(closes)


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


EDGAR_FACTS = (
    counts(cik="The filer's number at the SEC.")
    | texts(tag="The XBRL concept.")
    | days(start="The period's first day. Missing for a balance.", end="Its last day.")
    | floats(value="In dollars, shares, or dollars a share.")
    | days(filed="The day of the filing.")
    | texts(accession="The filing's number.", form="10-K, 10-Q and so on.")
)


@monthly_asset(group="sources", columns=EDGAR_FACTS)
def edgar_facts(
    wanted: Wanted, facts: Annotated[pa.Table, FromSource("companyfacts")], calendar: Calendar
) -> Iterator[Partition]:
    """One row per SEC fact and filing, in the first month whose last trading day is after the filing date."""
    for month, rows in _by_month_known(calendar, facts, "filed", wanted):
        yield Partition(month, rows, {"filings": len(rows["accession"].unique())})


MACRO = (
    texts(series="FRED's id.")
    | days(date="What the observation is of.")
    | floats(value="In the series' own unit.")
    | days(published="When this vintage came out.")
)


@monthly_asset(group="sources", columns=MACRO)
def macro(
    wanted: Wanted, observations: Annotated[pd.DataFrame | None, FromSource("macro")], calendar: Calendar
) -> Iterator[Partition]:
    """One row per series, observation and vintage, in the month it became known."""
    if observations is None:
        yield from map(Partition, wanted)
        return
    for month, rows in _by_month_known(calendar, pa.Table.from_pandas(observations), "published", wanted):
        yield Partition(month, rows, {"series": len(rows["series"].unique())})


def _by_month_known(
    calendar: Calendar, table: pa.Table, column: str, wanted: Sequence[Month]
) -> Iterator[tuple[Month, pa.Table]]:
    """A row belongs to the first month whose last trading day is strictly after its day in `column`.

    What came out on that last day may have come after the close. The first month also holds all that is older.
    """
    first = calendar.first
    dated = table[column].to_numpy().astype("datetime64[D]")
    known = np.searchsorted(calendar.month_ends(first, wanted[-1]), dated, side="right").astype(np.int16)
    order = np.argsort(known, kind="stable")
    rows_of = month_slices(known[order])
    for month in wanted:
        yield month, table.take(order[rows_of.get(months.number(month) - months.number(first), slice(0))])
