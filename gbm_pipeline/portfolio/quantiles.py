"""The quantile book: the best names long and the worst short, with a band and smoothing to trade less."""

import numpy as np

from gbm_pipeline.common.arrays import centred_rank
from gbm_pipeline.config.portfolio import Portfolio
from gbm_pipeline.portfolio.constraints import capped, neutralised
from gbm_pipeline.portfolio.gates import exposure
from gbm_pipeline.portfolio.market import Market

PLAIN_DECILES = Portfolio(exit_band=1, smoothing=0)
"""The textbook book: the top decile less the bottom, equally weighted, made afresh each month."""
LOWEST_VOL = 0.05
"""Keeps a pegged or stale price from drawing an enormous inverse-volatility weight."""


def quantile_weights(scores: np.ndarray, market: Market, book: Portfolio) -> np.ndarray:
    """Months by tickers, as shares of capital. `scores` has NaN for names that are not scored."""
    weights = np.zeros(scores.shape)
    smoothed, side = np.full(scores.shape[1], np.nan), np.zeros(scores.shape[1])
    for row, month_scores in enumerate(scores):
        names = np.flatnonzero(~np.isnan(month_scores) & (market.fields["restricted"][row] != 1))
        now, before = centred_rank(month_scores[names]), smoothed[names]
        signal = np.where(np.isnan(before), now, book.smoothing * before + (1 - book.smoothing) * now)
        sector = market.fields["sector"][row, names] if book.sector_neutral else np.zeros(len(names))
        no_short = market.fields["no_short"][row, names] == 1
        sides = _pick(signal, market.tie_breaks[names], sector, side[names], no_short, book)
        smoothed[:], side[:] = np.nan, 0
        smoothed[names], side[names] = signal, sides
        if sides.any():
            held = sides != 0
            weights[row, names[held]] = _weigh(market, row, names[held], sides[held], sector[held], book)
    return weights


def _pick(
    signal: np.ndarray,
    tie_break: np.ndarray,
    group: np.ndarray,
    held: np.ndarray,
    no_short: np.ndarray,
    book: Portfolio,
) -> np.ndarray:
    """+1, -1 or 0 for each name. The legs are equal in number, within each group too, whatever the ties."""
    sides = np.zeros(len(signal))
    legs = (1, -1) if book.side == "long_short" else (1,)
    if len(signal) < len(legs):
        return sides
    best_first = np.lexsort((tie_break, -signal))
    labels, sizes = np.unique(group, return_counts=True)
    total = book.top_n or max(round(len(signal) / book.quantiles), 1)
    for label, count in zip(labels, _apportion(total, sizes), strict=True):
        members = best_first[group[best_first] == label]
        count = min(count, len(members) // len(legs))
        # Never past the middle, or a long-only book of a quarter of the names would never let one go.
        band = max(min(round(book.exit_band * count), len(members) // 2), count)
        for leg in legs:
            near = members[:band] if leg > 0 else members[~no_short[members] & (sides[members] == 0)][::-1][:band]
            # Names already held stay while inside the band; the best of the others fill what is left.
            sides[near[np.argsort(held[near] != leg, kind="stable")[:count]]] = leg
    return sides


def _apportion(total: int, sizes: np.ndarray) -> np.ndarray:
    """`total` places shared among groups in proportion to size, by largest remainder."""
    counts, remainders = np.divmod(total * sizes, max(sizes.sum(), 1))
    counts[np.argsort(-remainders, kind="stable")[: total - counts.sum()]] += 1
    return counts


def _weigh(
    market: Market, row: int, names: np.ndarray, sides: np.ndarray, group: np.ndarray, book: Portfolio
) -> np.ndarray:
    def known(field: str, default: float) -> np.ndarray:
        """A held name that lacks the value takes the median of those that have it."""
        values = market.fields[field][row, names]
        return np.where(np.isnan(values), default if np.isnan(values).all() else np.nanmedian(values), values)

    size = np.full(len(names), 1 / np.count_nonzero(sides > 0))
    if book.weighting == "inverse_vol":
        size *= book.target_vol / np.maximum(known("ewm_vol", book.target_vol), LOWEST_VOL)
    elif book.weighting == "value":
        cell = np.unique(2 * group + (sides > 0), return_inverse=True)[1]
        market_cap = known("market_cap", 1.0)
        size *= market_cap * (np.bincount(cell) / np.bincount(cell, market_cap))[cell]

    gate, cap = exposure(market, row, book), book.max_weight or np.inf
    for leg in (sides > 0, sides < 0):
        # A gate below 1 comes after the cap, which would otherwise absorb it.
        size[leg] = capped(size[leg] * max(gate, 1), cap) * min(gate, 1)
    exposures = [known("market_beta", 1.0)] if book.beta_neutral else []
    if book.sector_neutral and book.side == "long_short":
        exposures += [group == label for label in np.unique(group)]
    return neutralised(sides * size, np.array(exposures, float), cap) if exposures else sides * size
