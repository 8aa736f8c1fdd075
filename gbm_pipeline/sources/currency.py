"""Prices in pence against money in pounds."""

from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.common.money import hundredths_of
from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError

LEVELS = ("close", "adj_close", "traded_close", "high", "low")
DEAR = 100
"""No market that quotes in hundredths has a middling share at this many whole units."""


def to_whole_units(prices: pd.DataFrame, data: Data) -> None:
    """In place, so that floors, costs, market caps and orders all see one unit."""
    for name in prices.columns.intersection(LEVELS) if data.price_unit != 1 else ():
        prices[name] = prices[name] / round(1 / data.price_unit)


def currency_notes(prices: pd.DataFrame, data: Data, path: Path) -> list[str]:
    """Vendors give London's prices either way, and no file says which."""
    small = hundredths_of(data.money)
    if data.currency or small is None:
        return []
    choice = f'set data.currency to "{small}" for hundredths, as {data.exchange} quotes them, or else to "{data.money}"'
    if (middle := np.nanmedian(prices["close"].to_numpy())) >= DEAR:
        raise GbmError(f"the median close in {path} is {middle:,.0f}, which is unlikely in {data.money}; {choice}")
    return [f"Prices are taken to be in whole {data.money}; {choice}."]
