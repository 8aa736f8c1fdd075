"""Within each filing and period, the best tag for each field."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import pandas as pd

from gbm_pipeline.fundamentals import tags

PERIOD = ["cik", "filed", "accession", "end", "start"]
# A new holding company first files as an empty shell.
SHELL_ASSETS = 100_000
Tagged = Callable[[str], np.ndarray]


def tagged_periods(facts: pd.DataFrame) -> tuple[pd.DataFrame, Tagged]:
    """One row per filing and period, in the order filed, and a function from a tag to its value on each row.

    Only 10-Ks, 10-Qs and their amendments count. A balance has `start` equal to `end`. The fiscal year, period and
    frame labels describe the filing rather than the fact, and are never used.
    """
    facts = facts[facts["form"].isin(tags.PERIODIC_FORMS) & (facts["end"] <= facts["filed"]) & facts["value"].notna()]
    facts = facts.assign(start=facts["start"].fillna(facts["end"]), accession=facts["accession"].astype(str))
    row = facts.groupby(PERIOD, sort=True).ngroup().to_numpy()
    periods = facts[PERIOD].iloc[np.unique(row, return_index=True)[1]].reset_index(drop=True)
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


def revenue(tagged: Tagged) -> np.ndarray:
    """The first tag that is there, unless it is plainly only a part.

    It is a part if another is over twice as large, or if another is well above it and equals operating income plus
    total costs. The largest is not simply taken, since it may be gross of rebates or excise.
    """
    totals = [*map(tagged, tags.TOTAL_REVENUE), np.add(*map(tagged, tags.BANK_REVENUE_PARTS)), *map(tagged, tags.SALES)]
    totals.append(_sum_of_known(*map(tagged, tags.SALES_PARTS)))
    industry = [*map(tagged, tags.INDUSTRY_REVENUE)]
    chosen = first_known(*totals, tagged(tags.SALES_WITH_TAX), *industry)
    largest = np.fmax.reduce([*totals, *industry])
    implied = tagged("OperatingIncomeLoss") + tagged("CostsAndExpenses")
    confirmed = (largest > 1.1 * chosen) & (np.abs(largest - implied) < 0.005 * largest)
    chosen = np.where((largest > 2 * chosen) | confirmed, largest, chosen)
    return np.where(chosen >= 0, chosen, np.nan)


def gross_profit(tagged: Tagged, sales: np.ndarray) -> np.ndarray:
    # The smaller of two cost tags is one line of the larger.
    cost = np.fmax.reduce([*map(tagged, tags.COST), _sum_of_known(*map(tagged, tags.COST_PARTS))])
    return first_known(tagged("GrossProfit"), sales - first_known(cost, tagged(tags.COST_BEFORE_DEPRECIATION)))


def statements(facts: pd.DataFrame) -> pd.DataFrame:
    """One row per filing and period, with each field and each witness to the share count."""
    periods, tagged = tagged_periods(facts)
    sales, assets = revenue(tagged), tagged("Assets")
    net_income = first_known(*map(tagged, tags.NET_INCOME))
    per_share = first_known(*map(tagged, tags.EARNINGS_PER_SHARE))
    return periods.assign(
        revenue=sales,
        net_income=net_income,
        operating_cash_flow=first_known(*map(tagged, tags.OPERATING_CASH_FLOW)),
        gross_profit=gross_profit(tagged, sales),
        total_assets=np.where(assets >= SHELL_ASSETS, assets, np.nan),
        equity=np.where(assets < SHELL_ASSETS, np.nan, first_known(*map(tagged, tags.EQUITY))),
        cover_shares=tagged(tags.COVER_SHARES),
        balance_sheet_shares=tagged(tags.BALANCE_SHEET_SHARES),
        average_shares=first_known(*map(tagged, tags.AVERAGE_SHARES)),
        implied_shares=net_income / np.where(np.abs(per_share) >= 0.02, per_share, np.nan),
    )
