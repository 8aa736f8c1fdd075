"""Scores and prices in the shapes that alphalens takes."""

import pandas as pd

from gbm_pipeline.results.results import Results


def alphalens_inputs(results: Results, model: str | None = None) -> tuple[pd.Series, pd.DataFrame]:
    """The `factor` and `prices` of `get_clean_factor_and_forward_returns`. One period is one month.

    Prices are total-return levels at month ends, from 1. They stop before a hidden hold-out.
    """
    market = results.market
    dates = pd.DatetimeIndex(pd.to_datetime(market.months) + pd.offsets.MonthEnd(), name="date")
    assets = market.tickers.rename("asset")
    factor = pd.DataFrame(results.score_matrix(model), dates, assets).stack().dropna().rename("score")
    returns = pd.DataFrame(market.fields["total_return"], dates, assets, copy=True)
    returns.iloc[0] *= 0
    return factor, (1 + returns).cumprod()
