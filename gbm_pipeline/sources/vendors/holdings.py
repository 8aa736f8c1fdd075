"""A user's current positions, as brokers export them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tables.cells import MISSING, holds_numbers
from gbm_pipeline.sources.tables.headings import bare
from gbm_pipeline.sources.tables.tabular import dates, numbers, read_table

LONG, SHORT = ("long", "l", "buy", "b", "bot", "bought"), ("short", "s", "sell", "sld", "sold", "sell short", "ss")
# Headings, without case or punctuation.
SIDES = ("side", "direction", "longshort", "longorshort", "ls", "positionside", "buysell", "bs", "position")
NAMES = ("name", "description", "security", "company", "account", "accountname")
STATEMENT_DATES = ("asof", "asofdate", "reportdate", "statementdate", "positiondate", "valuationdate")
VALUES = ("marketvalue", "currentvalue", "mktvalmarketvalue", "positionvalue", "mktval", "value", "amount", "balance")

CASH = re.compile(r"\W*(USD? ?)?CASH\b.*|CASH_\w+|\$?USD|\$|\w+\*\*|PENDING ACTIVITY|MARGIN (BALANCE|LOAN)")
TOTAL = re.compile(r"((ACCOUNT|GRAND|POSITIONS|PORTFOLIO) |SUB)?TOTALS?( .*|:)?")
SHORTEST_SENTENCE = 30


@dataclass(frozen=True)
class Holdings:
    shares: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    """By ticker, negative for a short."""
    cash: float | None = None
    """None where the file has no cash row."""
    notes: tuple[str, ...] = ()


def read_holdings(path: Path, data: Data | None = None, listed: Collection[str] = ()) -> Holdings:
    """Several lots of one ticker add up. `listed` holds the source's tickers, since CASH and USD are tickers too."""
    frame = read_table(path, ["ticker", "shares"], None, data, short_rows=True)
    frame = frame.rename(columns=bare).loc[:, lambda table: ~table.columns.duplicated()]
    label = _words(frame["ticker"]).str.upper()
    no_shares = _words(frame["shares"]).isin(MISSING)
    is_remark = no_shares & ((label == "") | (label.str.len() >= SHORTEST_SENTENCE) | label.str.fullmatch(TOTAL))
    frame, notes = _newest_statement(frame[~is_remark | label.str.fullmatch(CASH)], path)
    frame = _without_repeated_lots(frame)
    is_cash = _is_cash(frame, listed, path)
    stocks = frame[~is_cash]
    shares = numbers(stocks["shares"], path)
    if len(bad := stocks[stocks["ticker"].isna() | ~np.isfinite(shares)]):
        raise GbmError(f"{path} has a row without a ticker or a number of shares: {bad.iloc[0, :2].to_dict()}")
    for column in stocks.columns[2:]:
        if column not in NAMES and not holds_numbers(stocks[column]):
            shares = _signed(shares, stocks[column], stocks["ticker"], path)
    held = shares.groupby(stocks["ticker"].astype(str).map(canonical)).sum()
    return Holdings(held[held != 0], _cash(frame[is_cash], path), notes)


def _words(column: pd.Series) -> pd.Series:
    return column.astype("string").fillna("").str.strip().str.lower().astype(object)


def _newest_statement(frame: pd.DataFrame, path: Path) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Positions as of several days must not add up, while lots bought on several days must."""
    column = next((name for name in (*STATEMENT_DATES, "date") if name in frame), None)
    if column is None or frame[column].nunique() < 2 or (days := dates(frame[column], path)).nunique() < 2:
        return frame, ()
    newest, tickers = ~(days < days.max()), _words(frame["ticker"])
    if column == "date":
        previous = days == days[~newest].max()
        again = set(tickers[newest]) & set(tickers[previous])
        if not tickers.duplicated().any():
            return frame, ()
        if len(again) < max(2, tickers[previous].nunique() / 2):
            raise GbmError(
                f"{path} has rows of several dates, which may be statements or lots; call the column as_of to use "
                "only the newest, or acquired to add them up"
            )
    return frame[newest], (f"{path.name} has positions as of several days; those of {days.max():%Y-%m-%d} are used.",)


def _without_repeated_lots(frame: pd.DataFrame) -> pd.DataFrame:
    """Some exports list a position, and then the lots that make it up."""
    for column in frame.columns[2:]:
        level = _words(frame[column])
        summed = frame["ticker"].isin(frame["ticker"][level.isin(("summary", "position", "total"))])
        frame = frame[~(summed & level.isin(("lot", "lots", "tax lot")))]
    return frame


def _is_cash(frame: pd.DataFrame, listed: Collection[str], path: Path) -> pd.Series:
    label = _words(frame["ticker"]).str.upper()
    named = label.str.fullmatch(CASH).astype(bool)
    if not (either := named & label.isin(listed) & ~_words(frame["shares"]).isin(MISSING)).any():
        return named
    kinds = [_words(frame[name]) for name in frame.columns[2:] if "type" in name or "class" in name]
    if not (says_stock := [kind.str.contains("stk|stock|equity|etf")[either] for kind in kinds]):
        name = label[either].iloc[0]
        raise GbmError(
            f"{path}: {name} is also a ticker in this source; write $CASH for money, or add a column type with stock"
        )
    return named & ~pd.concat(says_stock, axis=1).any(axis=1).reindex(frame.index, fill_value=False)


def _cash(rows: pd.DataFrame, path: Path) -> float | None:
    amounts = numbers(rows["shares"], path)
    for column in [name for name in VALUES if name in rows][:1]:
        amounts = numbers(rows[column], path).fillna(amounts)
    return float(amounts.sum()) if amounts.notna().any() else None


def _signed(shares: pd.Series, sides: pd.Series, tickers: pd.Series, path: Path) -> pd.Series:
    """A blank leaves the number as it is. A column that is not headed as a side counts if it reads as one."""
    words = _words(sides)
    short, long = words.isin(SHORT), words.isin(LONG)
    if sides.name not in SIDES:
        # Short and Long may also be a lot's holding period, and Sell an analyst's rating.
        is_other = re.search("term|period|rating|status|recommend", str(sides.name))
        if is_other or not (short.any() and ((short | long).all() or (words == "short").any())):
            return shares
    elif len(odd := shares.index[~(short | long) & (words != "") & (shares != 0)]):
        raise GbmError(f"{path} gives {tickers[odd[0]]} the side {words[odd[0]]!r}; write long or short")
    if len(odd := shares.index[long & (shares < 0)]):
        raise GbmError(f"{path} has {tickers[odd[0]]} long, with a negative number of shares; mend one of the two")
    return shares.where(~short, -shares.abs())
