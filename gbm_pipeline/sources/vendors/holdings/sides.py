"""Which rows of a holdings file are shorts. Headings and cells are in lower case."""

import re
from pathlib import Path

import pandas as pd

from gbm_pipeline.errors import GbmError

SIDE = r"(position|trade)?(side|direction)|position|long(or)?short|shortlong|ls|buysell|bs"
FLAG = r"(is|sold)?short(ed|flag|sale|position|indicator)?"
KIND = r"(position|account)?(type|status)|strategy"
"""These hold a side in some files."""
NO_SIDE = (
    r"term|period|gain|tax|duration|rating|view|analyst|recommend|signal|cap$|size"
    r"|description|^(company|security|stock|fund|instrument)?(name)?$"
)

SPELLED = r"((equity|stock|sell|sold) )?{}( (sale|sell|stock|equity|position))?"
LONG = rf"{SPELLED.format('long')}|l|buy|b|bot|bought"
SHORT = rf"{SPELLED.format('short')}|s|sell|sld|sold|ss"
ONE = r"1(\.0)?"


def short_rows(words: pd.DataFrame, shares: pd.Series, path: Path) -> pd.Series:
    """A blank leaves the number as it is. A column that may or may not give the side is refused, if it matters."""
    columns = [words[name] for name in words.columns[2:] if not re.search(NO_SIDE, name) and (words[name] != "").any()]
    sides = [side for column in columns if (side := _stated(column, words["ticker"], shares, path))]
    sides = sides or [side for column in columns if (side := _as_a_kind(column))]
    short = pd.Series(False, words.index)
    for _, is_short in sides:
        short |= is_short
    for is_long, _ in sides:
        if len(odd := words["ticker"][is_long & ((shares < 0) | short)]):
            raise GbmError(
                f"{path} has {odd.iloc[0].upper()} long, with a negative number of shares or a short side; mend one"
            )
    if not sides and not (shares < 0).any():
        for column in filter(_may_give_sides, columns):
            raise GbmError(
                f"{path}: the column {column.name!r} may say which positions are short; if it does, call it side and "
                "write long or short, and if not, remove it"
            )
    return short


def _stated(cells: pd.Series, tickers: pd.Series, shares: pd.Series, path: Path) -> tuple[pd.Series, pd.Series] | None:
    """The long and the short rows, by a column whose heading says that it gives them."""
    heading = str(cells.name)
    if re.fullmatch(FLAG, heading):
        long, short = r"n|no|false|0(\.0)?", f"y|yes|true|x|{ONE}|{SHORT}"
    elif re.fullmatch(SIDE, heading) and not (heading == "position" and cells.str.contains(r"\d").any()):
        long, short = rf"{LONG}|\+?{ONE}", f"{SHORT}|-{ONE}"
    else:
        return None
    is_long, is_short = cells.str.fullmatch(long), cells.str.fullmatch(short)
    if len(odd := cells.index[~(is_long | is_short) & (cells != "") & (shares.fillna(0) != 0)]):
        raise GbmError(f"{path} gives {tickers[odd[0]].upper()} the side {cells[odd[0]]!r}; write long or short")
    return is_long, is_short


def _as_a_kind(cells: pd.Series) -> tuple[pd.Series, pd.Series] | None:
    if re.fullmatch(KIND, str(cells.name)) and cells.str.fullmatch(SPELLED.format("short")).any():
        return cells.str.fullmatch(SPELLED.format("long")), cells.str.fullmatch(SHORT)
    return None


def _may_give_sides(cells: pd.Series) -> bool:
    is_short, is_side = cells.str.fullmatch(SHORT), cells.str.fullmatch(f"{LONG}|{SHORT}|")
    return bool((is_short.any() and is_side.all()) or cells.str.contains(r"\bshort\b(?![- ](?:term|duration))").any())
