"""Which of a price file's columns were taken for what, in words."""

from collections.abc import Sequence
from pathlib import Path

from gbm_pipeline.errors import some
from gbm_pipeline.sources.tables.headings import bare, locate
from gbm_pipeline.sources.tables.tabular import open_table
from gbm_pipeline.sources.vendors import crsp, eodhd
from gbm_pipeline.sources.vendors.long_prices import LABELS, LONG_FIELDS
from gbm_pipeline.sources.vendors.price_files import each_table
from gbm_pipeline.sources.vendors.price_layouts import HEADER_WORDS

MOST_FIELDS = 100


def price_layout(paths: Sequence[Path]) -> str:
    """Of the first file, as others are usually like it."""
    file = min(each_table(paths, set()), key=str)
    headings = open_table(file, HEADER_WORDS).headings
    found = {name: headings[places[0]] for name, places in locate([*LABELS, *LONG_FIELDS], headings).items()}
    if "close" not in found and (place := crsp.price_column(headings)) is not None:
        found["close"] = headings[place]
    is_long = "ticker" in found or "permanent_id" in found
    if found.keys().isdisjoint(["close", "adj_close", "traded_close", "total_return"]) or (
        len(set(headings)) < len(headings) or (len(headings) > MOST_FIELDS and not is_long)
    ):
        return f"{file.name} has a row for each day, and columns for each ticker."
    vendor = " in CRSP's layout" if crsp.is_crsp(headings) else " in EODHD's layout" * eodhd.is_eodhd(headings)
    taken = [own if bare(own) == bare(name) else f"{own} as {name.replace('_', ' ')}" for name, own in found.items()]
    others = {heading for heading in headings if heading} - set(found.values())
    return (
        f"{file.name} has a row for each {'name and day' if is_long else 'day of one name'}{vendor}, "
        f"with {', '.join(taken)}{f'; it does not use {some(others)}' if others else ''}."
    )
