"""The account's entries as a frame, under the tickers that the prices use."""

from collections.abc import Sequence
from dataclasses import fields

import pandas as pd

from gbm_pipeline.sources.identities import Identities
from gbm_pipeline.sources.reference import under_price_tickers
from gbm_pipeline.sources.tables.cells import DATE_TYPE
from gbm_pipeline.store.journal import Row


def entries_frame(rows: Sequence[Row], aliases: pd.DataFrame | None, identities: Identities) -> pd.DataFrame:
    frame = pd.DataFrame(map(vars, rows), columns=[field.name for field in fields(Row)])
    frame = frame.astype({field.name: field.type for field in fields(Row)}).astype({"date": DATE_TYPE})
    return under_source_names(frame.sort_values("date", kind="stable", ignore_index=True), aliases, identities)


def under_source_names(dated: pd.DataFrame, aliases: pd.DataFrame | None, identities: Identities) -> pd.DataFrame:
    """Rows that bear their own date's ticker, under the name that the tables use."""
    return under_price_tickers(dated.assign(ticker=identities.names_on(dated["ticker"], dated["date"])), aliases)
