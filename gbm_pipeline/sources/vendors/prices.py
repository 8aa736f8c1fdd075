"""Price files to one long frame, with the splits they list and a line for each thing that had to be assumed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import some
from gbm_pipeline.sources.identities import Identities
from gbm_pipeline.sources.reference import checked_splits
from gbm_pipeline.sources.vendors import market_caps, price_ids, returns
from gbm_pipeline.sources.vendors.adjustments import adjusted_for_splits, matched_to_jumps, refuse_inverted
from gbm_pipeline.sources.vendors.price_files import PriceFiles
from gbm_pipeline.sources.vendors.price_rows import in_order, stacked
from gbm_pipeline.sources.vendors.shipped import Shipped

SAME_SPLIT_WITHIN = pd.Timedelta(days=7)
NOTES = {
    "no_adjusted": "No adjusted close for {}: returns leave out dividends, unless the close includes them.",
    "no_splits": "No adjusted close or list of splits for {}: the close is taken to be adjusted for splits, and "
    "returns leave out dividends unless it includes them.",
    "as_traded": "The close of {} is as traded, and no splits are listed: each split reads as a loss until it is in "
    "splits.csv, and returns leave out dividends.",
    "only_returns": "Only returns for {}: universe.min_price and the value traded are off, and no order is sized.",
    "other_returns": "The return column of {} is not used: it is not each day's move of the close.",
    "cap_units": "The shares or market caps in {} are not used: they look to be in thousands or millions.",
    "no_close": "Only an adjusted close for {}: price levels and value traded are lowered by later dividends.",
    "yfinance": "The close of {} is read as yfinance's default, which includes dividends.",
    "no_volume": "No volume for {}, unlike other tickers, so they cannot pass universe.min_dollar_volume.",
    "spread": "Prices of {} come from several files, which are taken to be adjusted to the same day.",
    "empty": "No prices in {}, as after a failed download.",
    "unread": "Not read, being no CSV, Parquet or workbook: {}.",
    "skipped": "Columns of prices that were not taken for tickers: {}. Write a ticker in capitals.",
}


@dataclass(frozen=True)
class Prices:
    rows: pd.DataFrame
    """As `read_prices` gives them."""
    splits: pd.DataFrame | None
    """None unless they are known for every ticker."""
    notes: list[str]
    has_later_splits: bool
    identities: Identities
    delistings: pd.DataFrame | None
    """Columns: ticker, date, delisting_return, where the price files give any."""


def read_prices(path: Path) -> pd.DataFrame:
    """Columns: ticker (categorical, sorted categories), date, close, adj_close, and if there, volume, high, low,
    traded_close and market_cap.

    Rows are sorted by ticker and date, each pair once. Single-precision values stay so.
    """
    return load_prices(path).rows


def load_prices(
    paths: Path | Sequence[Path],
    data: Data | None = None,
    listed_splits: pd.DataFrame | None = None,
    shipped: Shipped | None = None,
) -> Prices:
    shipped = shipped or Shipped()
    files = PriceFiles([paths] if isinstance(paths, Path) else paths, data)
    has_list = listed_splits is not None or shipped.splits is not None
    files.read(derive_splits=not has_list)
    noted, frames = files.noted, files.frames
    rows = pd.DataFrame(frames.pop(), copy=False) if len(frames) == 1 else in_order(stacked(frames), files.of)
    own_splits, ended = [*files.splits, *([] if shipped.splits is None else [shipped.splits])], files.delistings
    if "split_level" in rows:
        own_splits.append(checked_splits(returns.splits_from_levels(rows), files.paths[0]))
    if "total_return" in rows:
        last = returns.take_last_returns(rows)
        ended.append(last[~last["ticker"].isin([key for frame in ended for key in frame["ticker"]])])

    identities = Identities()
    tickers = shipped.tickers(rows["ticker"].cat.categories, are_ids=bool(files.spells))
    if files.spells or tickers is not None:
        identities = price_ids.identities_of(rows, files.spells, tickers)
        rows["ticker"] = price_ids.renamed(rows["ticker"], identities)
        rows = in_order(rows, {identities.by_id[key]: found for key, found in files.of.items()})
        own_splits, ended = ([_named(frame, identities) for frame in tables] for tables in (own_splits, ended))
        for kind in files.BY_TICKER:
            noted[kind] = {identities.by_id[key] for key in noted[kind]}
        if listed_splits is not None:
            names = identities.names_on(listed_splits["ticker"], listed_splits["date"])
            listed_splits = listed_splits.assign(ticker=names)

    splits = _all_splits(listed_splits, own_splits)
    # No price is adjusted yet for a split that is only announced.
    listed_count = 0 if splits is None else len(splits)
    splits = None if splits is None else splits[splits["date"] <= pd.Timestamp(months.today())]
    has_later_splits = splits is not None and len(splits) < listed_count
    splits = _complete_columns(rows, splits, files)
    if has_list:
        noted["no_splits"], noted["as_traded"] = set(), set()
    noted["no_adjusted"] -= noted["no_splits"] | noted["as_traded"]
    notes = [note.format(some(noted[kind])) for kind, note in NOTES.items() if noted[kind]]
    delistings = pd.concat(ended) if any(map(len, ended)) else None
    known_splits = splits if has_list or files.all_list_splits else None
    return Prices(rows, known_splits, notes, has_later_splits, identities, delistings)


def _named(table: pd.DataFrame, identities: Identities) -> pd.DataFrame:
    return table.assign(ticker=identities.names_of(table["ticker"])).dropna(subset="ticker")


def _complete_columns(rows: pd.DataFrame, splits: pd.DataFrame | None, files: PriceFiles) -> pd.DataFrame | None:
    """Adds what needs each ticker's whole history. Gives back the splits, on the days that the prices show them."""
    noted = files.noted
    if files.all_as_traded:
        rows["traded_close"] = rows["close"]
    if "total_return" in rows:
        _set(rows, "adj_close", returns.compounded(rows, noted["returns"], splits))
        if noted["only_returns"]:
            rows["close"] = rows["close"].mask(rows["ticker"].isin(noted["only_returns"]), rows["adj_close"])
    if splits is not None:
        refuse_inverted(rows, splits)
        splits = matched_to_jumps(rows, splits)
        if noted["no_adjusted"]:
            _set(rows, "adj_close", adjusted_for_splits(rows, splits, noted["no_adjusted"]))
    if "shares_outstanding" in rows:
        caps = market_caps.from_shares(rows, splits)
        caps *= files.data.price_unit if files.data else 1
        _set(rows, "market_cap", rows["market_cap"].fillna(pd.Series(caps)) if "market_cap" in rows else caps)
    if "market_cap" in rows and not market_caps.is_in_units(rows, files.data.price_unit if files.data else 1):
        noted["cap_units"].add(files.paths[0].name)
        del rows["market_cap"]
    return splits


def _set(rows: pd.DataFrame, name: str, values: np.ndarray) -> None:
    """pandas would copy a bare array."""
    rows[name] = pd.Series(values, copy=False)


def _all_splits(listed: pd.DataFrame | None, own: list[pd.DataFrame]) -> pd.DataFrame | None:
    """A split both in splits.csv and in a price file counts once, as splits.csv has it."""
    if not own:
        return listed
    found = pd.concat(own).drop_duplicates(["ticker", "date"], ignore_index=True)
    if listed is None:
        return found
    pairs = found.reset_index().merge(listed, on="ticker")
    twice = pairs.loc[(pairs["date_x"] - pairs["date_y"]).abs() <= SAME_SPLIT_WITHIN, "index"]
    return pd.concat([listed, found.drop(twice)], ignore_index=True)
