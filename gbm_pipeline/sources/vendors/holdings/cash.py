"""The cash balance in a holdings file. `words` holds each cell as lower-case text."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tables.tabular import numbers

CURRENCY = r"usd|eur|gbp|jpy|chf|cad|aud|nzd|inr|hkd|sgd|cny|cnh|krw|brl|mxn|dkk"
LOAN, PENDING = r"margin (loan|debit|debt)( balance)?|(debit|loan) balance", r"pending activity"
CASH = rf"\W*(us|total|[a-z]{{3}})?[ _]?cash(\b|_).*|\$?({CURRENCY})|\$|\w+\*\*|margin balance|{LOAN}|{PENDING}"
NAMED_CURRENCY = r"(?:^\W*|cash[\W_]+)(?!net|bal|and)([a-z]{3})(?:\W*$|[ _]?cash)"
VALUE = r"(market|current|mkt|position|total|base)?val(ue)?(marketvalue)?(in)?(usd|base)?|(amount|balance)(usd)?"
PRICE = r"(last|market|mark|current|close)?price(usd)?"
IN_DOLLARS = ("XNYS", "XNAS", "NYSE", "NASDAQ", "XASE", "ARCX", "BATS")


def is_cash(words: pd.DataFrame, is_listed: pd.Series, path: Path) -> pd.Series:
    named = words["ticker"].str.fullmatch(CASH).astype(bool)
    if not (either := named & is_listed & (words["shares"] != "")).any():
        return named
    if (kinds := words.filter(regex="type|class")).empty:
        name = words["ticker"][either].iloc[0].upper()
        raise GbmError(
            f"{path}: {name} is also a ticker in this source; write $CASH for money, or add a column type with stock"
        )
    return named & ~(either & kinds.agg(" ".join, axis=1).str.contains("stk|stock|equity|etf"))


def balance(rows: pd.DataFrame, words: pd.DataFrame, short: pd.Series, exchange: str, path: Path) -> float | None:
    """What the cash rows come to, less any loan. None if none of them is a balance."""
    values = sorted((name for name in rows if re.fullmatch(VALUE, name)), key=lambda name: not name.endswith("usd"))
    amounts, label = _amounts(rows, words, values, path), words["ticker"]
    if (amounts.isna() | label.str.fullmatch(PENDING)).all():
        return None
    amounts = amounts.mask(short | label.str.fullmatch(LOAN), -amounts.abs())[amounts.fillna(0) != 0]
    label = label[amounts.index]
    if ((label == "margin balance") & (amounts > 0)).any():
        raise GbmError(f"{path}: a margin balance may be owed or owned; call it Margin Loan, or add it to the cash row")

    currencies = label.str.extract(NAMED_CURRENCY)[0]
    for name in words.filter(regex="^(currency|ccy)"):
        currencies = currencies.fillna(words[name].replace("", None))
    found = {*currencies.dropna(), *["usd"] * (exchange in IN_DOLLARS)}
    if len(found) > 1 and not (values and values[0].endswith("usd")):
        foreign = ", ".join(sorted(found - {"usd"})).upper()
        raise GbmError(f"{path} has cash in {foreign}, at no known rate; write one row CASH, in the prices' currency")

    plain = label[label.str.contains("cash")]
    if (is_total := label.str.contains("total")).any() and not is_total.all():
        if np.isclose(amounts[is_total].sum(), amounts[~is_total].sum()):
            return float(amounts[is_total].sum())
    elif plain.groupby(currencies.fillna("usd")).nunique().max() <= 1 or plain.empty:
        return float(amounts.sum())
    raise GbmError(f"{path} has cash rows that may count the same money twice ({', '.join(plain)}); keep one")


def _amounts(rows: pd.DataFrame, words: pd.DataFrame, values: list[str], path: Path) -> pd.Series:
    """The value if there is one. Otherwise the quantity, or the price where that stands for a single unit."""
    units = numbers(rows["shares"], path)
    amounts, is_one_unit = units, units.isna() | (units.abs() == 1)
    for name in [name for name in rows if re.fullmatch(PRICE, name)][:1]:
        price = numbers(rows[name], path).replace(0, np.nan)
        amounts = units.mask(is_one_unit & price.notna(), units.fillna(1) * price)
    for name in values[:1]:
        value = numbers(rows[name], path)
        amounts = value.mask(units < 0, -value.abs()).mask(value.isna() | (value == 0), amounts.fillna(value))
    if (amounts.abs() == 1).any() and not values:
        others = words[amounts.abs() == 1].iloc[:, 2:]
        for name in others.columns[others.apply(lambda cells: cells.str.fullmatch(r"\W*[\d,.]{3,}\W*").any())]:
            raise GbmError(f"{path} gives cash a quantity of 1; if {name!r} holds the amount, call that column value")
    return amounts
