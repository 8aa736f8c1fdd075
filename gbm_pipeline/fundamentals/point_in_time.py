"""Replays a company's filings in the order filed, and reads off what stood at each month's close."""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import day_numbers
from gbm_pipeline.fundamentals.ledger import YEAR_DAYS, Ledger, Value
from gbm_pipeline.fundamentals.shares import (
    hides_a_reverse_split,
    is_copied_from_last_year,
    is_share_split,
    is_too_low,
    trusted_count,
)
from gbm_pipeline.fundamentals.statements import Company, companies, filings, statements
from gbm_pipeline.fundamentals.tags import BALANCES, FILED_FIELDS, FLOWS, VALUE_FIELDS

EXPIRY_DAYS = 456
"""A value is dropped this long after its period ends: a year, and a quarter's grace for a late annual report."""
CURRENT_COUNT_DAYS = 100
COUNTS = ("cover_shares", "balance_sheet_shares", "average_shares")
Splits = Sequence[tuple[int, float]]


def point_in_time(
    facts: pd.DataFrame, ciks: Mapping[str, Sequence[int]], splits: pd.DataFrame, as_of: np.ndarray
) -> pd.DataFrame:
    """One row per ticker and `as_of` day, from filings made strictly before that day.

    `splits` has ticker, date and ratio. Share counts are on the basis of the `as_of` day.
    """
    return _values_of(companies(statements(facts), ciks), splits, as_of)


def from_figures(figures: pd.DataFrame, splits: pd.DataFrame, as_of: np.ndarray) -> pd.DataFrame:
    """The same from a vendor's table: ticker, filed, start, end and the fields, oldest first."""
    days = {name: day_numbers(figures[name]) for name in ("filed", "start", "end")}
    table = figures.assign(**days, accession="table")
    return _values_of(((name, rows.to_dict("list")) for name, rows in table.groupby("ticker")), splits, as_of)


def _values_of(named: Iterable[tuple[str, Company]], splits: pd.DataFrame, as_of: np.ndarray) -> pd.DataFrame:
    splits_of: dict[str, list[tuple[int, float]]] = {}
    breaks_of: dict[str, list[int]] = {}
    for ticker, day, ratio in zip(splits["ticker"], day_numbers(splits["date"]), splits["ratio"], strict=True):
        if is_share_split(ratio):
            splits_of.setdefault(ticker, []).append((int(day), ratio))
        elif hides_a_reverse_split(ratio):
            breaks_of.setdefault(ticker, []).append(int(day))

    parts = []
    for ticker, company in named:
        part = _read_off(company, splits_of.get(ticker, []), breaks_of.get(ticker, []), day_numbers(as_of))
        parts.append({"ticker": np.full(len(as_of), ticker, object), "as_of": as_of, **part})
    names = ["ticker", "as_of", *VALUE_FIELDS, *(f"{field}_filings" for field in FILED_FIELDS)]
    frame = pd.DataFrame({name: np.concatenate([part[name] for part in parts] or [np.empty(0)]) for name in names})
    return frame.dropna(subset=list(FILED_FIELDS), how="all")


def _split_factor(splits: Splits, day: Any) -> Any:
    """Shares on `day` for each share held before all of the splits."""
    return math.prod((ratio ** (day >= when) for when, ratio in splits), start=1.0)


def _read_off(company: Company, splits: Splits, breaks: Sequence[int], days: np.ndarray) -> dict[str, np.ndarray]:
    filed, states = zip((-(10**6), {}), *_replay(company, splits, breaks), strict=True)
    at = np.searchsorted(filed, days) - 1
    columns: dict[str, np.ndarray] = {}
    nothing = Value(np.nan, 0, ())
    for field in VALUE_FIELDS:
        values = [state.get(field) or nothing for state in states]
        expired = days - np.array([value.end for value in values])[at] > EXPIRY_DAYS
        columns[field] = np.where(expired, np.nan, np.array([value.amount for value in values])[at])
        if field in FILED_FIELDS:
            names = np.array(["; ".join(dict.fromkeys(value.filings)) or None for value in values], object)
            columns[f"{field}_filings"] = np.where(expired, None, names[at])  # type: ignore[call-overload]
    for field in ("shares", "shares_year_ago"):
        columns[field] = columns[field] * _split_factor(splits, days)
    return columns


def _replay(company: Company, splits: Splits, breaks: Sequence[int]) -> Iterator[tuple[int, dict[str, Value | None]]]:
    """The day of each filing, and every field's value once it is in. Counts are kept on the pre-split basis.

    From a day in `breaks`, earlier counts say nothing.
    """
    ledgers = {field: Ledger() for field in (*FLOWS, *BALANCES)}
    starts, ends = company["start"], company["end"]
    state: dict[str, Value | None] = {}
    counts: list[Value] = []
    eves: list[tuple[int, str, list[int]]] = [(day - 1, "", []) for day in sorted(breaks)]
    for filed, accession, rows in heapq.merge(filings(company), eves, key=lambda event: event[0]):
        if not rows:
            state, counts = state | {"shares": None, "shares_year_ago": None}, []
        label = f"{accession} filed {np.datetime64(filed, 'D')}"
        state, newest = dict(state), 0
        for field, ledger in ledgers.items():
            amounts = company[field]
            if not (reported := [row for row in rows if not math.isnan(amounts[row])]):
                continue
            newest = max(newest, ends[reported[-1]])
            for row in reported:
                ledger.file(starts[row], ends[row], amounts[row], label)
            state |= _summarise(field, ledger)
        state |= _left_behind(state)
        factor = _split_factor(splits, filed)
        previous = counts[-1] if counts and filed - counts[-1].end <= EXPIRY_DAYS else None
        if "shares" in company:
            found = _given_count(company, rows, splits, previous)
        else:
            found = _share_count(company, rows, newest, previous and previous.amount * factor)
        if found and (previous is None or found[1] >= previous.end - CURRENT_COUNT_DAYS // 2):
            counts.append(Value(found[0] / factor, found[1], (label,)))
            year_ago = [count for count in counts if abs(found[1] - 365 - count.end) <= 45]
            state["shares"] = counts[-1]
            state["shares_year_ago"] = year_ago[-1]._replace(end=found[1]) if year_ago else None
        yield filed, state


def _summarise(field: str, ledger: Ledger) -> dict[str, Value | None]:
    if field in BALANCES:
        latest = ledger.latest_balance()
        before = latest and ledger.balance_near(latest.end - 365)
        return {field: latest, f"{field}_year_ago": latest and before and before._replace(end=latest.end)}
    year = ledger.latest_year()
    change = ledger.quarter_change(year) if year and f"{field}_change" in VALUE_FIELDS else None
    return {
        f"{field}_ttm": year,
        f"{field}_change": Value(change, year.end, ()) if year and change is not None else None,
    }


def _left_behind(state: Mapping[str, Value | None]) -> dict[str, None]:
    """Flows a whole year older than another. The company has stopped giving them, and may have changed since."""
    ends = {flow: year.end for flow in FLOWS if (year := state.get(f"{flow}_ttm"))}
    old = [flow for flow, end in ends.items() if max(ends.values()) - end >= YEAR_DAYS.start]
    return {f"{flow}_{part}": None for flow in old for part in ("ttm", "change")}


def _given_count(company: Company, rows: list[int], splits: Splits, previous: Value | None) -> tuple[float, int] | None:
    """A table's newest count and its date. The count before tells whether it includes a split since that date."""
    row = next((row for row in reversed(rows) if company["shares"][row] > 0), None)
    if row is None:
        return None
    count, end = company["shares"][row], company["end"][row]
    then, now = (_split_factor(splits, day) for day in (end, company["filed"][row]))
    if previous and abs(math.log(count / then / previous.amount)) < abs(math.log(count / now / previous.amount)):
        count *= now / then
    return count, end


def _share_count(
    company: Company, rows: list[int], period_end: int, previous: float | None
) -> tuple[float, int] | None:
    """The filing's trusted count and its date."""
    newest: dict[str, int] = {}
    for name in (*COUNTS, "implied_shares"):
        row = next((row for row in reversed(rows) if not math.isnan(company[name][row])), None)
        if row is not None and company["end"][row] >= period_end - CURRENT_COUNT_DAYS:
            newest[name] = row
    counts = {name: company[name][row] for name, row in newest.items()}
    implied = counts.pop("implied_shares", None)
    balances = [count for row in rows if (count := company["balance_sheet_shares"][row]) > 0]
    if is_copied_from_last_year(counts.get("cover_shares"), balances, previous):
        del counts["cover_shares"]
    if "average_shares" in counts:
        # A year's average lags buybacks and issues, so it is weighed against the filing before.
        row = newest["average_shares"]
        recent = previous if company["end"][row] - company["start"][row] in YEAR_DAYS else None
        cover, *others = (counts.get(name) for name in COUNTS)
        is_falling = is_too_low(counts["average_shares"], [previous])
        if cover and not is_falling and is_too_low(cover, [*others, recent]):
            del counts["cover_shares"]  # It gives one share class, or is mistyped.
        if len(counts) == 1 and recent and is_falling:
            return None
    count = trusted_count(list(counts.values()), implied, previous)
    return (count, max(company["end"][newest[name]] for name in counts or newest)) if count else None
