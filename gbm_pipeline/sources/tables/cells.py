"""Columns of text to tickers, dates and numbers. What can be read in two ways is refused, not guessed.

- Dates may be `2024-01-31`, `2024/1/31`, `20240131`, `31.01.2024`, `1/31/24`, `31 Jan 2024`, a spreadsheet's serial
  numbers, or Unix seconds or milliseconds. The day is taken as written, whatever time follows it, unless every time is
  midnight UTC.
- Numbers may be `1,234.5`, `1.234,5`, `1 234,5`, `$212.69`, `(12.5)`, `1e-3` or `52.3M`, but have no percent sign. An
  empty cell, `.`, `-`, `null`, `NaN`, `N/A` and a spreadsheet's errors are missing values.
- Tickers may be in any case. `AAPL.US` is `AAPL`, while `BP.L` keeps its exchange.
"""

import io
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gbm_pipeline.common import months
from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.tables import packed

DATE_TYPE = "datetime64[ms]"
MISSING = ("", ".", "-", "--", "\N{EM DASH}", "na", "n/a", "nan", "nat", "null", "none", "#n/a", "#div/0!", "#value!")
OPEN_ENDED = ("present", "current")
MAGNITUDES = {"k": 1e3, "m": 1e6, "b": 1e9}
# Numbers that make sense with only one decimal mark. `1,234` and `1.234` match neither.
PROOF_OF_MARK = {
    mark: rf"^[-+$]?((\d*[{mark}](\d\d?|\d{{4,}})|(0|\d{{4,}})[{mark}]\d+)(e[-+]?\d+)?"
    rf"|\d{{1,3}}([{other}]\d{{3}})+([{mark}]\d+|[{other}]\d{{3}}))$"
    for mark, other in (".,", ",.")
}
TIME_OF_DAY = re.compile(r"(,?\s+|(?<=\d)t)\d\d?:\d\d.*$")
YEAR_LAST = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)")
DATE_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y", "%d%b%Y")
FIRST_YEAR = 1800


@dataclass(frozen=True)
class Spelling:
    """How a file writes what one column alone may leave in doubt. It travels in a frame's `attrs`."""

    decimal: str | None = "."
    date_order: str | None = None
    settable: bool = False
    """Whether the settings reach this file, so that a message may point to them."""


def shown_decimal(cells: Iterable[str]) -> str | None:
    text = "\n".join(cells)
    marks = [mark for mark, proof in PROOF_OF_MARK.items() if re.search(proof, text, re.MULTILINE)]
    return marks[0] if len(marks) == 1 else None


def shown_date_order(cells: Iterable[str]) -> str | None:
    parts = [match for cell in cells if (match := YEAR_LAST.match(cell))]
    day_first, month_first = (sum(int(match[place]) > 12 for match in parts) for place in (1, 2))
    return "day-first" if day_first > month_first else "month-first" if month_first else None


def cell_error(column: pd.Series, path: Path, value: object, problem: str) -> GbmError:
    text, place = str(value).strip(), ""
    if path.suffix.lower() != ".parquet" and packed.exists(path):
        cell = re.compile(rf'(^|[,;\t|])[\s"]*{re.escape(text)}[\s"]*($|[,;\t|])')
        with io.TextIOWrapper(packed.open_unpacked(path), "utf-8-sig", errors="replace") as lines:
            place = next((f", line {n}" for n, line in enumerate(lines, 1) if text in line and cell.search(line)), "")
    return GbmError(f"{path}{place}, column {column.name!r}: {text[:60]!r} {problem}")


def tickers(column: pd.Series, path: Path) -> pd.Series:
    """Categorical, with sorted categories. `NA` and `TRUE` are tickers; an empty cell is a mistake."""
    coded = column.astype("category").array
    names = [canonical(str(name)) for name in coded.categories]
    if "" in names or coded.codes.min(initial=0) < 0:
        raise GbmError(
            f"{path} has rows with no {column.name}; fill them in or remove them (pandas blanks the ticker NA "
            "unless it reads with keep_default_na=False)"
        )
    for written, name in zip(coded.categories, names, strict=True):
        if not name.isprintable():
            raise cell_error(column, path, written, "is not a ticker: it holds a control character")
    distinct, code_of = np.unique(np.array(names, object), return_inverse=True)
    codes = code_of.astype(coded.codes.dtype)[coded.codes]
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(distinct, str)), column.index, name=column.name)


def dates(column: pd.Series, path: Path) -> pd.Series:
    """The calendar day as written, whatever time or zone follows it. Empty cells are NaT."""
    if column.dtype.kind == "M":
        local = column
        if column.dt.tz:
            # Days stamped at midnight UTC and shown in New York would otherwise all come a day early.
            utc = column.dt.tz_convert(None)
            local = utc if _at_midnight(utc.dropna()) else column.dt.tz_localize(None)
        return (local if _at_midnight(local) else local.dt.normalize()).astype(DATE_TYPE)
    codes, distinct = (column.array.codes, column.cat.categories) if column.dtype == "category" else column.factorize()
    days = np.append(_distinct_days(pa.array(distinct.astype(str)), column, path), np.datetime64("NaT", "D"))
    return pd.Series(days.astype(DATE_TYPE)[codes], column.index, name=column.name, copy=False)


def _at_midnight(times: pd.Series) -> bool:
    return pd.DatetimeIndex(times, copy=False).is_normalized


def _distinct_days(written: pa.Array, column: pd.Series, path: Path) -> np.ndarray:
    if pc.all(pc.match_substring_regex(written, r"^(19|20)\d\d-\d\d-\d\d($|[ T]\d\d:)")).as_py():
        with suppress(pa.ArrowInvalid):
            if _at_midnight(utc := written.cast(pa.timestamp("ms", "UTC")).to_pandas()):
                return utc.dt.tz_convert(None).to_numpy("datetime64[D]")
        with suppress(pa.ArrowInvalid):
            return pc.utf8_slice_codeunits(written, 0, 10).cast(pa.date32()).to_numpy(zero_copy_only=False)
    spelling, cells = column.attrs.get("spelling", Spelling()), written.to_pylist()
    texts = [_without_time(cell) for cell in cells]
    order = shown_date_order(texts) or spelling.date_order
    days = []
    for cell, text in zip(cells, texts, strict=True):
        if order is None and (match := YEAR_LAST.fullmatch(text)) and int(match[1]) != int(match[2]):
            fix = ', or set data.date_order to "day-first" or "month-first"' * spelling.settable
            raise cell_error(column, path, cell, f"could be day first or month first; write dates as YYYY-MM-DD{fix}")
        try:
            days.append(_day(text, order == "day-first"))
        except ValueError:
            like = f"{order} " if order and YEAR_LAST.fullmatch(text) else ""
            raise cell_error(column, path, cell, f"is not a {like}date; write it as YYYY-MM-DD") from None
    return np.array(days, "datetime64[D]")


@lru_cache(100_000)
def _without_time(cell: str) -> str:
    text = TIME_OF_DAY.sub("", unicodedata.normalize("NFKC", cell).strip().lower())
    return re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "", text)


@lru_cache(100_000)
def _day(text: str, day_first: bool) -> np.datetime64:
    if text in MISSING or text in OPEN_ENDED:
        return np.datetime64("NaT", "D")
    if match := re.fullmatch(r"(\d{5}|\d{8,10}|\d{12,13})(\.\d+)?", text):
        return np.datetime64(_numbered_day(match[1]))
    words = re.sub(r"[-/.,\s]+", " ", text).strip()
    order = "%d %m" if day_first else "%m %d"
    for layout in (*DATE_FORMATS, f"{order} %Y", f"{order} %y"):
        with suppress(ValueError):
            day = datetime.strptime(words, layout).date()
            # A two-digit year in the future is really last century's, or the day of a year-first date.
            if day.year >= FIRST_YEAR and ("%y" not in layout or day.year <= months.today().year):
                return np.datetime64(day)
    raise ValueError(text)


def _numbered_day(digits: str) -> date:
    """A spreadsheet's serial number, YYYYMMDD, or Unix seconds or milliseconds."""
    if len(digits) == 5:
        return date(1899, 12, 30) + timedelta(int(digits))
    if len(digits) == 8:
        return date.fromisoformat(digits)
    return date(1970, 1, 1) + timedelta(seconds=int(digits) // (1000 if len(digits) > 10 else 1))


def holds_numbers(column: pd.Series) -> bool:
    """False for a column of remarks or names."""
    return column.dtype.kind in "biuf" or column.isna().all() or column.astype(str).str.match(r"\W*\d").any()


def numbers(column: pd.Series, path: Path) -> pd.Series:
    """Floats, from text that may have a currency sign, grouped thousands or a decimal comma. Empty cells are NaN."""
    if column.dtype.kind in "biuf":
        return column.astype(float)
    written, spelling = pa.array(column.astype(str)), column.attrs.get("spelling", Spelling())
    values = None
    if spelling.decimal == ".":
        with suppress(pa.ArrowInvalid):
            values = written.cast(pa.float64())
    if values is None:
        values = _spelled_numbers(written, spelling, column, path)
    return pd.Series(values.to_numpy(zero_copy_only=False), column.index, name=column.name, copy=False)


def _spelled_numbers(written: pa.Array, spelling: Spelling, column: pd.Series, path: Path) -> pa.Array:
    def refuse(where: pa.Array, problem: str) -> None:
        if pc.any(where).as_py():
            raise cell_error(column, path, written.filter(where)[0].as_py(), problem)

    text = pc.utf8_lower(pc.utf8_normalize(written, "NFKC"))
    text = pc.replace_substring_regex(text, r"^\s+|\s+$|\s*(us\$|usd|[$€£¥₹₩])\s*", "")
    text = pc.if_else(pc.is_in(text, pa.array(MISSING, text.type)), None, text)
    text = pc.replace_substring_regex(text, "^\\((.*)\\)$|^\N{MINUS SIGN}(.*)$", r"-\1\2")
    proofs = {mark: pc.sum(pc.match_substring_regex(text, proof)).as_py() or 0 for mark, proof in PROOF_OF_MARK.items()}
    mark = max(proofs, key=proofs.__getitem__) if any(proofs.values()) else spelling.decimal
    if mark is None:
        fix = ', or set data.decimal to "." or ","' * spelling.settable
        problem = f"could have a decimal or a thousands mark; write thousands without one and decimals as 1.2340{fix}"
        refuse(pc.match_substring_regex(text, r"^[-+]?\d{1,3}[.,]\d{3}$"), problem)
    mark, group = (",", "[. ']") if mark == "," else (".", "[, ']")
    number = rf"^[-+]?(((\d+|\d{{1,3}}({group}\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+|[kmb])?|inf|infinity)$"
    refuse(pc.invert(pc.match_substring_regex(text, number)), f"is not a number like 1234{mark}5; correct or clear it")
    plain = pc.replace_substring(pc.replace_substring_regex(text, f"{group}|[kmb]$", ""), mark, ".").cast(pa.float64())
    for suffix, size in MAGNITUDES.items():
        plain = pc.if_else(pc.ends_with(text, suffix), pc.multiply(plain, size), plain)
    return plain
