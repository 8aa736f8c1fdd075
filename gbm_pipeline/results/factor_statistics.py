"""What a tear sheet measures of one factor's months-by-tickers values. Row M judges the values known at M - 1."""

import numpy as np

from gbm_pipeline.common.arrays import correlation, rank, rank_correlation, ratio
from gbm_pipeline.config.portfolio import Costs
from gbm_pipeline.portfolio.ledger import ledger
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline.portfolio.signal import judged, quantile_of

TOP_LESS_BOTTOM, BOTTOM_LESS_TOP = "top less bottom", "bottom less top"
SAME_RANKING = 1 - 1e-9


class Ranked:
    """Values with each month's ranks, so that a month is ranked again only where the other side lacks some names."""

    def __init__(self, values: np.ndarray) -> None:
        self.is_known = ~np.isnan(values)
        self.counts = self.is_known.sum(1)
        self.ranks = np.full(values.shape, np.nan)
        for row in np.flatnonzero(self.counts):
            self.ranks[row, self.is_known[row]] = rank(values[row, self.is_known[row]])

    def among(self, row: int, names: np.ndarray) -> np.ndarray:
        ranks = self.ranks[row, names]
        return ranks if len(ranks) == self.counts[row] else rank(ranks)

    def correlations(self, other: "Ranked") -> np.ndarray:
        """Spearman's, for each month, over the names that have both."""
        shared = map(np.flatnonzero, self.is_known & other.is_known)
        return np.array([correlation(self.among(row, at), other.among(row, at)) for row, at in enumerate(shared)])

    def autocorrelations(self) -> np.ndarray:
        """Of each month's ranks with the last month's, over the names that have both, as alphalens has it."""
        shared = map(np.flatnonzero, self.is_known[1:] & self.is_known[:-1])
        found = [correlation(self.ranks[row, at], self.ranks[row + 1, at]) for row, at in enumerate(shared)]
        return np.array([np.nan, *found])


def a_month_later(by_row: np.ndarray) -> np.ndarray:
    return np.append(np.nan, by_row[:-1])


def quantile_returns(values: np.ndarray, market: Market, count: int) -> dict[str, np.ndarray]:
    """Each quantile's mean return from month end to month end, by its number from 1, and the two spreads.

    Ties can leave a quantile empty, so a spread is between the highest and the lowest that have names.
    """
    means, spread = np.full((len(values), count), np.nan), np.full(len(values), np.nan)
    for row, names in judged(values, market):
        group, earned = quantile_of(values[row - 1, names], count), market.fields["total_return"][row, names]
        if group.max() > 0:
            means[row] = ratio(np.bincount(group, earned, count), np.bincount(group, minlength=count))
            spread[row] = means[row, group.max()] - means[row, 0]
    by_number = {str(number): column for number, column in enumerate(means.T, 1)}
    return by_number | {TOP_LESS_BOTTOM: spread, BOTTOM_LESS_TOP: -spread}


def quantile_books(values: np.ndarray, market: Market, count: int, costs: Costs) -> dict[str, dict[str, np.ndarray]]:
    """The ledger of holding each quantile and each spread in equal weights, with the share of names that are new."""
    groups = np.full(values.shape, -1)
    for row, month in enumerate(values):
        names = np.flatnonzero(~np.isnan(month))
        groups[row, names] = quantile_of(month[names], count)
    highest = groups.max(1, keepdims=True)
    groups[highest[:, 0] < 1] = -1

    def equally(is_held: np.ndarray) -> np.ndarray:
        return is_held / np.maximum(is_held.sum(1, keepdims=True), 1)

    def book(weights: np.ndarray) -> dict[str, np.ndarray]:
        sides = np.sign(weights).astype(np.int8)
        held, new = np.count_nonzero(sides, 1), np.count_nonzero((sides[1:] != sides[:-1]) & (sides[1:] != 0), 1)
        new_names = np.append(np.nan, ratio(new, held[1:] * (held[:-1] > 0)))
        return ledger(weights, market, costs) | {"new_names": a_month_later(new_names)}

    spread = equally((groups == highest) & (groups > 0)) - equally(groups == 0)
    books = {str(number + 1): book(equally(groups == number)) for number in range(count)}
    return books | {TOP_LESS_BOTTOM: book(spread), BOTTOM_LESS_TOP: book(-spread)}


def beyond_score(values: np.ndarray, scores: np.ndarray, market: Market) -> dict[str, np.ndarray]:
    """`added_ic` correlates the return's rank with what a regression on the score's rank leaves of the factor's."""
    added, of_score = np.full((2, len(values)), np.nan)
    for row, names in judged(values + scores, market):
        own, score, earned = rank(values[row - 1, names]), scores[row - 1, names], market.fields["total_return"][row]
        overlap, ic = rank_correlation(own, score), rank_correlation(own, earned[names])
        of_score[row] = rank_correlation(score, earned[names])
        added[row] = 0 if abs(overlap) > SAME_RANKING else (ic - overlap * of_score[row]) / np.sqrt(1 - overlap**2)
    return {"added_ic": added, "score_ic": of_score}


def false_discovery_rates(t: np.ndarray, months: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two-sided p-values of Student's t, and Benjamini and Hochberg's q-values. An undefined t is no test."""
    from scipy.special import stdtr  # scipy.stats has the rest, and takes longer to import than the whole sheet.

    p = 2 * stdtr(months - 1, -np.abs(t))
    order, q = np.argsort(p)[: np.count_nonzero(~np.isnan(p))], np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate((p[order] * len(order) / np.arange(1, len(order) + 1))[::-1])[::-1]
    return p, q
