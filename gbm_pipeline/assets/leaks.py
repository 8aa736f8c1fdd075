"""What the too-good-to-be-true test looks at."""

from collections.abc import Iterator
from typing import Annotated

from gbm_pipeline.engine.asset import floats, monthly_asset, texts
from gbm_pipeline.engine.features import PanelFactors
from gbm_pipeline.engine.needs import Recent, SameMonth, Wanted
from gbm_pipeline.engine.stored_months import Months, Partition, chunks, partitions_of
from gbm_pipeline.portfolio.leaks import feature_ics

CHUNK_MONTHS = 96
FEATURE_IC = texts(feature="A column of normalised_panel.") | floats(
    rank_ic="The correlation of last month's ranks with the ranks of this month's returns.",
    missing_gap="The mean return percentile of the names that lacked it, less that of the others.",
    known="Names that had it.",
    missing="Names that lacked it.",
)


@monthly_asset(group="models", columns=FEATURE_IC, from_start=True, judges=True)
def feature_ic(
    wanted: Wanted,
    panel: Annotated[Months, Recent("normalised_panel", back=1, lag=1)],
    returns: Annotated[Months, SameMonth("monthly_returns")],
    factors: PanelFactors,
) -> Iterator[Partition]:
    """One row per feature: how last month's values, and their absence, ranked this month's returns."""
    names = [factor.name for factor in factors]
    for chunk in chunks(wanted, CHUNK_MONTHS):
        ics = feature_ics(
            panel.needed_by(chunk).by_ticker(*names), returns.needed_by(chunk).by_ticker("total_return"), names
        )
        yield from partitions_of([ics], chunk)
