"""Filings to discrete quarters as originally filed, and the check of four quarters against their year."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline.forecasts.columns import FLOWS, QUARTER_VALUES, TARGETS
from gbm_pipeline.fundamentals.ledger import QUARTER_DAYS, YEAR_DAYS, Ledger
from gbm_pipeline.fundamentals.periods import first_known
from gbm_pipeline.fundamentals.statements import Company, companies, filings, statements

SAME_QUARTER_DAYS = 60
RECAST = 0.015
"""A recast of more than this share of a period changes its basis."""
RECONCILED = 0.01
Period = tuple[int, int]
COLUMNS = [
    *("ticker", "period_start", "period_end", "filed", "accession", "form", "is_newest", "operating_income_derived"),
    *QUARTER_VALUES,
    *(f"{target}_{part}" for target in TARGETS for part in ("gap", "check")),
]


class Quarter(NamedTuple):
    """Days are day numbers, and `values` has each of `QUARTER_VALUES`."""

    period_start: int
    period_end: int
    filed: int
    accession: str
    form: str
    is_newest: bool
    operating_income_derived: bool
    values: dict[str, float]
    reconciliation: dict[str, float | str]


def _amount(ledger: Ledger, start: int, end: int) -> float:
    value = ledger.period(start, end)
    return value.amount if value else math.nan


class Flow:
    """One field of one company: each period as first filed, as last filed, and as the current filing has it."""

    def __init__(self) -> None:
        self.first, self.latest, self.current = Ledger(), Ledger(), Ledger()
        self._recasts = Ledger()

    def file(self, amounts: Mapping[Period, float]) -> None:
        self.current = Ledger()
        for (start, end), amount in amounts.items():
            self.current.file(start, end, amount, "")
            self.latest.file(start, end, amount, "")
        for (start, end), amount in amounts.items():
            if self.first.period(start, end) is None:
                self.first.file(start, end, amount, "")
                self._recasts.file(start, end, self._recast(start - 365, end - 365), "")

    def quarter(self, start: int, end: int, year_start: int | None) -> float:
        """As the current filing reports it; else its year to date less the part before, if both are on one basis."""
        reported = _amount(self.current, start, end)
        if year_start is None:
            return reported
        whole, before = _amount(self.current, year_start, end), _amount(self.current, year_start, start - 1)
        # Some filers put the year's figure under the fourth quarter's dates as well.
        if not math.isnan(reported) and reported != whole:
            return reported
        if math.isnan(before) and not self._basis_changed(year_start, start - 1, end):
            before = _amount(self.latest, year_start, start - 1)
        return whole - before

    def was_recast(self, start: int, end: int) -> bool:
        """Whether the period's own filing recast the same period of the year before."""
        return abs(_amount(self._recasts, start, end)) > RECONCILED / 2 * abs(_amount(self.first, start, end))

    def _recast(self, start: int, end: int) -> float:
        return _amount(self.current, start, end) - _amount(self.first, start, end)

    def _basis_changed(self, year_start: int, earlier_end: int, end: int) -> bool:
        """Each filing shows its basis in how it recasts the year before. A disposal in between makes them differ."""
        now, then = self._recast(year_start - 365, end - 365), _amount(self._recasts, year_start, earlier_end)
        # Twelve months of recast are more than nine, and a disposed business has seasons of its own.
        mismatch = abs(now * (earlier_end - year_start) / (end - year_start) - (0 if math.isnan(then) else then))
        original = _amount(self.first, year_start - 365, end - 365)
        return mismatch > max(RECAST * abs(original), min(0.35 * abs(now), 0.05 * abs(original + now)))


def quarterly_panel(facts: pd.DataFrame, ciks: Mapping[str, Sequence[int]]) -> pd.DataFrame:
    """One row per ticker and quarter, from the earliest filing that gives it. No later filing changes a row.

    `is_newest` marks a filing's own quarter, as against the comparatives in a company's first filings. A `_year_ago`
    is the same quarter of the year before on this filing's basis. Fourth quarters carry the reconciliation.
    """
    table = statements(facts)
    tagged, derived = (table[f"{kind}_operating_income"].to_numpy() for kind in ("tagged", "derived"))
    table = table.assign(
        operating_income=first_known(tagged, derived), is_derived=np.isnan(tagged) & ~np.isnan(derived)
    )
    rows = [
        {"ticker": ticker, **quarter._asdict(), **quarter.values, **quarter.reconciliation}
        for ticker, company in companies(table, ciks)
        for quarter in _replay(company)
    ]
    panel = pd.DataFrame(rows, columns=COLUMNS)
    days = {name: panel[name].to_numpy(int).astype("datetime64[D]") for name in ("period_start", "period_end", "filed")}
    return panel.assign(**days)


def _replay(company: Company) -> Iterator[Quarter]:
    flows = {name: Flow() for name in FLOWS}
    starts, ends = company["start"], company["end"]
    quarters: dict[int, Quarter] = {}
    for filed, accession, rows in filings(company):
        reported: set[Period] = set()
        for name, flow in flows.items():
            column = company[name]
            amounts = {(starts[row], ends[row]): column[row] for row in rows if not math.isnan(column[row])}
            flow.file(amounts)
            reported.update(amounts)
        assets = {ends[row]: company["total_assets"][row] for row in rows if starts[row] == ends[row]}
        own_end = max((end for _, end in reported), default=0)
        for end in sorted({end for _, end in reported} - quarters.keys()):
            if any(abs(end - known) < SAME_QUARTER_DAYS for known in quarters):
                continue
            start, year_start = _bounds(sorted(start for start, until in reported if until == end), end, quarters)
            if start is None:
                continue
            values = _values(flows, start, end, year_start)
            # An older period with no target in it is a line of some note; its own filing may be yet to come.
            if end != own_end and all(math.isnan(values[target]) for target in TARGETS):
                continue
            is_derived = any(company["is_derived"][row] for row in rows if ends[row] == end)
            is_derived &= not math.isnan(values["operating_income"])
            form, is_newest = company["form"][rows[0]], end == own_end and end > max(quarters, default=0)
            values["total_assets"] = assets.get(end, math.nan)
            quarters[end] = Quarter(start, end, filed, accession, form, is_newest, is_derived, values, {})
            if year_start is not None and end - year_start in YEAR_DAYS and not form.startswith("10-Q"):
                year = [quarter for quarter in quarters.values() if year_start < quarter.period_end <= end]
                quarters[end].reconciliation.update(_reconcile(flows, year, year_start))
            yield quarters[end]


def _bounds(starts: list[int], end: int, quarters: Mapping[int, Quarter]) -> tuple[int | None, int | None]:
    """Where the quarter begins, and the year to date that holds it, given where the periods that end with it begin."""
    longer = [start for start in starts if QUARTER_DAYS.stop <= end - start < YEAR_DAYS.stop]
    own = [start for start in starts if end - start in QUARTER_DAYS]
    after_last = [known + 1 for known in quarters if end - known in QUARTER_DAYS] if longer else []
    # Some 10-Qs give the trailing twelve months beside the year to date, so the shortest is taken.
    year_start = longer[-1] if longer else None
    return next(iter(own + after_last), None), year_start


def _values(flows: Mapping[str, Flow], start: int, end: int, year_start: int | None) -> dict[str, float]:
    def quarter(back: int) -> dict[str, float]:
        since = year_start and year_start - back
        values = {name: flow.quarter(start - back, end - back, since) for name, flow in flows.items()}
        if values["revenue"] < 0 and flows["revenue"].current.period(start - back, end - back) is None:
            values = dict.fromkeys(values, math.nan)  # The subtraction crossed a recast that left no other trace.
        if values["capital_expenditure"] < 0:
            values["capital_expenditure"] = math.nan  # The two filings mean different things by it.
        return values | {"free_cash_flow": values["operating_cash_flow"] - values["capital_expenditure"]}

    year_ago = quarter(365)
    return quarter(0) | {f"{target}_year_ago": year_ago[target] for target in TARGETS}


def _reconcile(flows: Mapping[str, Flow], quarters: list[Quarter], year_start: int) -> dict[str, float | str]:
    """For each target, the quarters' sum less the year as a share of the year, and the verdict on that gap.

    It is `restated` if the company has itself recast these quarters or the year before. If not it is `unexplained`,
    which points to a tag that was misread.
    """
    end = max(quarter.period_end for quarter in quarters)
    found: dict[str, float | str] = {}
    for target in TARGETS:
        parts = [flows[target]] if target in flows else [flows["operating_cash_flow"], flows["capital_expenditure"]]
        amounts = [_amount(flow.current, year_start, end) for flow in parts]
        year, values = amounts[0] - sum(amounts[1:]), [quarter.values[target] for quarter in quarters]
        size = max(abs(year), *map(abs, values))
        gap = (sum(values) - year) / size if size and len(values) == 4 else math.nan
        if math.isnan(gap):
            continue
        periods = [(since, quarter.period_end) for quarter in quarters for since in (year_start, quarter.period_start)]
        recasts = (
            flow.was_recast(*period)
            or abs(_amount(flow.latest, *period) - _amount(flow.first, *period)) > RECONCILED / 4 * size
            for flow in parts
            for period in periods
        )
        verdict = "agrees" if abs(gap) <= RECONCILED else "restated" if any(recasts) else "unexplained"
        found |= {f"{target}_gap": gap, f"{target}_check": verdict}
    return found


def company_names(listings: pd.DataFrame) -> pd.DataFrame:
    """The listings that have CIKs, with a `company` column: of share classes, the ticker that was listed first."""
    listings = listings.dropna(subset="ciks").sort_values(["month", "ticker"], ignore_index=True)
    return listings.assign(company=listings.groupby("ciks")["ticker"].transform("first"))
