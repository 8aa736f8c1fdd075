"""Within each filing and period, the best value for each field. Tags check one another, since any may be misused."""

import numpy as np

from gbm_pipeline.common.arrays import day_numbers
from gbm_pipeline.fundamentals import tags
from gbm_pipeline.fundamentals.periods import Periods, first_known

SMALL_COST = 0.25
"""A cost of sales under this share of all costs may be a side line's."""
ACCOUNTED_FOR = 0.78
"""It is not, if research and overheads bring it up to this share."""


def _sum_of_known(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return first_known(a + b, a, b)


def _within(amount: np.ndarray, other: np.ndarray, tolerance: float = 0.005) -> np.ndarray:
    return np.abs(amount - other) < tolerance * np.abs(amount)


def _total_costs(tagged: Periods) -> np.ndarray:
    total = tagged("CostsAndExpenses")
    return np.where(total >= 0, total, np.nan)


def revenue(tagged: Periods, net_income: np.ndarray) -> np.ndarray:
    """As tagged. Without a tag, operating income plus total costs."""
    income, total, operating = tagged("OperatingIncomeLoss"), _total_costs(tagged), tagged("OperatingExpenses")
    # Some filers' `CostsAndExpenses` adds interest to their operating total.
    implied = income + np.where(operating > 0.8 * total, operating, total)
    sales = _tagged_revenue(tagged, implied, net_income)
    # `OperatingExpenses` is all costs at some companies and leaves out the cost of sales at others.
    is_all_costs = np.where(np.isnan(sales + income + operating), np.nan, _within(sales, income + operating))
    is_all_costs = tagged.as_last_filed(tagged.filing_max(is_all_costs)) == 1
    implied = first_known(implied, np.where(is_all_costs, income + operating, np.nan))
    is_absent = np.isnan(sales) | ((sales == 0) & (implied > 0.1 * np.abs(income)))
    return np.where(is_absent & (implied >= 0), implied, sales)


def _tagged_revenue(tagged: Periods, implied: np.ndarray, net_income: np.ndarray) -> np.ndarray:
    """The first tag that is there, unless it is plainly only a part.

    It is a part if another is over twice as large, or if another is well above it and the costs confirm that one. The
    largest is not simply taken, since it may be gross of rebates, excise or hedging losses.
    """
    totals = [*map(tagged, tags.TOTAL_REVENUE), np.add(*map(tagged, tags.BANK_REVENUE_PARTS)), *map(tagged, tags.SALES)]
    totals.append(_sum_of_known(*map(tagged, tags.SALES_PARTS)))
    # Investment losses can take an insurer's total below its premiums, so those stand in only for a missing total.
    premiums = np.where(np.isnan(first_known(*totals[:3])), tagged(tags.PREMIUMS), np.nan)
    # An industry's tag that is dwarfed by net income is a side line's.
    industry = [
        np.where(4 * tagged.filing_max(part) < tagged.filing_max(net_income), np.nan, part)
        for part in (*map(tagged, tags.INDUSTRY_REVENUE), premiums)
    ]
    first = first_known(*totals, tagged(tags.SALES_WITH_TAX), *industry)
    largest = np.fmax.reduce([*totals, *industry])
    # If the total exceeds sales in another period of the filing, then losses have taken it below them in this one.
    is_net = tagged.filing_max(totals[0] > np.fmax.reduce(totals[1:])) & (np.abs(totals[0]) > 0)
    is_part = (largest > 2 * first) | ((largest > 1.1 * first) & _within(largest, implied))
    chosen = np.where(is_part, largest, first)
    stands = _within(first, implied) | (is_net & is_part & ~_within(largest, implied))
    return np.where(stands, first, np.where(chosen >= 0, chosen, np.nan))


def gross_profit(tagged: Periods, sales: np.ndarray, net_income: np.ndarray) -> np.ndarray:
    """As tagged, else revenue less its cost. An insurer that also sells goods or services has claims as a cost too."""
    # The smaller of two cost tags is one line of the larger.
    cost = np.fmax.reduce([*map(tagged, tags.COST), _sum_of_known(*map(tagged, tags.COST_PARTS))])
    claims = np.fmax.reduce([*map(tagged, tags.CLAIMS)])
    cost = first_known(cost, *map(tagged, tags.COST_BEFORE_DEPRECIATION))
    operating_costs = sales - tagged("OperatingIncomeLoss")
    includes_claims = (cost == tagged(tags.COST[0])) & (cost > claims) | (cost + claims > operating_costs)
    cost = cost + np.where(includes_claims, 0, np.nan_to_num(claims))

    all_costs = np.fmin(first_known(operating_costs, _total_costs(tagged), sales - net_income), sales)
    overheads = first_known(tagged(tags.OVERHEADS), _sum_of_known(*map(tagged, tags.OVERHEAD_PARTS)))
    named = cost + np.nan_to_num(overheads) + np.nan_to_num(first_known(*map(tagged, tags.RESEARCH)))
    # One verdict for a filing, since a write-off can swamp a single period.
    is_whole = tagged.filing_max((cost >= SMALL_COST * all_costs) | (named >= ACCOUNTED_FOR * all_costs))
    return first_known(tagged("GrossProfit"), np.where(is_whole, sales - cost, np.nan))


def derived_operating_income(tagged: Periods, sales: np.ndarray) -> np.ndarray:
    """From totals alone: gross profit less operating expenses, else revenue less costs and expenses."""
    return first_known(tagged("GrossProfit") - tagged("OperatingExpenses"), sales - _total_costs(tagged))


def net_income(tagged: Periods) -> np.ndarray:
    """The parent's, unless the other two ways to it agree with each other and not with that tag."""
    parent, common, whole, minority = map(tagged, tags.NET_INCOME)
    rest = whole - np.nan_to_num(minority)
    is_mistagged = _within(rest, common, 0.25) & ~_within(rest, parent, 0.5) & ~np.isnan(parent)
    return np.where(is_mistagged, rest, first_known(parent, common, rest))


def equity(tagged: Periods) -> np.ndarray:
    """The parent's, else the whole less minority holders'. If always a sliver of that, the tag is on one line."""
    parent, whole, minority = map(tagged, tags.EQUITY)
    rest = whole - np.nan_to_num(minority)
    is_mistagged = (rest > 0) & ~tagged.filing_max(np.abs(parent) >= 0.03 * rest)
    return np.where(is_mistagged, rest, first_known(parent, rest))


def capital_expenditure(tagged: Periods) -> np.ndarray:
    """From one tag throughout a filing, or a quarter and its year to date would mean different things."""
    amounts = [np.abs(tagged(tag)) for tag in tags.CAPITAL_EXPENDITURE]
    end = day_numbers(tagged.rows["end"])
    is_newest = end == tagged.filing_max(np.where(np.isnan(first_known(*amounts)), np.nan, end))
    in_use = [tagged.filing_max(is_newest & (amount > 0)) for amount in amounts]
    return np.select(in_use, amounts, first_known(*amounts))
