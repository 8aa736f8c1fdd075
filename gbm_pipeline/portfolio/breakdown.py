"""Rank IC by year, sector, size and macro regime."""

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import centred_rank, correlation, rank
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline.portfolio.signal import judged, neutral_residual
from gbm_pipeline.portfolio.statistics import regress

FEWEST_NAMES = 8
FEWEST_REGIME_MONTHS = 12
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
        residual = neutral_residual(rank(score), market, row - 1, names)
        for by, labels, codes in (("sector", market.sectors, sector), ("size", SIZES, third)):
            for code, label in enumerate(labels):
                if len(inside := np.flatnonzero(codes == code)) >= FEWEST_NAMES:
                    outcome = rank(earned[inside])
                    records.append((by, label, *(correlation(rank(x[inside]), outcome) for x in (score, residual))))
    return _summarise(pd.DataFrame(records, columns=["by", "group", "rank_ic", "neutral_ic"]))


def _summarise(monthly: pd.DataFrame) -> pd.DataFrame:
    """Columns: by, group, months, rank_ic, t, neutral_ic."""
    records = [
        (
            by,
            group,
            len(rows),
            rows["rank_ic"].mean(),
            regress(rows["rank_ic"].to_numpy())[1][0],
            rows["neutral_ic"].mean(),
        )
        for (by, group), rows in monthly.dropna(subset="rank_ic").groupby(["by", "group"])
    ]
    return pd.DataFrame(records, columns=["by", "group", "months", "rank_ic", "t", "neutral_ic"])
