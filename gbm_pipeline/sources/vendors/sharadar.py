"""Sharadar's TICKERS, ACTIONS and SP500.

Every table files a company's whole history under its newest ticker. When a ticker is reused, its earlier owner gets a
digit after it.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.identities import id_text
from gbm_pipeline.sources.reference import checked_splits
from gbm_pipeline.sources.tables.cells import MISSING, cell_error
from gbm_pipeline.sources.tables.tabular import dates, numbers, read_table, refuse_blanks, refuse_conflicts

STOCK_TABLES = ("sep", "stocks")
RETIRED = re.compile(r"([A-Z][A-Z-]*)\d")
INDEX_ACTIONS = ("historical", "current", "removed", "added")


def read_tickers(paths: Sequence[Path]) -> pd.DataFrame:
    """Columns: ticker, id, name, sector, cik."""
    described = ["name", "sector", "secfilings"]
    table = pd.concat(read_table(path, ["permanent_id", "ticker"], ["table", *described]) for path in paths)
    table = table.reindex(columns=["permanent_id", "ticker", "table", *described]).dropna(subset="ticker")
    refuse_blanks(table, "permanent_id", "ticker", paths[0])
    is_stock = table["table"].astype(str).str.strip().str.lower().isin(STOCK_TABLES)
    table = table[is_stock] if is_stock.any() else table
    text = {name: table[name].astype(str).str.strip() for name in described}
    listed = pd.DataFrame(
        {
            "ticker": table["ticker"].map(canonical).astype(str),
            "id": table["permanent_id"].map(id_text).astype(str),
            **{name: text[name].mask(text[name].str.lower().isin(MISSING)) for name in ("name", "sector")},
            "cik": text["secfilings"].str.extract(r"CIK=0*([1-9]\d*)", expand=False).astype(float),
        }
    )
    refuse_conflicts(listed[["ticker", "id"]], ["ticker"], paths[0])
    return listed.drop_duplicates("ticker", ignore_index=True)


def read_actions(paths: Sequence[Path], data: Data) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The splits (ticker, date, ratio) and the renames (ticker, date, former)."""
    splits, renames = [], []
    for path in paths:
        table = _dated_actions(path, ["value", "contraticker"], data)
        split, renamed = (table[table["action"] == action] for action in ("split", "tickerchangefrom"))
        splits.append(split.assign(ratio=numbers(split["value"], path)))
        renamed = renamed[renamed["contraticker"].notna() & (renamed["contraticker"] != "N/A")]
        renames.append(renamed[["ticker", "date"]].assign(former=renamed["contraticker"].map(canonical)))
    return checked_splits(pd.concat(splits), paths[0]), pd.concat(renames).drop_duplicates()


def tickers_over_time(listed: pd.DataFrame | None, renames: pd.DataFrame | None, keys: pd.Index) -> pd.DataFrame:
    """What each of the prices' tickers was called over time, as `Shipped.tickers` gives it."""
    newest = pd.DataFrame({"key": keys, "ticker": keys, "until": pd.Series(pd.NaT, range(len(keys)), "datetime64[ms]")})
    former = None if renames is None else renames.set_axis(["key", "until", "ticker"], axis=1)
    rows = pd.concat([former, newest], ignore_index=True).sort_values(["key", "until", "ticker"])
    ids = {} if listed is None else dict(zip(listed["ticker"], listed["id"], strict=True))
    return rows.assign(
        id=[ids.get(key, key) for key in rows["key"]],
        ticker=[match[1] if (match := RETIRED.fullmatch(ticker)) else ticker for ticker in rows["ticker"]],
        share_class="",
        start=rows.groupby("key")["until"].shift(),
    ).drop(columns="until")


def read_index(paths: Sequence[Path], data: Data) -> pd.DataFrame:
    """Columns: ticker, start_date, end_date, from the additions and removals and the lists of members between them."""
    table = pd.concat(_dated_actions(path, [], data) for path in paths)
    if table.empty:
        raise GbmError(f"{paths[0]} lists no member; download it again, or remove it to use every ticker with prices")
    if len(odd := table["action"][~table["action"].isin(INDEX_ACTIONS)]):
        raise cell_error(odd, paths[0], odd.iloc[0], f"is not one of {', '.join(INDEX_ACTIONS)}")
    is_current = table["action"] == "current"
    table["date"] = table["date"].mask(is_current, table["date"][is_current].max())
    table["action"] = pd.Categorical(table["action"].replace("current", "historical"), INDEX_ACTIONS)
    steps = [(day, action, set(rows["ticker"])) for (day, action), rows in table.groupby(["date", "action"])]

    # The first members are those of the first full list, with the changes up to its day undone.
    lists = [(day, named) for day, action, named in steps if action == "historical"]
    first_day, members = lists[0] if lists else (steps[-1][0], set())
    for day, action, named in reversed(steps):
        if day <= first_day and action != "historical":
            members = members - named if action == "added" else members | named
    since, spells = dict.fromkeys(sorted(members), pd.NaT), []
    for day, action, named in steps:
        members = {"added": since.keys() | named, "removed": since.keys() - named}.get(action, named)
        spells += [(ticker, since.pop(ticker), day) for ticker in sorted(since.keys() - members)]
        since |= dict.fromkeys(sorted(members - since.keys()), day)
    spells += [(ticker, day, pd.NaT) for ticker, day in since.items()]
    kinds = {"ticker": str, "start_date": "datetime64[ms]", "end_date": "datetime64[ms]"}
    return pd.DataFrame(spells, columns=list(kinds)).astype(kinds)


def _dated_actions(path: Path, more: list[str], data: Data) -> pd.DataFrame:
    table = read_table(path, ["date", "action", "ticker", *more], (), data).dropna(subset="ticker")
    table = table.assign(
        date=dates(table["date"], path),
        action=table["action"].astype(str).str.strip().str.lower(),
        ticker=table["ticker"].map(canonical).astype(str),
    )
    refuse_blanks(table, "date", "ticker", path)
    return table
