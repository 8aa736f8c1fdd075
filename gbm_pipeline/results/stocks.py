"""Scores with their ranks, by month and by stock."""

import pandas as pd

from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.errors import NotFoundError, unknown
from gbm_pipeline.results.picks import scored_month
from gbm_pipeline.results.results import Results


def ranked_scores(results: Results, model: str | None = None, month: str | None = None) -> pd.DataFrame:
    """Columns: month, ticker, score, rank (1 is best), percentile (1 is best). Of one month, or of all if None."""
    chosen = [scored_month(results, month)] if month else results.scored_months
    scores = results.table("oos_predictions", results.model(model), chosen[0], chosen[-1], ["month", "ticker", "score"])
    by_month = scores.groupby("month")["score"]
    ranked = scores.assign(
        rank=by_month.rank(method="min", ascending=False).astype(int), percentile=by_month.rank(pct=True)
    )
    return ranked.sort_values(["month", "rank"], ignore_index=True)


def scored_tickers(results: Results) -> list[str]:
    """Today's ticker of every name that was eligible for a score in some month."""
    scored = results.scored_months
    rows = results.table("factor_panel", None, scored[0], scored[-1], ["month", "ticker"], ["ticker"])
    return sorted(map(results.snapshot.source.ticker_of, rows["ticker"].unique()))


def history(scores: pd.DataFrame, ticker: str) -> pd.DataFrame:
    """One stock's rows of `ranked_scores`."""
    rows = scores[scores["ticker"] == canonical(ticker)]
    if rows.empty:
        raise NotFoundError(unknown("ticker", canonical(ticker), scores["ticker"].unique()))
    return rows.reset_index(drop=True)


def total_returns(results: Results, ticker: str) -> pd.Series:
    """What one stock earned in each month after the first score, short of a hidden hold-out."""
    market = results.market
    returns = pd.DataFrame(market.fields["total_return"], pd.to_datetime(market.months), market.tickers, copy=False)
    shown = returns.reindex(columns=[canonical(ticker)]).iloc[:, 0].loc[: results.last_judged].dropna()
    return shown[shown.index > results.scored_months[0]]
