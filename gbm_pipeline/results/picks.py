"""One month's book with its reasons, and one score traced back to its filings."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.errors import GbmError, NotFoundError, some, unknown
from gbm_pipeline.fundamentals.tags import FILED_FIELDS
from gbm_pipeline.results.results import Results

REASONS = 3
NOT_FEATURES = ["month", "ticker", "model", "base_value"]


@dataclass(frozen=True)
class Explanation:
    ticker: str
    name: str | None
    sector: str | None
    month: Month
    model: str
    score: float
    rank: int
    """1 for the month's highest score."""
    scored_names: int
    weight: float
    base_value: float
    contributions: pd.DataFrame
    """Columns: feature, family, contribution, value (raw), percentile, description. Largest first."""
    filings: pd.DataFrame
    """Columns: field, value, filings (each accession and its date)."""


def scored_month(results: Results, month: str | None) -> Month:
    """`month` if it has scores; the newest that has if it is None."""
    scored = results.scored_months
    try:
        chosen = months.parse(month) if month else scored[-1]
    except ValueError as error:
        raise GbmError(str(error)) from None
    if chosen < (inception := results.settings.inception or "") and inception == scored[0]:
        setting = "portfolio.inception" if results.settings.portfolio.inception else "start"
        raise NotFoundError(f"{chosen} has no scores: it is before {setting} = {inception}")
    if chosen not in scored:
        raise NotFoundError(f"{chosen} has no scores; these results cover {months.describe(scored)}")
    return chosen


def by_ticker(results: Results, table: str, month: Month, model: str | None = None) -> pd.DataFrame:
    return results.table(table, model, month, month).set_index("ticker", drop=False).rename_axis(None)


def _shap(results: Results, month: Month, model: str) -> pd.DataFrame:
    shap = by_ticker(results, "shap_values", month, model)
    if shap.empty or not results.snapshot.files("holdings", model, month, month):
        raise NotFoundError(f"{month} has scores but no explanations or book yet; `gbm run` builds them")
    return shap


def book_table(results: Results, model: str, month: Month) -> str:
    """`holdings`, or `floored_holdings` where only the newest book can hold the price floors."""
    return "floored_holdings" if results.snapshot.files("floored_holdings", model, month, month) else "holdings"


def target_book(results: Results, model: str, month: Month) -> pd.DataFrame:
    return by_ticker(results, book_table(results, model, month), month, model)


def picks(results: Results, model: str | None = None, month: str | None = None) -> pd.DataFrame:
    """`named_picks`, under today's tickers."""
    return under_newest_tickers(named_picks(results, model, month), results)


def under_newest_tickers(table: pd.DataFrame, results: Results) -> pd.DataFrame:
    return table.assign(ticker=table["ticker"].astype(str).map(results.snapshot.source.ticker_of).astype(str))


def under_other_names(names: Iterable[str], results: Results) -> list[str]:
    """A sentence, if any of these names is not its security's ticker today."""
    ticker_of = results.snapshot.source.ticker_of
    renamed = [f"{ticker_of(name)} as {name}" for name in names if ticker_of(name) != name]
    return [f"The stored tables and other messages know {some(renamed, None)}."] if renamed else []


def named_picks(
    results: Results, model: str | None = None, month: str | None = None, weights: pd.Series | None = None
) -> pd.DataFrame:
    """Columns: month, ticker, name, sector, side, weight, score, reasons. Longs first, each leg by score.

    The reasons are the features that push the score furthest towards the name's side. `weights` replace the target.
    """
    model, month = results.model(model), scored_month(results, month)
    shap = _shap(results, month, model).drop(columns=NOT_FEATURES)
    book = target_book(results, model, month)
    if weights is not None:
        book = pd.DataFrame({"month": pd.Timestamp(month), "ticker": weights.index, "weight": weights}, weights.index)
    values, side = shap.reindex(book.index).fillna(0).to_numpy(), np.sign(book["weight"].to_numpy())
    strongest = np.argsort(-values * side[:, None], axis=1, kind="stable")[:, :REASONS]
    listings = by_ticker(results, "listings", month).reindex(book.index)
    table = book[["month", "ticker"]].assign(
        name=listings["name"],
        sector=listings["sector"],
        side=np.where(side > 0, "long", "short"),
        weight=book["weight"],
        score=by_ticker(results, "oos_predictions", month, model)["score"].reindex(book.index),
        reasons=[
            ", ".join(f"{shap.columns[at]} {row[at]:+.2g}" for at in top if row[at] * sign > 0)
            for row, top, sign in zip(values, strongest, side, strict=True)
        ],
    )
    return table.sort_values(["side", "score"], ascending=[True, False], ignore_index=True)


def explain(results: Results, ticker: str, model: str | None = None, month: str | None = None) -> Explanation:
    model, month, ticker = results.model(model), scored_month(results, month), canonical(ticker)
    scores, listings = by_ticker(results, "oos_predictions", month, model), by_ticker(results, "listings", month)
    if (newest_owner := results.snapshot.source.name_of(ticker)) in listings.index or ticker not in listings.index:
        ticker = newest_owner
    if ticker not in scores.index:
        if ticker in listings.index or ticker in results.snapshot.source.quotes:
            raise NotFoundError(
                f"{ticker} was not scored in {month}: a name must be a member, have a closing price and 12 months "
                "of history, and pass the [universe] limits"
            )
        raise NotFoundError(unknown("ticker", ticker, scores.index))
    shap = _shap(results, month, model).loc[ticker]
    features = shap.index.drop(NOT_FEATURES)
    raw, ranks = (by_ticker(results, table, month).loc[ticker] for table in ("factor_panel", "normalised_panel"))
    contributions = pd.DataFrame(
        {
            "feature": features,
            "family": [results.snapshot.factors[name].family for name in features],
            "contribution": shap[features].to_numpy(float),
            "value": raw[features].to_numpy(float),
            "percentile": ranks[features].to_numpy(float),
            "description": [results.snapshot.factors[name].description for name in features],
        }
    )
    filed = by_ticker(results, "fundamentals", month).reindex([ticker]).iloc[0]
    filings = [(field, filed[field], filed[f"{field}_filings"]) for field in FILED_FIELDS if pd.notna(filed[field])]
    name, sector = (text if pd.notna(text) else None for text in listings.loc[ticker, ["name", "sector"]])
    score = float(scores["score"][ticker])
    return Explanation(
        ticker=results.snapshot.source.ticker_of(ticker),
        name=name,
        sector=sector,
        month=month,
        model=model,
        score=score,
        rank=int((scores["score"] > score).sum()) + 1,
        scored_names=len(scores),
        weight=float(target_book(results, model, month)["weight"].get(ticker, 0.0)),
        base_value=float(shap["base_value"]),
        contributions=contributions.sort_values("contribution", key=abs, ascending=False, ignore_index=True),
        filings=pd.DataFrame(filings, columns=["field", "value", "filings"]),
    )
