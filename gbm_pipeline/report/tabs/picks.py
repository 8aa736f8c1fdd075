"""The newest book, each name with its waterfall."""

import pandas as pd

from gbm_pipeline.report.blocks import Block, Notice, Pick, Picks
from gbm_pipeline.report.waterfall import waterfall
from gbm_pipeline.results import Results, cautions
from gbm_pipeline.results.picks import NOT_FEATURES, picks, under_newest_tickers

COLUMNS = ("ticker", "side", "weight", "score", "name", "sector")
FORMATS = {"weight": "+.2%", "score": "+.4f"}
NOT_RUN = "This book is under settings that were not run, so it is not on record and `gbm picks` gives another."


def this_month(results: Results, model: str) -> list[Block]:
    month, book = results.scored_months[-1], picks(results, model)
    title = f"Target weights at the close of {month}"
    warnings = cautions.about_book(results, model, month) + cautions.conflicts(results, model, month)
    warnings += [NOT_RUN] * results.is_what_if
    tone = "caution" if warnings or cautions.months_old(month) else "plain"
    notice = Notice("", [cautions.timing(month), *warnings], tone, "Before you trade", wide=True)
    if book.empty:
        return [notice, Notice(title, ["The book holds nothing this month."], wide=True)]
    shown = [name for name in COLUMNS if book[name].fillna("").ne("").any()]
    shap = under_newest_tickers(results.table("shap_values", model, month, month), results)
    shap = shap.set_index("ticker", drop=False).reindex(book["ticker"])
    # A name may be held without a score: for the benchmark, or while it is sold.
    features = shap.drop(columns=NOT_FEATURES).fillna(0)
    names, contributions = list(features), features.to_numpy().tolist()
    rows = []
    for values, base_value, steps in zip(
        book[shown].to_numpy(), shap["base_value"].fillna(0), contributions, strict=True
    ):
        cells = ["" if pd.isna(v) else format(v, FORMATS.get(name, "")) for name, v in zip(shown, values, strict=True)]
        rows.append(Pick(cells, list(values), waterfall(f"Why {cells[0]}", base_value, names, steps)))
    sides = " and ".join(f"{count:,} {side}" for side, count in book["side"].value_counts().sort_index().items())
    reading = f"{sides}. Choose a row to see what made its score, or a heading to sort."
    text_columns = [at for at, name in enumerate(shown) if name not in FORMATS]
    file_name = f"picks-{model}-{month}{'-not-run' * results.is_what_if}{'-synthetic' * results.synthetic}.csv"
    return [notice, Picks(title, reading, [name.capitalize() for name in shown], rows, text_columns, file_name)]
