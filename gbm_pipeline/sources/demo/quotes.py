"""One synthetic stock's prices as a vendor shows them: split-adjusted, with dividends in the adjusted close."""

from dataclasses import dataclass

import numpy as np

from gbm_pipeline.sources.demo.market import Market

QUARTER_DAYS = 63


@dataclass(frozen=True)
class Quotes:
    columns: dict[str, np.ndarray]
    splits: list[tuple[np.datetime64, float]]
    shares: float
    """Shares outstanding at listing, before any split."""
    market_cap: float
    """At listing."""


def quote(market: Market, stock: int, rng: np.random.Generator) -> Quotes:
    rows = slice(market.listed[stock], market.delisted[stock])
    days, log_returns = market.days[rows], market.log_returns[rows, stock].astype(float)
    price, market_cap = np.exp(rng.normal(np.log(45), 0.5)), market.market_cap[stock]
    total = price * np.exp(log_returns.cumsum())
    kept = np.ones(len(days))
    kept[rng.integers(1, QUARTER_DAYS) :: QUARTER_DAYS] -= rng.choice([0, 0.003, 0.007])
    unsplit = total * kept.cumprod()

    splits, factor = [], 1.0
    for row in range(rng.integers(20, QUARTER_DAYS), len(days), QUARTER_DAYS):
        traded = unsplit[row - 1] / factor
        if ratio := (float(rng.choice([2, 3, 4])) if traded > 220 else 0.1 if traded < 4 else None):
            splits.append((days[row], ratio))
            factor *= ratio
    close = unsplit / factor
    shares = market_cap / price
    busy = np.exp(rng.normal(0, 0.3, len(days)) + 8 * np.abs(log_returns))
    opening = close * np.exp(-0.7 * log_returns)
    reach = 1 + np.abs(rng.normal(0, log_returns.std() / 2, (2, len(days))))
    columns = {
        "date": days,
        "open": opening,
        "high": np.maximum(opening, close) * reach[0],
        "low": np.minimum(opening, close) / reach[1],
        "close": close,
        "adj_close": total * close[-1] / total[-1],
        "volume": np.round(shares * factor * 0.006 * np.exp(rng.normal(0, 0.3)) * busy),
    }
    return Quotes(columns, splits, shares, market_cap)
