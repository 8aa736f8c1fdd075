"""One ticker's stored history, and how a later download extends it.

Yahoo rescales all earlier levels after each split and dividend. So prices and volume are stored as traded, and
`adj_close` as an index that each download continues from a day which both hold. A stored row never changes.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gbm_pipeline.sources.live.service import Failure
from gbm_pipeline.sources.vendors.adjustments import jump_of_split
from gbm_pipeline.sources.vendors.jumps import clean_jumps

PRICES = ["close", "high", "low"]
ROUNDING = 1e-3
"""Relative differences below this are Yahoo's rounding."""
SMALLEST_SPLIT = 0.005


@dataclass(frozen=True)
class Extended:
    bars: pd.DataFrame
    repairs: list[str] = field(default_factory=list)


def priced(bars: pd.DataFrame) -> pd.DataFrame:
    levels = bars[["close", "adj_close"]].to_numpy()
    return bars[(np.isfinite(levels) & (levels > 0)).all(axis=1)]


def as_traded(download: pd.DataFrame) -> Extended:
    """Undo the split adjustment. `split` becomes each day's ratio, 1 where there was none."""
    ratios = download["split"].where(np.isfinite(download["split"]) & (download["split"] > 0), 1.0)
    levels = priced(download)["adj_close"]
    # Yahoo may have left a split out of all earlier prices, or of all but the last few.
    left_out = pd.Series(1.0, download.index)
    for day, ratio in ratios[ratios != 1].items():
        if (row := jump_of_split(levels.to_numpy(), levels.index.searchsorted(day), ratio)) is not None:
            left_out[levels.index[row]] *= ratio
    forgotten = _later_product(left_out)
    applied = _later_product(ratios) / forgotten
    bars = download.assign(
        **{name: download[name] * applied for name in PRICES},
        volume=download["volume"] / applied,
        adj_close=download["adj_close"] / forgotten,
        split=ratios,
    )
    return Extended(bars, ["Applied a split that Yahoo lists but left out of its prices"] * bool((left_out != 1).any()))


def unexplained_jumps(bars: pd.DataFrame) -> pd.Series:
    """The moves that may be splits which Yahoo neither lists nor applies, by day."""
    rows = priced(bars)
    moves = rows["adj_close"] / rows["adj_close"].shift()
    found = clean_jumps(np.zeros(len(rows)), moves.to_numpy(copy=True), *rows[["volume", "split"]].to_numpy().T)
    return moves.iloc[[move.row for move in found.standing if move.row in found.suspect]] - 1


def _later_product(ratios: pd.Series) -> pd.Series:
    return ratios[::-1].cumprod()[::-1].shift(-1, fill_value=1.0)


def up_to(bars: pd.DataFrame, close: pd.Timestamp) -> pd.DataFrame:
    """Ends on a priced day, so that a blank last bar can still be filled."""
    days = priced(bars[:close]).index
    return bars[: days[-1]] if len(days) else bars.iloc[:0]


def revised_days(stored: pd.DataFrame, later: pd.DataFrame) -> pd.Index:
    """The days that both price on which they disagree about the return or a split."""
    days = priced(stored).index.intersection(priced(later).index)
    old, new = stored.loc[days], later.loc[days]
    drift = np.log(old["adj_close"] / new["adj_close"]).diff().abs()
    return days[(drift > ROUNDING) | (old["split"] != new["split"])]


def extend(stored: pd.DataFrame, later: pd.DataFrame) -> Extended:
    """`stored`, followed by the days of `later` that come after it. Both are as traded."""
    shared = priced(stored).index.intersection(priced(later).index)
    if shared.empty or priced(later).index[-1] < stored.index[-1]:
        raise Failure("the reply does not continue the stored history")
    if len(revised_days(stored, later)) > len(shared) / 2:
        raise Failure("the reply's history is not the stored one, so perhaps another company's")
    anchor = shared[-1]
    added = later[later.index > stored.index[-1]].copy()
    added["adj_close"] *= stored.at[anchor, "adj_close"] / later.at[anchor, "adj_close"]
    # Closes that all shrank by one factor were adjusted for a split that the reply does not list.
    scale = (stored.loc[shared[-2:], "close"] / later.loc[shared[-2:], "close"]).to_numpy()
    unlisted = len(added) > 0 and abs(scale[-1] - 1) > SMALLEST_SPLIT and abs(scale[0] / scale[-1] - 1) < ROUNDING
    if unlisted:
        added.loc[added.index[0], "split"] *= float(f"{scale[-1]:.5g}")
    repair = "Yahoo rescaled prices without listing a split, so one was recorded on the first new day"
    return Extended(pd.concat([stored, added]), [repair] * bool(unlisted))
