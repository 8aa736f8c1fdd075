"""Who is in the index on a day, under the tickers that the prices use."""

import numpy as np
import pandas as pd


def members_on(day: np.datetime64, membership: pd.DataFrame, aliases: pd.DataFrame | None) -> set[str]:
    """`end_date` is the first day out of the index, and `until` the first day under the new ticker."""
    start, end = membership["start_date"].to_numpy(), membership["end_date"].to_numpy()
    members = set(membership["ticker"].to_numpy()[~(start > day) & ~(end <= day)])
    if aliases is not None:
        later = aliases[aliases["until"].to_numpy() > day]
        for _, ticker, former in sorted(zip(later["until"], later["ticker"], later["former_ticker"], strict=True)):
            if former in members:
                members = members - {former} | {ticker}
    return members
