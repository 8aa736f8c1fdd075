"""What to know before trading a book: its age, and what casts doubt on it. Every front end shows these."""

from contextlib import suppress

import numpy as np

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.errors import GbmError, some
from gbm_pipeline.portfolio.conflicts import advice
from gbm_pipeline.portfolio.verdict import voided
from gbm_pipeline.results.limits import unknown_names
from gbm_pipeline.results.own_scores import unaudited
from gbm_pipeline.results.picks import book_table, target_book
from gbm_pipeline.results.results import Results
from gbm_pipeline.sources.mandate import in_force, read_ticker_list
from gbm_pipeline.sources.opening import open_source

SMALLEST_SCORE_GAP = 1e-9


def months_old(month: Month) -> int:
    return max(months.number(months.newest_finished()) - months.number(month), 0)


def timing(month: Month) -> str:
    due, age = months.shift(month, 1), months_old(month)
    if not age:
        return f"This book is from the close of {month}, to trade at the first close of {due}."
    return (
        f"This book is {age} month{'s' * (age != 1)} old on {months.today()}: it is from the close of {month} and was "
        f"for {due}, so it is not one to trade now."
    )


def about_book(results: Results, model: str | None, month: Month) -> list[str]:
    lines = []
    if faults := results.faults(model):
        verdict = voided(faults)
        lines.append(" ".join([f"These scores are {verdict.headline}.", *verdict.reasons]))
    if caveat := unaudited(results.settings, results.model(model)):
        lines.append(f"Made elsewhere, {caveat}, and no feature explains them.")
    scores = results.table("oos_predictions", results.model(model), month, month, ["score"])["score"]
    if scores.max() - scores.min() <= SMALLEST_SCORE_GAP:
        lines.append(
            f"Every name has the same score in {month}, so only earlier scores and a tie-break decide this book."
        )
    if blind := results.book_notes(model).get(month, {}).get("gates_without_data"):
        lines.append(
            f"{blind} had no current value at the close of {month}, so its gate does not apply. Update the series."
        )
    return lines + unknown_names(results.snapshot, month) + _newly_listed(results, model, month)


def listed_when_traded(results: Results, month: Month, setting: str) -> list[str]:
    """The names on `restricted` or `no_short` at any time in the month after the book's, as the file now has them."""
    days = np.datetime64(months.shift(month, 1), "D"), np.datetime64(months.shift(month, 2), "D") - 1
    given = getattr(results.settings.portfolio, setting)
    tickers = in_force(read_ticker_list(given, results.settings.data), *days) if given else []
    return list(map(results.snapshot.source.name_of, tickers))


def _newly_listed(results: Results, model: str | None, month: Month) -> list[str]:
    weights = target_book(results, results.model(model), month)["weight"]
    try:
        listed = {setting: listed_when_traded(results, month, setting) for setting in ("restricted", "no_short")}
    except GbmError as error:
        return [f"This book cannot be checked against today's lists: {error}."]
    return [
        f"The target holds {some(barred, None)}, put on portfolio.{setting} after the book's close or the last run. "
        "`gbm picks --holdings` keeps an optimised book to the list."
        for setting, held in (("restricted", weights.index), ("no_short", weights.index[weights < 0]))
        if (barred := list(held.intersection(listed[setting])))
    ]


def outdated(results: Results) -> str | None:
    """Why a run would give a newer book. Reads no prices."""
    settings, newest, last_month = results.settings, results.scored_months[-1], results.snapshot.source.last
    if settings.source == "live":
        last_month = months.newest_finished()
    elif settings.source != "demo":
        with suppress(GbmError, OSError):  # The folder may be gone.
            if (kept := open_source(settings).kept_profile()) is None:
                return "The source or its reader has changed since this book was made; `gbm run` brings it up to date."
            last_month = kept.last
    if (last_month := min(last_month, months.newest_finished())) <= newest:
        return None
    command = "gbm run --set end=none" if settings.end else "gbm run"
    return f"The newest book is {newest}'s, but the source reaches {last_month}; `{command}` makes that month's."


def conflicts(results: Results, model: str | None, month: Month, broken: str | None = None) -> list[str]:
    """About the limits that gave way in the stored book, or about those in `broken`."""
    if broken is None:
        table = book_table(results, results.model(model), month)
        broken = results.book_notes(model, table).get(month, {}).get("limits_broken")
    return [f"This book's limits conflict. {advice(broken)}"] if broken else []
