"""What holders got when a security left the market, and the day from which that is known."""

from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError, some
from gbm_pipeline.sources.identities import Identities, id_text
from gbm_pipeline.sources.tables.headings import locate
from gbm_pipeline.sources.tables.tabular import dates, open_table, read_table, refuse_blanks, tickers
from gbm_pipeline.sources.vendors.long_prices import returns_in
from gbm_pipeline.sources.vendors.price_rows import rows_by_ticker

COLUMNS = ["ticker", "date", "delisting_return"]
ROUNDING = 1e-5


def read_delistings(path: Path, data: Data, identities: Identities) -> pd.DataFrame:
    """`COLUMNS`, under the prices' names."""
    headings = open_table(path, [*COLUMNS, "permanent_id", "delisting_date"]).headings
    there = locate(["permanent_id", "delisting_date", "delisting_return", "total_return"], headings)
    owner = "permanent_id" if "permanent_id" in there and identities.by_id else "ticker"
    day = "delisting_date" if "delisting_date" in there else "date"
    value = "total_return" if "total_return" in there and "delisting_return" not in there else "delisting_return"
    table = read_table(path, [owner, day, value], ["payment_date"], data, short_rows=True)
    days, named = dates(table[day], path), tickers(table[owner], path).map(id_text)
    names = identities.names_of(named).fillna(named) if owner == "permanent_id" else identities.names_on(named, days)
    if "payment_date" in table:
        days = pd.concat([days, dates(table["payment_date"], path)], axis=1).max(axis=1)
    rows = pd.DataFrame({"ticker": names, "date": days, "delisting_return": returns_in(table[value], path)})
    rows = rows.dropna(subset="delisting_return")
    refuse_blanks(rows, "date", "ticker", path)
    return rows


def when_known(listed: pd.DataFrame, prices: pd.DataFrame) -> pd.DataFrame:
    """A row for each name with prices, dated after its last price.

    Vendors date the return on the last trading day, but on that day's close it is still to come.
    """
    if len(wrong := listed[~listed["delisting_return"].between(-1, np.finfo(float).max)]):
        ticker, _, value = wrong[COLUMNS].iloc[0]
        raise GbmError(f"{ticker} has the delisting return {value:g}, which cannot be; write a loss of 30% as -0.3")
    day, adjusted, wanted = prices["date"].to_numpy(), prices["adj_close"].to_numpy(), set(listed["ticker"])
    priced = ((name, day[rows][adjusted[rows] > 0]) for name, rows in rows_by_ticker(prices) if name in wanted)
    last = pd.Series({name: days[-1] for name, days in priced if len(days)}, dtype=day.dtype)
    rows = listed[listed["ticker"].isin(last.index)].reset_index(drop=True)
    rows["last_price"] = last.reindex(rows["ticker"]).to_numpy()
    if len(early := rows[rows["date"] < rows["last_price"]]):
        ticker, when, until = early[["ticker", "date", "last_price"]].iloc[0]
        raise GbmError(
            f"{ticker} has a delisting return on {when:%Y-%m-%d} and prices until {until:%Y-%m-%d}; correct the date, "
            "or add a permanent_id column to the prices if two companies have had the ticker"
        )
    given = rows.groupby("ticker")["delisting_return"].agg(["min", "max"])
    if len(twice := given.index[given["max"] - given["min"] > ROUNDING]):
        raise GbmError(f"{twice[0]} has two different delisting returns; keep one")
    rows["date"] = np.maximum(rows["date"], rows["last_price"] + pd.Timedelta(days=1))
    return rows.sort_values(["ticker", "date"]).drop_duplicates("ticker", keep="last", ignore_index=True)[COLUMNS]


def unbooked(listed: pd.DataFrame, known: pd.DataFrame) -> list[str]:
    """A line for the `listed` returns that cannot be booked. `known` is what `when_known` made of them."""
    strangers = sorted(set(listed["ticker"]).difference(known["ticker"]))
    return [f"These names have a delisting return but no prices: {some(strangers)}."] if strangers else []
