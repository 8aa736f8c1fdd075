"""One name for each security, where a vendor's permanent id tells renamed companies and reused tickers apart.

A security is named for the first ticker that it has in the prices, with `-2` after it if an earlier one has that name.
Names order the rows of every fit and break ties, so a name that followed a rename would change earlier months.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count

import numpy as np
import pandas as pd

from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.store.profile import Spell

SPELL_COLUMNS = ["id", "name", "ticker", "start", "end"]
WHOLE_NUMBER = re.compile(r"(\d{1,3}(?:[,. ']\d{3})+|\d+)(?:[.,]00?)?")
EXPONENT = re.compile(r"\d\.\d+E\+\d\d?")


@dataclass(frozen=True)
class Identities:
    """Empty for prices without permanent ids, whose tickers are their names."""

    by_id: Mapping[str, str] = field(default_factory=dict)
    spells: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Columns: id, name, ticker, and start and end, the first and last day under that ticker."""

    def names_of(self, ids: pd.Series) -> pd.Series:
        """The name for each PERMNO, permaticker or Sharadar ticker. Missing for a security that has no prices."""
        codes, distinct = ids.factorize()
        keys = map(id_text, distinct)
        names = [self.by_id.get(key) if self.by_id else key for key in keys]
        return pd.Series(np.array([*names, None], object)[codes], ids.index, str, ids.name)

    def names_on(self, tickers: pd.Series, days: pd.Series) -> pd.Series:
        """The name of what traded under each ticker on its day, or else nearest to it. An id serves as a ticker."""
        if not self.by_id or tickers.empty:
            return tickers.astype(str)
        asked = pd.DataFrame({"ticker": tickers.astype(str).to_numpy(), "day": days.to_numpy("datetime64[ms]")})
        life = self.spells.groupby("id").agg(born=("start", "min"), died=("end", "max"))
        pairs = asked.reset_index().merge(self.spells.join(life, on="id"), on="ticker")
        day = pairs["day"].fillna(pairs["start"].min())
        # A ticker that has passed to another company is no longer the first one's, even after the other has gone.
        held_until = pairs["end"].where(pairs["start"] <= day)
        is_passed_on = (pairs["end"] < day) & (held_until < held_until.groupby(pairs["index"]).transform("max"))
        pairs["is_away"] = ~day.between(pairs["born"], pairs["died"]) | is_passed_on
        pairs["distance"] = (day - day.clip(pairs["start"], pairs["end"])).abs()
        nearest = pairs.sort_values(["is_away", "distance", "start"]).drop_duplicates("index").set_index("index")
        names = nearest["name"].reindex(asked.index).fillna(self.names_of(asked["ticker"])).fillna(asked["ticker"])
        return names.astype(str).set_axis(tickers.index)

    def notable_spells(self) -> list[Spell]:
        """All that `names_on` needs for a ticker: those of the renamed, and of all who shared one with them."""
        if not self.by_id:
            return []
        tickers = self.spells["ticker"][self.spells["ticker"] != self.spells["name"]]
        rows = self.spells[self.spells["id"].isin(self.spells["id"][self.spells["ticker"].isin(tickers)])]
        return list(rows[SPELL_COLUMNS].astype(str).itertuples(index=False, name=None))

    @classmethod
    def from_spells(cls, spells: Sequence[Spell]) -> "Identities":
        rows = pd.DataFrame(spells, columns=SPELL_COLUMNS).astype(dict.fromkeys(["start", "end"], "datetime64[ms]"))
        return cls(dict(zip(rows["id"], rows["name"], strict=True)), rows)

    def all_tickers(self) -> pd.Index:
        return pd.Index(self.spells["ticker"].unique() if self.by_id else [], str)

    def newest_tickers(self) -> dict[str, str]:
        """What each name is called now, where that differs. One whose name is now another's ticker gets its id."""
        if not self.by_id:
            return {}
        last = self.spells.sort_values(["end", "start"]).drop_duplicates("id", keep="last")
        is_holder = ~last.duplicated("ticker", keep="last")
        retired = last["name"].mask(last["name"].isin(last["ticker"]), last["name"] + "-" + last["id"])
        called = last["ticker"].where(is_holder, retired)
        return {name: ticker for name, ticker in zip(last["name"], called, strict=True) if name != ticker}


def id_text(written: object) -> str:
    """pandas and spreadsheets write the id 14593 as 14593.0, 14,593 or 1.4593E+04."""
    text = canonical(str(written))
    if match := WHOLE_NUMBER.fullmatch(text):
        return re.sub(r"\D", "", match[1])
    return f"{float(text):.0f}" if EXPONENT.fullmatch(text) else text


def identify(spells: pd.DataFrame) -> Identities:
    """From rows of id, ticker, share_class, start and end. An empty ticker is unknown, and the id stands in for it."""
    spells = spells.groupby(["id", "ticker", "share_class"], as_index=False).agg({"start": "min", "end": "max"})
    spells = spells.sort_values(["start", "id", "end"], ignore_index=True)
    # Vendors blank the ticker of a company on its way out.
    spells = spells[(spells["ticker"] != "") | ~spells.duplicated("id")].reset_index(drop=True)
    spells["ticker"] = spells["ticker"].mask(spells["ticker"] == "", spells["id"])

    # CRSP gives share classes one ticker.
    pairs = spells[spells["share_class"] != ""].reset_index().merge(spells, on="ticker", suffixes=("", "_other"))
    pairs = pairs[(pairs["id"] != pairs["id_other"]) & (pairs["share_class"] != pairs["share_class_other"])]
    pairs = pairs[(pairs["start"] <= pairs["end_other"]) & (pairs["start_other"] <= pairs["end"])]
    with_class = spells["ticker"] + "-" + spells["share_class"]
    first = spells["ticker"].mask(spells.index.isin(pairs["index"][pairs["start_other"] <= pairs["start"]]), with_class)
    spells["ticker"] = spells["ticker"].mask(spells.index.isin(pairs["index"]), with_class)

    by_id: dict[str, str] = {}
    taken: set[str] = set()
    for key, ticker in zip(spells["id"], first, strict=True):
        if key not in by_id:
            choices = chain([ticker], (f"{ticker}-{number}" for number in count(2)))
            by_id[key] = next(name for name in choices if name not in taken)
            taken.add(by_id[key])
    return Identities(by_id, spells.drop(columns="share_class").assign(name=spells["id"].map(by_id)))
