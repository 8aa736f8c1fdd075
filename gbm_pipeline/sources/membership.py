"""Who is in the index on a day, under the tickers that the prices use."""

import numpy as np
import pandas as pd


def members_on(day: np.datetime64, membership: pd.DataFrame, aliases: pd.DataFrame | None) -> set[str]:
    """`end_date` is the first day out of the index, and `until` the first day under the new ticker."""
    start, end = membership["start_date"].to_numpy(), membership["end_date"].to_numpy()
    members = set(membership["ticker"].to_numpy()[~(start > day) & ~(end <= day)])
    if aliases is not None:
        later = aliases[aliases["until"].to_numpy() > day]
        renames: dict[pd.Timestamp, dict[str, str]] = {}
        for until, former, ticker in zip(later["until"], later["former_ticker"], later["ticker"], strict=True):
            renames.setdefault(until, {})[former] = ticker
        # One day's renames happen together: a company may take the ticker that another gives up.
        for _, new in sorted(renames.items()):
            if leaving := members.intersection(new):
                members = members - leaving | {new[former] for former in leaving}
    return members
