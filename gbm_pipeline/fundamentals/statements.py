"""Each filing's fields, period by period, and a company's filings in order."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import day_numbers
from gbm_pipeline.fundamentals import fields, tags
from gbm_pipeline.fundamentals.ledger import YEAR_DAYS
from gbm_pipeline.fundamentals.periods import Periods, first_known

EMPTY_ASSETS = 100_000
SHELL_ASSETS = 25_000_000
Company = dict[str, list[Any]]


def statements(facts: pd.DataFrame) -> pd.DataFrame:
    """One row per filing and period, with each field and each witness to the share count. Dates are day numbers."""
    tagged = Periods(facts)
    periods = tagged.rows
    start, end = day_numbers(periods["start"]), day_numbers(periods["end"])
    # A 10-Q states last year's revenue only in a note on some part of it.
    own_end = tagged.filing_max(np.where(end > start, end, np.nan))
    in_a_note = periods["form"].isin(("10-Q", "10-Q/A")).to_numpy() & (end - start >= YEAR_DAYS.start) & (end < own_end)
    assets, equity, net_income = tagged("Assets"), fields.equity(tagged), fields.net_income(tagged)
    sales = np.where(in_a_note, np.nan, fields.revenue(tagged, net_income))
    per_share = first_known(*map(tagged, tags.EARNINGS_PER_SHARE))
    table = periods.assign(
        filed=day_numbers(periods["filed"]),
        start=start,
        end=end,
        revenue=sales,
        net_income=net_income,
        operating_cash_flow=first_known(*map(tagged, tags.OPERATING_CASH_FLOW)),
        capital_expenditure=fields.capital_expenditure(tagged),
        gross_profit=fields.gross_profit(tagged, sales, net_income),
        tagged_operating_income=tagged("OperatingIncomeLoss"),
        derived_operating_income=fields.derived_operating_income(tagged, sales),
        total_assets=np.where(assets >= EMPTY_ASSETS, assets, np.nan),
        equity=np.where(assets < EMPTY_ASSETS, np.nan, equity),
        cover_shares=tagged(tags.COVER_SHARES),
        balance_sheet_shares=tagged(tags.BALANCE_SHEET_SHARES),
        average_shares=first_known(*map(tagged, tags.AVERAGE_SHARES)),
        implied_shares=net_income / np.where(np.abs(per_share) >= 0.02, per_share, np.nan),
    )
    # A new holding company first files as a shell: no sales, few assets and no capital.
    most_assets, most_equity, most_sales = map(tagged.filing_max, (assets, equity, sales))
    is_shell = (most_assets < SHELL_ASSETS) & (most_equity < 0.01 * most_assets) & ~(most_sales > 0)
    # With next to no assets it is a shell too, or has given millions as dollars.
    return table[~(is_shell | (most_assets < EMPTY_ASSETS))]


def companies(table: pd.DataFrame, ciks: Mapping[str, Sequence[int]]) -> Iterator[tuple[str, Company]]:
    """Each ticker's rows of `statements`. A CIK counts until the next first files: it may live on as a subsidiary."""
    columns = {name: table[name].to_numpy() for name in table}
    rows_of, filed = table.groupby("cik").indices, columns["filed"]
    for ticker in sorted(ciks):
        if found := sorted((rows_of[cik] for cik in ciks[ticker] if cik in rows_of), key=lambda rows: filed[rows[0]]):
            earlier = [rows[filed[rows] < filed[later[0]]] for rows, later in pairwise(found)]
            rows = np.concatenate([*earlier, found[-1]])
            yield ticker, {name: values[rows].tolist() for name, values in columns.items()}


def filings(company: Company) -> Iterator[tuple[int, str, list[int]]]:
    """Each filing's day, accession and rows, in the order filed. Its rows run from the oldest period to the newest."""
    filed, accessions = company["filed"], company["accession"]
    for (day, accession), rows in groupby(range(len(filed)), lambda row: (filed[row], accessions[row])):
        yield day, accession, list(rows)


def ticker_ciks(listings: pd.DataFrame) -> dict[str, list[int]]:
    """From rows of `listings`."""
    pairs = listings[["ticker", "ciks"]].dropna().drop_duplicates()
    return {ticker: [int(cik) for cik in ciks.split(",")] for ticker, ciks in pairs.to_numpy()}
