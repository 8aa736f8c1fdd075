"""Within each filing and period, the best tag for each field."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd

from gbm_pipeline.fundamentals import tags
from gbm_pipeline.fundamentals.ledger import YEAR_DAYS

PERIOD = ["cik", "filed", "accession", "end", "start"]
EMPTY_ASSETS = 100_000
SHELL_ASSETS = 25_000_000
LEAST_COST_SHARE = 0.06
Tagged = Callable[[str], np.ndarray]
Company = dict[str, list[Any]]


def tagged_periods(facts: pd.DataFrame) -> tuple[pd.DataFrame, Tagged]:
    """One row per filing and period, in the order filed, and a function from a tag to its value on each row.

    Only 10-Ks, 10-Qs and their amendments count. A balance has `start` equal to `end`. The fiscal year, period and
    frame labels describe the filing rather than the fact, and are never used.
    """
    facts = facts[facts["form"].isin(tags.PERIODIC_FORMS) & (facts["end"] <= facts["filed"]) & facts["value"].notna()]
    facts = facts.assign(start=facts["start"].fillna(facts["end"]), accession=facts["accession"].astype(str))
    row = facts.groupby(PERIOD, sort=True).ngroup().to_numpy()
    periods = facts[[*PERIOD, "form"]].iloc[np.unique(row, return_index=True)[1]].reset_index(drop=True)
    value, rows_of = facts["value"].to_numpy(), facts.groupby("tag", observed=True).indices

    def tagged(tag: str) -> np.ndarray:
        column = np.full(len(periods), np.nan)
        if tag in rows_of:
            np.fmax.at(column, row[rows_of[tag]], value[rows_of[tag]])
        return column

    return periods, tagged


def first_known(*columns: np.ndarray) -> np.ndarray:
    return reduce(lambda best, other: np.where(np.isnan(best), other, best), columns)


def _sum_of_known(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return first_known(a + b, a, b)


def _revenue_from_costs(tagged: Tagged) -> np.ndarray:
    """Operating income plus total costs. Some filers' `CostsAndExpenses` adds interest to their operating total."""
    total, operating = tagged("CostsAndExpenses"), tagged("OperatingExpenses")
    return tagged("OperatingIncomeLoss") + np.where(operating > 0.8 * total, operating, total)


def revenue(tagged: Tagged) -> np.ndarray:
    """The first tag that is there, unless it is plainly only a part; without any, operating income plus total costs.

    It is a part if another is over twice as large, or if another is well above it and the costs confirm that one. The
    largest is not simply taken, since it may be gross of rebates, excise or hedging losses.
    """
    totals = [*map(tagged, tags.TOTAL_REVENUE), np.add(*map(tagged, tags.BANK_REVENUE_PARTS)), *map(tagged, tags.SALES)]
    totals.append(_sum_of_known(*map(tagged, tags.SALES_PARTS)))
    # Investment losses can take an insurer's total below its premiums, so those stand in only for a missing total.
    premiums = np.where(np.isnan(first_known(*totals[:3])), tagged(tags.PREMIUMS), np.nan)
    industry = [*map(tagged, tags.INDUSTRY_REVENUE), premiums]
    first = first_known(*totals, tagged(tags.SALES_WITH_TAX), *industry)
    largest, implied = np.fmax.reduce([*totals, *industry]), _revenue_from_costs(tagged)

    def confirmed(amount: np.ndarray) -> np.ndarray:
        return np.abs(amount - implied) < 0.005 * np.abs(amount)

    is_part = (largest > 2 * first) | ((largest > 1.1 * first) & confirmed(largest))
    chosen = first_known(np.where(is_part, largest, first), implied)
    return np.where(confirmed(first), first, np.where(chosen >= 0, chosen, np.nan))


def gross_profit(tagged: Tagged, sales: np.ndarray) -> np.ndarray:
    """As tagged, else revenue less its cost. An insurer that also sells goods or services has claims as a cost too."""
    # The smaller of two cost tags is one line of the larger.
    cost = np.fmax.reduce([*map(tagged, tags.COST), _sum_of_known(*map(tagged, tags.COST_PARTS))])
    claims = np.fmax.reduce([*map(tagged, tags.CLAIMS)])
    cost = first_known(cost, tagged(tags.COST_BEFORE_DEPRECIATION))
    all_costs = sales - tagged("OperatingIncomeLoss")
    includes_claims = (cost == tagged(tags.COST[0])) & (cost > claims) | (cost + claims > all_costs)
    cost = cost + np.where(includes_claims, 0, np.nan_to_num(claims))
    # A sliver of all costs is the cost of a side line. Heavy losses are left aside: research can dwarf a true cost.
    is_sliver = cost < LEAST_COST_SHARE * np.minimum(all_costs, sales)
    return first_known(tagged("GrossProfit"), np.where(is_sliver, np.nan, sales - cost))


def _filing_max(periods: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    """For each row, the largest of `values` in its filing."""
    return pd.Series(values).groupby(periods["filing"]).transform("max").to_numpy()


def statements(facts: pd.DataFrame) -> pd.DataFrame:
    """One row per filing and period, with each field and each witness to the share count. Dates are day numbers."""
    periods, tagged = tagged_periods(facts)
    periods["filing"] = periods.groupby(PERIOD[:3]).ngroup()
    start, end = day_numbers(periods["start"]), day_numbers(periods["end"])
    # A 10-Q states last year's revenue only in a note on some part of it.
    own_end = _filing_max(periods, np.where(end > start, end, np.nan))
    in_a_note = periods["form"].isin(("10-Q", "10-Q/A")).to_numpy() & (end - start >= YEAR_DAYS.start) & (end < own_end)
    sales, assets = np.where(in_a_note, np.nan, revenue(tagged)), tagged("Assets")
    equity = first_known(*map(tagged, tags.EQUITY))
    net_income = first_known(*map(tagged, tags.NET_INCOME))
    per_share = first_known(*map(tagged, tags.EARNINGS_PER_SHARE))
    table = periods.assign(
        filed=day_numbers(periods["filed"]),
        start=start,
        end=end,
        revenue=sales,
        net_income=net_income,
        operating_cash_flow=first_known(*map(tagged, tags.OPERATING_CASH_FLOW)),
        capital_expenditure=np.abs(first_known(*map(tagged, tags.CAPITAL_EXPENDITURE))),
        gross_profit=gross_profit(tagged, sales),
        tagged_operating_income=tagged("OperatingIncomeLoss"),
        derived_operating_income=derived_operating_income(tagged, sales),
        total_assets=np.where(assets >= EMPTY_ASSETS, assets, np.nan),
        equity=np.where(assets < EMPTY_ASSETS, np.nan, equity),
        cover_shares=tagged(tags.COVER_SHARES),
        balance_sheet_shares=tagged(tags.BALANCE_SHEET_SHARES),
        average_shares=first_known(*map(tagged, tags.AVERAGE_SHARES)),
        implied_shares=net_income / np.where(np.abs(per_share) >= 0.02, per_share, np.nan),
    )
    # A new holding company first files as a shell: no sales, few assets and no capital.
    most_assets, most_equity, most_sales = (_filing_max(periods, values) for values in (assets, equity, sales))
    is_shell = (most_assets < SHELL_ASSETS) & (most_equity < 0.01 * most_assets) & ~(most_sales > 0)
    # With next to no assets it is a shell too, or has given millions as dollars.
    return table[~(is_shell | (most_assets < EMPTY_ASSETS))]


def derived_operating_income(tagged: Tagged, sales: np.ndarray) -> np.ndarray:
    """From totals alone: gross profit less operating expenses, else revenue less costs and expenses."""
    return first_known(tagged("GrossProfit") - tagged("OperatingExpenses"), sales - tagged("CostsAndExpenses"))


def day_numbers(dates: pd.Series | np.ndarray) -> np.ndarray:
    return np.asarray(dates).astype("datetime64[D]").view(np.int64)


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
