"""Keeps exported text from running as a formula."""

from typing import Any

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(cell: Any) -> Any:
    """Text that a spreadsheet would evaluate gets a leading apostrophe. Numbers pass unchanged."""
    is_formula = isinstance(cell, str) and (cell.startswith(FORMULA_STARTS) or cell.lstrip().startswith(FORMULA_STARTS))
    return f"'{cell}" if is_formula else cell
