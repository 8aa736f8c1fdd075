"""Rank IC by year, sector, size and macro regime."""

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import centred_rank, group_mean, rank, ratio
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline.portfolio.signal import judged, neutral_residual
from gbm_pipeline.portfolio.statistics import regress

FEWEST_NAMES = 8
FEWEST_REGIME_MONTHS = 12
FEWEST_T_MONTHS = 12
"""A few months can lie close together by chance, and so give any t at all."""
SIZES = ("small", "medium", "large")


def ic_by_period(report: pd.DataFrame, market: Market) -> pd.DataFrame:
    """By year, and by whether each macro series was above its own median so far when the scores were made."""
    ics = report[["rank_ic", "neutral_ic"]]
    parts = [ics.assign(by="year", group=report["month"].dt.year.astype(str))]
    for series, path in market.macro.items():
        known = pd.Series(path, pd.to_datetime(market.months))
        gap = (known - known.expanding(FEWEST_REGIME_MONTHS).median()).shift().reindex(report["month"]).to_numpy()
        regime = np.where(gap > 0, f"{series} high", f"{series} low")
        parts.append(ics.assign(by="regime", group=regime)[~np.isnan(gap)])
    return _summarise(pd.concat(parts))


def ic_by_segment(scores: np.ndarray, market: Market) -> pd.DataFrame:
    """Within each sector, and each third by market cap (by dollars traded where that is unknown)."""
    records = []
    for row, names in judged(scores, market):
        score, earned = scores[row - 1, names], market.fields["total_return"][row, names]
        sector, size, dollars = (market.fields[f][row - 1, names] for f in ("sector", "market_cap", "dollar_volume"))
        third = np.floor(len(SIZES) * (centred_rank(dollars if np.isnan(size).mean() > 0.5 else size) + 0.5))
        ranks = rank(score)
        ranked = rank(earned), ranks, rank(neutral_residual(ranks, market, row - 1, names))
        for by, labels, codes in (("sector", market.sectors, sector), ("size", SIZES, third)):
            groups = np.where(codes >= 0, codes, len(labels)).astype(int)
            plain, neutral = _correlations_within(groups, *ranked)
            large = np.flatnonzero(np.bincount(groups)[: len(labels)] >= FEWEST_NAMES)
            records += [(by, labels[code], plain[code], neutral[code]) for code in large]
    return _summarise(pd.DataFrame(records, columns=["by", "group", "rank_ic", "neutral_ic"]))


def _correlations_within(groups: np.ndarray, *ranked: np.ndarray) -> list[np.ndarray]:
    """The rank correlation, inside each group, of the first of `ranked` with each of the others."""
    # Ranked by group first, a name has its rank inside the group plus a constant, which centring takes away.
    by_group = [rank(groups * len(groups) + ranks) for ranks in ranked]
    first, *others = (ranks - group_mean(ranks, groups) for ranks in by_group)
    spread = np.bincount(groups, first**2)
    return [ratio(np.bincount(groups, first * x), np.sqrt(spread * np.bincount(groups, x**2))) for x in others]


def _summarise(monthly: pd.DataFrame) -> pd.DataFrame:
    """Columns: by, group, months, rank_ic, t (NaN under `FEWEST_T_MONTHS`), neutral_ic."""
    records = [
        (
            by,
            group,
            len(rows),
            rows["rank_ic"].mean(),
            regress(rows["rank_ic"].to_numpy())[1][0] if len(rows) >= FEWEST_T_MONTHS else np.nan,
            rows["neutral_ic"].mean(),
        )
        for (by, group), rows in monthly.dropna(subset="rank_ic").groupby(["by", "group"])
    ]
    return pd.DataFrame(records, columns=["by", "group", "months", "rank_ic", "t", "neutral_ic"])
