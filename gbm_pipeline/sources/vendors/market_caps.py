"""Market caps from a price file's count of shares."""

import numpy as np
import pandas as pd

from gbm_pipeline.sources.vendors.adjustments import PLAIN_SPLIT, place_splits
from gbm_pipeline.sources.vendors.jumps import is_about

DAYS_TO_A_NEW_COUNT = 130
"""A count taken from filings shows a split within two quarters."""
SAMPLE_ROWS = 200_000
MOST_USUAL_TURNOVER = 0.5


def from_shares(prices: pd.DataFrame, splits: pd.DataFrame | None) -> np.ndarray:
    """Takes out `shares_outstanding`. It and the close may each be adjusted for later splits, as each split shows."""
    shares, close = prices.pop("shares_outstanding").to_numpy(), prices["close"].to_numpy()
    caps, adjusted = np.multiply(shares, close, dtype=float), prices["adj_close"].to_numpy()
    for _, ratio, start, stop, before, after, _ in () if splits is None else place_splits(prices, splits):
        if after is None or abs(np.log(ratio)) < PLAIN_SPLIT:
            continue
        earlier = shares[start:after][shares[start:after] > 0]
        if not len(earlier):
            continue
        later = shares[after : min(after + DAYS_TO_A_NEW_COUNT, stop)]
        with np.errstate(divide="ignore", invalid="ignore"):
            shows_split = np.log(later / earlier[-1]) / np.log(ratio) > 0.5
        is_reported = bool(shows_split.any())
        is_traded = is_about(close[before] / close[after] / (adjusted[before] / adjusted[after]), ratio)
        if is_reported:  # Until the new count comes, the old one is short by the split.
            caps[after : after + shows_split.argmax()] *= ratio
            caps[start:after] *= 1 if is_traded else ratio
        elif is_traded and len(later) < DAYS_TO_A_NEW_COUNT:
            caps[after:stop] *= ratio
        elif is_traded:
            caps[start:after] /= ratio
    return caps


def is_in_units(prices: pd.DataFrame, price_unit: float) -> bool:
    """False for caps in thousands or millions, of which the whole would change hands on an ordinary day."""
    sample = prices[:: len(prices) // SAMPLE_ROWS + 1]
    turnover = price_unit * sample["close"] * sample.get("volume", np.nan) / sample["market_cap"]
    return not turnover[turnover > 0].median() > MOST_USUAL_TURNOVER
