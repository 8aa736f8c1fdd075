"""Small tables worked out from a model's monthly rows."""

from collections.abc import Sequence

import pandas as pd

from gbm_pipeline.portfolio import statistics
from gbm_pipeline.portfolio.columns import DECILES
from gbm_pipeline.portfolio.ledger import BASIS_POINT
from gbm_pipeline.portfolio.summary import cash_return


def decile_excess(report: pd.DataFrame) -> pd.DataFrame:
    """Each decile's return less the universe's: a row per month, and columns 1 (lowest scores) to 10."""
    rows = report.set_index("month")
    deciles = rows[[f"decile_{decile}" for decile in range(1, DECILES + 1)]].set_axis(range(1, DECILES + 1), axis=1)
    return deciles.sub(rows["universe_return"], axis=0)


def cost_sensitivity(report: pd.DataFrame, spreads_bps: Sequence[float]) -> pd.DataFrame:
    """The yearly net return and Sharpe ratio at each flat cost. Impact and borrow stay as they are."""
    before_spread, cash = (report["net_return"] + report["spread_cost"]).to_numpy(), cash_return(report)
    nets = {bps: before_spread - report["turnover"].to_numpy() * bps * BASIS_POINT for bps in spreads_bps}
    return pd.DataFrame(
        [(bps, float(statistics.yearly_mean(net)), float(statistics.sharpe(net - cash))) for bps, net in nets.items()],
        columns=["spread_bps", "net_return", "sharpe"],
    )
