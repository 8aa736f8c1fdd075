"""How a book's predicted risk compares with what came."""

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.portfolio.gates import exposure
from gbm_pipeline.portfolio.statistics import MONTHS_A_YEAR
from gbm_pipeline.results.results import Results


def calibration(results: Results, model: str | None = None) -> pd.DataFrame:
    """By month earned: predicted_vol, realised_vol over the last 12 months, and surprise, the return in predicted
    standard deviations. Returns are gross, and over the benchmark if the book is long-only.
    """
    report, book, market = results.monthly(model).set_index("month"), results.settings.portfolio, results.market
    earned, predicted = report["gross_return"], report["predicted_vol"]
    if book.side == "long_only":
        gates = [exposure(market, market.months.index(months.of(month)) - 1, book) for month in report.index]
        earned = earned - report["benchmark_return"] * gates
    yearly = earned * np.sqrt(MONTHS_A_YEAR)
    return pd.DataFrame(
        {
            "predicted_vol": predicted,
            "realised_vol": yearly.rolling(MONTHS_A_YEAR).std(),
            "surprise": yearly / predicted.where(predicted > 0),
        }
    )
