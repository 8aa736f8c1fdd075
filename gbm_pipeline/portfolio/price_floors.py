"""The newest book of a source whose only as-traded prices are its last, so that no earlier one can hold a floor."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from gbm_pipeline.config.portfolio import Costs, Portfolio
from gbm_pipeline.portfolio.books import Books, replay
from gbm_pipeline.portfolio.market import Market


def floored_book(
    scores: np.ndarray,
    market: Market,
    closes: Mapping[str, float],
    floor: float,
    book: Portfolio,
    costs: Costs,
    earlier: Books,
) -> tuple[np.ndarray, dict[str, Any]]:
    """The weights of the market's last month, and what is noted of them. `earlier` has the months before it."""
    market, scores = market.with_last_closes(closes), scores.copy()
    is_cheap = (np.nan_to_num(market.fields["close"][-1]) < floor) & ~np.isnan(scores[-1])
    scores[-1, is_cheap] = np.nan
    weights, forecasts = replay(scores, market, book, costs, earlier)
    found = asdict(forecasts[len(weights) - 1]) if len(weights) - 1 in forecasts else {}
    return weights[-1], found | {"below_price_floor": int(is_cheap.sum())}
