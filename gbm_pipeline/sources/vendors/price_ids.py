"""From prices under a vendor's ids to prices under the securities' names."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gbm_pipeline.sources.identities import Identities, identify
from gbm_pipeline.sources.vendors.price_rows import rows_by_ticker

ONE_DAY = pd.Timedelta(days=1)


def take_spells(prices: pd.DataFrame) -> pd.DataFrame:
    """Replaces the columns `symbol` and `share_class` of ordered prices by a row for each run of days under them."""
    labels = {"id": prices["ticker"].array, "ticker": prices.pop("symbol").array}
    labels["share_class"] = prices.pop("share_class").array
    changes = np.any([label.codes[1:] != label.codes[:-1] for label in labels.values()], axis=0)
    starts, day = np.append(0, np.flatnonzero(changes) + 1), prices["date"].to_numpy()
    spells = pd.DataFrame({name: np.asarray(label[starts]) for name, label in labels.items()}, dtype=str)
    spells = spells.assign(start=day[starts], end=day[np.append(starts[1:], len(day)) - 1])
    level = next(name for name in ("adj_close", "close", "total_return") if name in prices)
    # CRSP's rows before a security's first price, and after its last, have no ticker.
    return spells[(spells["ticker"] != "") | np.logical_or.reduceat(prices[level].notna().to_numpy(), starts)]


def identities_of(prices: pd.DataFrame, spells: list[pd.DataFrame], tickers: pd.DataFrame | None) -> Identities:
    """`spells` come from the price files, and `tickers` from `Shipped`, which knows better for those that it lists."""
    day = prices["date"].to_numpy()
    lives = [(key, day[rows.start], day[rows.stop - 1]) for key, rows in rows_by_ticker(prices)]
    life = pd.DataFrame(lives, columns=["key", "born", "died"]).astype({"born": day.dtype, "died": day.dtype})
    found = pd.concat(spells).assign(key=lambda rows: rows["id"]) if spells else None
    if tickers is not None:
        rows = tickers.merge(life, on="key").sort_values(["key", "start"], na_position="first")
        end = (rows.groupby("key")["start"].shift(-1) - ONE_DAY).fillna(rows["died"])
        rows = rows.assign(start=rows[["start", "born"]].max(axis=1), end=end.clip(upper=rows["died"]))
        rows = rows[rows["start"] <= rows["end"]]
        found = rows if found is None else pd.concat([rows, found[~found["key"].isin(rows["key"])]])
    unnamed = life if found is None else life[~life["key"].isin(found["key"])]
    unnamed = unnamed.assign(id=unnamed["key"], ticker="", share_class="", start=unnamed["born"], end=unnamed["died"])
    found = pd.concat([found, unnamed], ignore_index=True)
    named = identify(found)
    by_key = {key: named.by_id[own] for key, own in zip(found["key"], found["id"], strict=True)}
    return replace(named, by_id={**named.by_id, **by_key})


def renamed(ids: pd.Series, identities: Identities) -> pd.Categorical:
    names = pd.Categorical(identities.names_of(ids.cat.categories.to_series()))
    return names[ids.array.codes]
