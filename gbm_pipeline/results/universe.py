"""What became of the names that a result scored."""

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import month_numbers
from gbm_pipeline.common.months import Month
from gbm_pipeline.portfolio.survivorship import UniverseRecord
from gbm_pipeline.results.limits import counts
from gbm_pipeline.store.snapshot import Snapshot

DEAD_IN_A_DEMO = 0.04
"""A folder of synthetic data that has lost fewer of its names than this has been cut to its survivors."""


def universe_record(
    snapshot: Snapshot, scored: list[Month], scores: pd.DataFrame, returns: pd.DataFrame
) -> UniverseRecord:
    """From the `scored` months' rows of `oos_predictions` and of `monthly_returns`."""
    first, count = months.number(scored[0]), len(months.span(scored[0], scored[-1]))
    # A name whose download failed has an unknown return, and has not ended.
    alive = returns[returns["priced_at_close"] | returns["total_return"].isna()]
    last_seen = alive.groupby("ticker", observed=True)["month"].max()
    ended = month_numbers(last_seen[last_seen.index.isin(scores["ticker"].unique())]) + 1 - first

    def total(table: str, name: str) -> float:
        return sum(counts(snapshot, table, name, scored))

    return UniverseRecord(
        scored=np.bincount(month_numbers(scores["month"]) - first, minlength=count),
        endings=np.bincount(ended[ended < count], minlength=count),
        unpriced_share=total("listings", "members_without_prices") / (total("listings", "members") or 1),
        outsider_share=total("factor_panel", "not_members")
        / (total("raw_prices", "names") or 1)
        * ("membership" in snapshot.source.provides),
        is_complete=snapshot.source.synthetic
        and (snapshot.settings.source == "demo" or (ended < count).sum() > DEAD_IN_A_DEMO * len(ended)),
    )
