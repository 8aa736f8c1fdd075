"""A user's current positions, as brokers export them. What can be read in two ways is refused, not guessed.

- A short is a negative number, a word in a column such as `side`, `direction` or `B/S`, a flag in a column `short`, or
  `Short` under `type`, `status` or `strategy`.
- Of several statements under a `date` column, each account's newest counts. Lots dated `acquired` add up, unless a
  row is marked as their total.
- Cash is a row `CASH`, `$CASH` or `USD`, or a broker's cash line. A margin loan is owed.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tables.cells import MISSING
from gbm_pipeline.sources.tables.headings import bare
from gbm_pipeline.sources.tables.tabular import numbers, read_table
from gbm_pipeline.sources.vendors.holdings.cash import CASH, balance, is_cash
from gbm_pipeline.sources.vendors.holdings.repeats import newest_statement, without_repeated_lots
from gbm_pipeline.sources.vendors.holdings.sides import short_rows

TOTAL = r"((account|grand|positions|portfolio) |sub)?totals?( .*|:)?|.* (sub)?total"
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
    words = _words(frame)
    label, is_listed = words["ticker"], words["ticker"].str.upper().isin(listed)
    is_remark = (words["shares"] == "") & ((label == "") | (label.str.len() >= SHORTEST_SENTENCE))
    is_total = label.str.fullmatch(TOTAL) & ~(is_listed & (words["shares"] != ""))
    words = words[~(is_remark | is_total) | label.str.fullmatch(CASH)]
    words, notes = newest_statement(frame, words, path)

    shares = numbers(frame["shares"][words.index], path)
    words = without_repeated_lots(words, shares, path)
    money = is_cash(words, is_listed[words.index], path)
    short = short_rows(words, shares[words.index].mask(money), path)
    stocks = words.index[~money]
    if len(bad := stocks[(label[stocks] == "") | ~np.isfinite(shares[stocks])]):
        raise GbmError(f"{path} has a row without a ticker or a number of shares: {frame.loc[bad[0]][:2].to_dict()}")
    signed = shares[stocks].mask(short[stocks], -shares.abs())
    held = signed.groupby(frame["ticker"][stocks].astype(str).map(canonical)).sum()
    cash = balance(frame.loc[words.index[money]], words[money], short[money], (data or Data()).exchange, path)
    return Holdings(held[held != 0], cash, notes)


def _words(frame: pd.DataFrame) -> pd.DataFrame:
    """Each cell as plain lower-case text, empty where it is missing. Cash may be named only in a description."""
    words = frame.astype("string").fillna("").apply(lambda column: column.str.strip().str.lower()).astype(object)
    label = words["ticker"]
    words = words.mask(words.isin(MISSING), "")
    for name in words.filter(regex="name|description"):
        label = label.mask(label.isin(MISSING) & (words["shares"] == "") & words[name].str.fullmatch(CASH), words[name])
    return words.assign(ticker=label)
