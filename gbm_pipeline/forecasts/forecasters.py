"""The five forecasters. Each is fitted to text in its library's own format, and forecasts levels from that."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gbm_pipeline.config.forecasts import NAIVE
from gbm_pipeline.forecasts import lstm, prophet, trees
from gbm_pipeline.forecasts.examples import Examples

FEWEST_TRAINING_ROWS = 100


class Forecaster(NamedTuple):
    fit: Callable[[Examples], str]
    forecast: Callable[[str, Examples], np.ndarray]
    extra_package: str | None = None


def _nothing_to_pool(examples: Examples) -> str:
    return ""


FORECASTERS = {
    NAIVE: Forecaster(_nothing_to_pool, lambda saved, examples: examples.naive),
    "lightgbm": Forecaster(trees.fit_lightgbm, trees.forecast_with("lightgbm")),
    "xgboost": Forecaster(trees.fit_xgboost, trees.forecast_with("xgboost")),
    "prophet": Forecaster(_nothing_to_pool, prophet.forecast, "prophet"),
    "lstm": Forecaster(lstm.fit, lstm.forecast, "torch"),
}
