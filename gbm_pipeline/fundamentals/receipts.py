"""Companies that file their ordinary shares but trade as depositary receipts, each of which stands for several."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import month_numbers
from gbm_pipeline.fundamentals.tags import FLOAT_MONTHS, PUBLIC_FLOAT

IMPLAUSIBLE_CAP = (6, 300)
"""Market cap over the public float. Below, insiders may hold the rest; above, the float was filed in thousands."""


def exceeds_public_float(
    values: pd.DataFrame, facts: pd.DataFrame, ciks: Mapping[str, Sequence[int]], returns: pd.DataFrame
) -> np.ndarray:
    """For each row of `values`: whether close x shares is many times the filed public float, and the less credible.

    A float is also small where a parent holds most shares, or where it was filed for one share class. The company's
    assets tell those from a receipt: whichever of the two figures is nearer to them, as a ratio, is believed.
    `returns` holds rows of `monthly_returns`, by which the float is carried from its own day to the month's close.
    """
    owners = pd.DataFrame([(ticker, cik) for ticker, own in ciks.items() for cik in own], columns=["ticker", "cik"])
    floats = facts[(facts["tag"] == PUBLIC_FLOAT) & (facts["value"] > 0)]
    # A 10-Q's cover has no float, so what is tagged as one there is some other number.
    floats = floats.loc[floats["form"].astype(str).str.startswith("10-K"), ["cik", "month", "end", "value"]]
    if floats.empty or values.empty:
        return np.zeros(len(values), bool)
    floats = _numbered(floats.merge(owners)).assign(dated=lambda rows: month_numbers(rows["end"]))
    prices = _numbered(returns).set_index(["ticker", "month"])
    levels = np.log1p(prices["price_return"].clip(-0.999)).groupby("ticker").cumsum()
    rows = _numbered(values[["month", "ticker", "shares", "total_assets"]]).assign(row=np.arange(len(values)))
    rows = pd.merge_asof(rows.sort_values("month"), floats.sort_values(["month", "end"]), on="month", by="ticker")
    rows = rows.sort_values("row")
    now, then = (
        pd.MultiIndex.from_arrays([rows["ticker"], rows[name].fillna(0).astype(int)]) for name in ("month", "dated")
    )
    growth = np.exp(levels.reindex(now).to_numpy() - levels.reindex(then).to_numpy())
    cap, floated = rows["shares"] * prices["close"].reindex(now).to_numpy(), rows["value"] * growth
    is_current = rows["month"] - rows["dated"] <= FLOAT_MONTHS
    is_borne_out = cap / rows["total_assets"] < rows["total_assets"] / floated
    return ((cap / floated).between(*IMPLAUSIBLE_CAP) & is_current & ~is_borne_out).to_numpy()


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(month=month_numbers(frame["month"])).astype({"ticker": str})
