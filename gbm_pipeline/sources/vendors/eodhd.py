"""EODHD's files give the close as traded but the volume adjusted for splits, and list no splits."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import pandas as pd

from gbm_pipeline.sources.vendors.adjustments import PLAIN_SPLIT, place_splits

HEADINGS = ["Date", "Open", "High", "Low", "Close", "Adjusted_close", "Volume"]
NEAR_A_RATIO = 0.02
"""A dividend may go ex on a split's day."""


def is_eodhd(headings: Sequence[str]) -> bool:
    """Other vendors have the same columns, but none spells them so."""
    return set(HEADINGS) <= set(headings) and "split" not in "".join(headings).lower()


def take_out_splits(prices: pd.DataFrame) -> pd.DataFrame:
    """The splits, which are large steps in the close over the adjusted close. Puts the volume back as it was traded."""
    known = prices[(prices["close"] > 0) & (prices["adj_close"] > 0)]
    scale = known["close"] / known["adj_close"]
    steps = (scale.groupby(known["ticker"]).shift() / scale).loc[lambda step: np.abs(np.log(step)) >= PLAIN_SPLIT]
    simple = pd.Series(map(_simple_ratio, steps), steps.index, float)
    ratio = simple[np.abs(simple / steps - 1) < NEAR_A_RATIO]
    splits = known.loc[ratio.index, ["ticker", "date"]].assign(ratio=ratio).astype({"ticker": str})
    volume = prices["volume"].to_numpy(float, copy=True)
    for split in place_splits(prices, splits):
        volume[split.start : split.after] /= split.ratio
    prices["volume"] = volume
    return splits


def _simple_ratio(step: float) -> float:
    size = float(Fraction(max(step, 1 / step)).limit_denominator(4 if 1 / 5 < step < 5 else 1))
    return size if step > 1 else 1 / size
