"""Rows of a holdings file that must not be added to the others: older statements, and lots beside their sum.

`words` holds each cell as lower-case text, under headings without case or punctuation.
"""

import re
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tables.tabular import dates

DATE_CELL = r"\d+[-/.]\w+[-/.]\d+.*|(19|20)\d\d([-/]\d\d?|[01]\d[0-3]\d)|(\d+ )?[a-z]{3,9}[ -](\d+,? )?\d{4}.*"
ANY_DATE = r"date|time|month|period|asof|^day"
LOT_DATE = r"acquir|open|purchas|bought|buy|entry|lot|holdingperiod|days"
DATE_OF_A_NAME = r"price|div|earn|expir|matur"
STATEMENT_DATE = r"asof|report|statement|position|valuation|business|snapshot|holdings"
ACCOUNT = r"(account|acct)(id|name|number|no|alias)?$|^(portfolio|broker|custodian)(id|name)?$"
TRADE_CELL = r"b|buy|bot|bought|sell|sld|sold"
SUM_CELL, LOT_CELL = r"summary|position|(sub-?)?totals?|aggregate", r"(tax ?)?lots?( ?#?\d+)?|details?"


def newest_statement(frame: pd.DataFrame, words: pd.DataFrame, path: Path) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Each account's newest statement. Positions as of several days must not add up, while lots must."""
    notes = []
    for name in sorted(words.columns[2:], key=lambda name: not re.search(STATEMENT_DATE, name)):
        if not _may_date_statements(words[name]):
            continue
        accounts = words.filter(regex=ACCOUNT).assign(any="")
        for _, rows in words[words[name] != ""].groupby([accounts[column] for column in accounts]):
            if rows[name].nunique() > 1 and _holds_statements(rows, name, path):
                written = frame[name][rows.index]
                days = dates(written + "-01" if rows[name].str.fullmatch(r"\d{4}-\d\d").all() else written, path)
                words = words.drop(_older_rows(rows, name, days, path))
                notes.append(f"{path.name} has positions as of several days; those of {days.max():%Y-%m-%d} are used.")
        if re.search(STATEMENT_DATE, name) and words[name][words[name] != ""].nunique() > 1:
            notes.append(f"The accounts in {path.name} are as of different days; each one's newest is used.")
    return words, tuple(dict.fromkeys(notes))


def _may_date_statements(column: pd.Series) -> bool:
    cells, heading = column[column != ""], str(column.name)
    is_dated = cells.str.contains(r"\d{4}|\d[-/]\d") if re.search(ANY_DATE, heading) else cells.str.fullmatch(DATE_CELL)
    return cells.nunique() > 1 and is_dated.all() and not re.search(LOT_DATE, heading)


def _holds_statements(rows: pd.DataFrame, name: str, path: Path) -> bool:
    if "trade" in name:
        _refuse_lots_like_statements(rows, name, path)
        return False
    if re.search(STATEMENT_DATE, name) and not re.search(DATE_OF_A_NAME, name):
        return True
    if rows.groupby("ticker")[name].nunique().max() == 1:
        # One date to a name is the day it was bought, unless the names come in batches.
        return not re.search(DATE_OF_A_NAME, name) and bool(rows[name].value_counts().min() > 1)
    if _has_cell(rows, TRADE_CELL):
        raise GbmError(
            f"{path} has buys and sells of several dates, so it may list trades and not positions; call the column "
            f"{name!r} trade_date to add them up, or as_of to use only the newest"
        )
    return True


def _refuse_lots_like_statements(rows: pd.DataFrame, name: str, path: Path) -> None:
    """Custodians head a statement's day `Trade Date`, and brokers a lot's. Statements repeat their names."""
    held = rows.groupby(name)["ticker"].agg(frozenset)
    names_recur = held.nunique() == 1 or any(len(one & other) > 1 for one, other in combinations(held, 2))
    has_own_date = any(
        re.search(STATEMENT_DATE, other) and re.search(ANY_DATE, other) for other in rows.drop(columns=name)
    )
    if names_recur and not has_own_date and not _has_cell(rows, f"{TRADE_CELL}|{LOT_CELL}"):
        raise GbmError(
            f"{path} has the same names on several dates under {name!r}, which may be statements or lots; call that "
            "column as_of to use only the newest, or acquired to add them up"
        )


def _has_cell(rows: pd.DataFrame, pattern: str) -> bool:
    return any(rows[column].str.fullmatch(pattern).any() for column in rows.columns[2:])


def _older_rows(rows: pd.DataFrame, name: str, days: pd.Series, path: Path) -> pd.Index:
    """Statements of one account hold much the same names, and differ in nothing but their numbers."""
    statements = [statement for _, statement in rows.groupby(days)]
    newest, fewest = statements[-1], 1 if re.search(STATEMENT_DATE, name) else 2
    names_recur = all(
        len(set(earlier["ticker"]) & set(later["ticker"])) >= max(fewest, earlier["ticker"].nunique() / 2)
        for earlier, later in pairwise(statements)
    )
    is_other_account = any(
        rows[column].str.fullmatch(r"[a-z]\D*\d*").all()
        and not _may_date_statements(rows[column])
        and set(newest[column]).isdisjoint(rows[column].drop(newest.index))
        for column in rows.columns[2:]
    )
    if not names_recur or is_other_account or newest.groupby("ticker")[name].nunique().max() > 1:
        raise GbmError(
            f"{path} has several dates under {name!r}, which may be statements or lots, or other accounts; keep only "
            "today's positions, and remove that column"
        )
    return rows.index.difference(newest.index)


def without_repeated_lots(words: pd.DataFrame, shares: pd.Series, path: Path) -> pd.DataFrame:
    """Some exports list a position, and also the lots that make it up."""
    for ticker, rows in words[words["ticker"].duplicated(keep=False)].groupby("ticker"):
        cells, held = rows.iloc[:, 2:], shares[rows.index].abs()
        says_sum, says_lot = (
            pd.Series([any(re.fullmatch(kind, cell) for cell in row) for row in cells.to_numpy()], rows.index)
            for kind in (SUM_CELL, LOT_CELL)
        )
        is_sum = says_sum if says_sum.nunique() > 1 else ~says_lot
        may_be_sums = held.index[np.isclose(2 * held, held.sum())]
        if is_sum.nunique() > 1 and np.isclose(held[is_sum].sum(), held[~is_sum].sum()):
            words = words.drop(rows.index[~is_sum])
        elif is_sum.nunique() > 1 or any(_stands_apart(cells, row) for row in may_be_sums):
            raise GbmError(f"{path} may list {str(ticker).upper()} both as a whole and by lot; keep one row for it")
    return words


def _stands_apart(cells: pd.DataFrame, row: int) -> bool:
    """The row alone has a blank, or alone lacks a lot's number, or the others share a word that it does not."""
    own, others = cells.loc[row], cells.drop(row)
    for name in cells:
        if own[name] and re.search(f"{ACCOUNT}|term", name):
            continue
        is_alike = len(others) > 1 and others[name].nunique() == 1
        has_other_kind = _kind(own[name]) not in set(others[name].map(_kind))
        if has_other_kind or (is_alike and _kind(own[name]) == "word" and own[name] != others[name].iloc[0]):
            return True
    return False


def _kind(cell: str) -> str:
    return "number" if re.search(r"\d", cell) else "word" if cell else "blank"
