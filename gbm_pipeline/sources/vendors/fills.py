"""A broker's executions. What can be read in two ways is refused, not guessed."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline.common.money import hundredths_of
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError, some
from gbm_pipeline.sources.tables.cells import MISSING, cell_error
from gbm_pipeline.sources.tables.headings import SYNONYMS, bare
from gbm_pipeline.sources.tables.tabular import dates, numbers, read_table, tickers
from gbm_pipeline.sources.vendors.holdings import TOTAL

MOST_FILLS = 1_000_000
LARGEST = 1e13
# Headings without case, spaces or punctuation. The first pattern that one fits wins.
FILLED = r"(fill|filled|exec|executed|execution|last)"
HEADINGS = {
    "date": (
        rf"(trade|{FILLED})date",
        "date",
        r"(run|transaction|activity)date",
        rf"(date|trade|{FILLED})?time|timestamp",
    ),
    "shares": (
        rf"{FILLED}(qty|quantity|shares)|(qty|quantity|shares)(filled|executed)|filled",
        "shares",
        *SYNONYMS["shares"][:3],
        "units",
    ),
    "price": (
        rf"(avg|average)?({FILLED}|trade|t)(price|px)",
        r"(avg|average)(price|px)",
        "price",
        r"pricepershare|(unit|share)price",
    ),
    "side": (
        "side",
        r"buy(or)?sell|bs",
        "action",
        "direction",
        r"(trade|transaction|order)side|trans(action)?(code|type)",
    ),
    "id": (r"(ib)?(exec|execution|fill)id", r"(trade|transaction)id", "id"),
}
REQUIRED = ("date", "shares", "price")
WHOSE = r"(total|ib|broker|other|reg|sec|exchange)?"
FEES = rf"{WHOSE}(comm|commissions?|fees?|charges|brokerage|tax|taxes|stampduty|and)+(paid|usd)?"
SIGNED_AS_CASH = r"ibcommission|commfee"
"""Interactive Brokers writes a fee as a negative number, and a rebate as a positive one."""
BUY = r"b|bot|bc|btc|bto|cover(ed)?|purchase|(you )?(buy|bought)\b.*|short cover"
SELL = r"s|sld|ss|stc|sto|short(ed)?( sale| sell)?|sshort|sale|(you )?(sell|sold)\b.*"
ONLY = {
    "status": r"(partial(ly)? ?)?(filled|fill|executed)|partial|complete(d)?|done|settled",
    "assetclass|sectype|securitytype": r"stk|stocks?|equity|equities|common( stock)?|etfs?|adr",
    "levelofdetail": "execution",
}
"""Where a file has such a column, a row that says anything else is not the execution of a stock."""


class Fills(NamedTuple):
    rows: pd.DataFrame
    """Columns: date, ticker, shares (negative for a sale), price, fees, id."""
    notes: list[str]


def read_fills(path: Path, data: Data, closes: Mapping[str, float] | None = None) -> Fills:
    """The source's newest `closes`, by ticker, tell pence from pounds."""
    table = read_table(path, ["ticker"], None, data, short_rows=True)
    if len(table) > MOST_FILLS:
        raise GbmError(f"{path} has more than the limit of {MOST_FILLS:,} fills; record it in parts")
    found = _locate(list(table), path)
    words = table.astype("string").fillna("").apply(lambda cells: cells.str.strip().str.lower().str.replace("_", " "))
    words = words.mask(words.isin(MISSING) & (words.columns != "ticker"), "")
    is_total = (words[found["price"]] == "") & (
        words["ticker"].str.fullmatch(TOTAL) | words[found["date"]].str.fullmatch(TOTAL)
    )
    rows = table[~is_total & (words[[found["shares"], found["price"]]] != "").any(axis=1)]
    rows = rows[numbers(rows[found["shares"]], path) != 0]
    others = int((words["ticker"].drop(rows.index)[~is_total] != "").sum())
    if rows.empty:
        return Fills(pd.DataFrame(), [])
    words = words.loc[rows.index]
    _refuse_other_business(words, data, path)

    fills = pd.DataFrame(
        {
            "date": dates(rows[found["date"]], path),
            "ticker": tickers(rows["ticker"], path).astype(str),
            "shares": _signed(numbers(rows[found["shares"]], path), words, found.get("side"), path),
            "price": numbers(rows[found["price"]], path),
            "fees": _fees(rows, path),
            "id": rows[found["id"]].astype(str).str.strip().where(words[found["id"]] != "", "")
            if "id" in found
            else "",
        }
    )
    fills["price"] *= _price_unit(fills, data, closes or {})
    for name in REQUIRED:
        if len(blank := fills["ticker"][fills[name].isna()]):
            raise GbmError(f"{path} has a fill of {blank.iloc[0]} with no {name}; fill it in or remove it")
    sizes = fills[["shares", "price", "fees"]].abs()
    if len(odd := fills["ticker"][(fills["price"] < 0) | (sizes > LARGEST).any(axis=1)]):
        raise GbmError(f"{path} has a fill of {odd.iloc[0]} with a negative price or an impossible size; correct it")
    again = fills.duplicated() & (fills["id"] != "")
    notes = [f"Rows without a fill, such as dividends or cancelled orders, were left out: {others:,}."] * bool(others)
    notes += [f"Rows that repeat another, id and all, count once: {again.sum():,}."] * bool(again.any())
    return Fills(fills[~again], notes)


def _price_unit(fills: pd.DataFrame, data: Data, closes: Mapping[str, float]) -> float:
    """Brokers give London's prices in pence or in pounds, and may call either GBP."""
    ratio = (fills["price"] / fills["ticker"].map(closes).astype(float)).dropna()
    if ratio.empty or not hundredths_of(data.money):
        return data.price_unit
    return 0.01 if ratio.median() > 10 else 1.0


def _locate(headings: list[str], path: Path) -> dict[str, str]:
    found = {}
    for name, patterns in HEADINGS.items():
        if fitting := [heading for pattern in patterns for heading in headings if re.fullmatch(pattern, bare(heading))]:
            found[name] = fitting[0]
        elif name in REQUIRED:
            raise GbmError(f"{path} has no column {name!r}; it has {some(headings, 12)}")
    return found


def _refuse_other_business(words: pd.DataFrame, data: Data, path: Path) -> None:
    currencies = {
        "(trade|price)?currency(primary)?|ccy": f"{data.money}|{hundredths_of(data.money) or data.money}".lower()
    }
    for heading, allowed in (ONLY | currencies).items():
        for cells in (words[name] for name in words if re.fullmatch(heading, bare(name))):
            if len(odd := cells[(cells != "") & ~cells.str.fullmatch(allowed)]):
                problem = f"is not the execution of a stock in {data.money}; remove such rows"
                raise cell_error(cells, path, odd.iloc[0], problem)


def _signed(shares: pd.Series, words: pd.DataFrame, heading: str | None, path: Path) -> pd.Series:
    """The side may stand under any heading. Without one, a sale is a negative number."""
    if heading is None:
        telling = [name for name in words.columns[1:] if words[name].str.fullmatch(SELL).any()]
        heading = next((name for name in telling if words[name].str.fullmatch(f"{BUY}|{SELL}").all()), None)
        if heading is None and telling and not (shares < 0).any():
            raise GbmError(f"{path}: the column {telling[0]!r} may give the side; call it side, or remove it")
    if heading is None:
        return shares
    side = words[heading]
    is_buy, is_sale = side.str.fullmatch(BUY), side.str.fullmatch(SELL)
    if len(odd := side[~(is_buy | is_sale) & ((side != "") | (is_sale & (shares > 0)).any())]):
        raise cell_error(side, path, odd.iloc[0], "is no side; write buy, sell, short or cover, or remove the row")
    if len(odd := words["ticker"][is_buy & (shares < 0)]):
        raise GbmError(f"{path} buys a negative number of {odd.iloc[0].upper()}; mend the side or the sign")
    return shares.mask(is_sale.astype(bool), -shares.abs())


def _fees(rows: pd.DataFrame, path: Path) -> pd.Series:
    """Commissions, fees and taxes add up, unless a column holds their total."""
    named = [name for name in rows if re.fullmatch(FEES, bare(name))]
    total = pd.Series(0.0, rows.index)
    for name in [name for name in named if bare(name).startswith("total")][:1] or named:
        paid = numbers(rows[name], path).fillna(0)
        if re.fullmatch(SIGNED_AS_CASH, bare(name)) and (paid < 0).any():
            paid = -paid
        elif (paid < 0).any() and (paid > 0).any():
            raise GbmError(f"{path} has {name} of both signs; write what you paid, and record rebates with --income")
        else:
            paid = np.abs(paid)
        total += paid
    return total.round(6)
