"""What the steps of the quarterly forecasts load."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gbm_pipeline import months
from gbm_pipeline.errors import GbmError, unknown
from gbm_pipeline.forecasts.columns import TARGETS
from gbm_pipeline.forecasts.examples import Examples, examples_by_target
from gbm_pipeline.forecasts.quarters import company_names
from gbm_pipeline.forecasts.scoring import with_outcomes
from gbm_pipeline.months import Month
from gbm_pipeline.steps.context import StepContext


def load_listings(context: StepContext, wanted: Sequence[Month]) -> pd.DataFrame:
    return company_names(context.read("listings", wanted, ["month", "ticker", "ciks"]))


def load_examples(context: StepContext, wanted: Sequence[Month]) -> dict[str, Examples]:
    """By target; none on a source without filings."""

    def load() -> dict[str, Examples]:
        if (panel := context.read("quarterly_panel", wanted)).empty:
            return {}
        returns = context.read("monthly_returns", wanted, ["month", "ticker", "total_return"])
        return examples_by_target(panel, returns, context.read("macro", wanted), context.source.profile.macro_series)

    return context.shared("forecast examples", wanted[-1], load)


def load_origins(context: StepContext, wanted: Sequence[Month]) -> dict[str, Examples]:
    """The examples that get a forecast in the `wanted` months."""
    settings, chosen = context.settings.forecasts, None
    if settings.tickers:
        securities = context.source.folder.securities
        known = [] if securities is None else list(securities["ticker"])
        for ticker in sorted(set(settings.tickers) - set(known)):
            raise GbmError(f"forecasts.tickers: {unknown('ticker', ticker, known)}")
        listings = load_listings(context, wanted)
        chosen = listings[listings["ticker"].isin(settings.tickers)].groupby("company")["month"].min()
    first, origins = months.number(max(wanted[0], settings.start or "")), {}
    for target, examples in load_examples(context, wanted).items():
        keep = examples.is_origin & (examples.month >= first)
        if chosen is not None:
            keep &= chosen.reindex(examples.ticker).to_numpy("datetime64[M]") <= examples.month.astype("datetime64[M]")
        origins[target] = examples.take(np.flatnonzero(keep))
    return origins


def load_outcomes(context: StepContext, wanted: Sequence[Month], table: str) -> pd.DataFrame:
    panel = context.read("quarterly_panel", wanted, ["month", "ticker", "period_end", *TARGETS])
    return with_outcomes(context.read(table, wanted), panel)
