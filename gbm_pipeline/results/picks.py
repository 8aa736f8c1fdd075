"""One month's book with its reasons, the trades that reach it, and one score traced back to its filings."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gbm_pipeline import months
from gbm_pipeline.errors import GbmError, NotFoundError, unknown
from gbm_pipeline.fundamentals.tags import FILED_FIELDS
from gbm_pipeline.months import Month
from gbm_pipeline.sources.source import open_source
from gbm_pipeline.tickers import canonical

if TYPE_CHECKING:
    from gbm_pipeline.results import Results

REASONS = 3
SMALLEST_SCORE_GAP = 1e-9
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


def _by_ticker(results: Results, table: str, month: Month, model: str | None = None) -> pd.DataFrame:
    return results.table(table, model, month, month).set_index("ticker", drop=False).rename_axis(None)


def _shap(results: Results, month: Month, model: str) -> pd.DataFrame:
    shap = _by_ticker(results, "shap_values", month, model)
    if shap.empty or not results.snapshot.files("holdings", model, month, month):
        raise NotFoundError(f"{month} has scores but no explanations or book yet; `gbm run` builds them")
    return shap


def picks(results: Results, model: str | None = None, month: str | None = None) -> pd.DataFrame:
    """Columns: month, ticker, name, sector, side, weight, score, reasons. Longs first, each leg by score.

    The reasons are the features that push the score furthest towards the name's side.
    """
    model, month = results.model(model), scored_month(results, month)
    shap = _shap(results, month, model).drop(columns=NOT_FEATURES)
    book = _by_ticker(results, "holdings", month, model)
    values, side = shap.loc[book.index].to_numpy(), np.sign(book["weight"].to_numpy())
    strongest = np.argsort(-values * side[:, None], axis=1, kind="stable")[:, :REASONS]
    listings = _by_ticker(results, "listings", month).reindex(book.index)
    table = book[["month", "ticker"]].assign(
        name=listings["name"],
        sector=listings["sector"],
        side=np.where(side > 0, "long", "short"),
        weight=book["weight"],
        score=_by_ticker(results, "oos_predictions", month, model)["score"].reindex(book.index),
        reasons=[
            ", ".join(f"{shap.columns[at]} {row[at]:+.2g}" for at in top if row[at] * sign > 0)
            for row, top, sign in zip(values, strongest, side, strict=True)
        ],
    )
    return table.sort_values(["side", "score"], ascending=[True, False], ignore_index=True)


def tie_warning(results: Results, model: str | None, month: Month) -> str | None:
    scores = results.table("oos_predictions", results.model(model), month, month, ["score"])["score"]
    if scores.max() - scores.min() > SMALLEST_SCORE_GAP:
        return None
    return f"Every name has the same score in {month}, so only earlier scores and a tie-break decide this book."


def share_prices(results: Results, month: Month) -> pd.DataFrame:
    """Columns price and price_date, by ticker.

    The newest book is sized at the source's latest closes, which allow for any split since month end. An older one
    is sized at its own as-traded closes, which are missing where splits are unknown.
    """
    if month >= min(results.snapshot.source["last"], months.newest_finished()):
        return pd.DataFrame.from_dict(results.snapshot.source["quotes"], "index", columns=["price_date", "price"])
    closes = _by_ticker(results, "factor_panel", month)["close"]
    return closes.to_frame("price").assign(price_date=month)


def outdated(results: Results) -> str | None:
    """Why the newest book may not be the one to trade. Reads no prices."""
    settings, newest, reach = results.settings, results.scored_months[-1], results.snapshot.source["last"]
    if settings.source == "live":
        reach = months.newest_finished()
    elif settings.source != "demo":
        with suppress(GbmError, OSError):  # The folder may be gone.
            if (kept := open_source(settings).kept_profile()) is None:
                return "The source or its reader has changed since this book was made; `gbm run` brings it up to date."
            reach = kept.last
    if (reach := min(reach, months.newest_finished())) <= newest:
        return None
    command = "gbm run --set end=none" if settings.end else "gbm run"
    return f"The newest book is {newest}'s, but the source reaches {reach}; `{command}` makes that month's."


def implied_capital(results: Results, book: pd.DataFrame, held: pd.Series, prices: pd.DataFrame) -> float:
    """The capital at which the book is as large, in gross dollars, as the shares `held`.

    Refused where the book's size moves from month to month, since sizing it to the holdings would undo that move.
    """
    settings, gross = results.settings.portfolio, book["weight"].abs().sum()
    full = 2 if settings.side == "long_short" else 1
    if settings.gates or settings.weighting == "inverse_vol" or not np.isclose(gross, full):
        raise GbmError("this book's gross exposure varies, so your holdings do not tell your capital; give --capital")
    return float((held * prices["price"]).abs().sum() / gross)


def trades(book: pd.DataFrame, held: pd.Series, prices: pd.DataFrame, capital: float) -> pd.DataFrame:
    """`picks` with price, price_date, current_shares, target_shares and trade_shares, plus a row for each exit."""
    exits = held.index.difference(book["ticker"])
    closing = pd.DataFrame({"ticker": exits, "side": "exit", "weight": 0.0, "month": book["month"].max()})
    table = (pd.concat([book, closing], ignore_index=True) if len(exits) else book).join(prices, on="ticker")
    target = (table["weight"] * capital / table["price"]).round().where(table["weight"] != 0, 0) + 0.0
    current = table["ticker"].map(held).astype(float).fillna(0)
    return table.assign(current_shares=current, target_shares=target, trade_shares=target - current)


def explain(results: Results, ticker: str, model: str | None = None, month: str | None = None) -> Explanation:
    model, month, ticker = results.model(model), scored_month(results, month), canonical(ticker)
    scores, listings = _by_ticker(results, "oos_predictions", month, model), _by_ticker(results, "listings", month)
    if ticker not in scores.index:
        if ticker in listings.index or ticker in results.snapshot.source["quotes"]:
            raise NotFoundError(
                f"{ticker} was not scored in {month}: a name must be a member, have a closing price and 12 months "
                "of history, and pass the [universe] limits"
            )
        raise NotFoundError(unknown("ticker", ticker, scores.index))
    shap = _shap(results, month, model).loc[ticker]
    features = shap.index.drop(NOT_FEATURES)
    raw, ranks = (_by_ticker(results, table, month).loc[ticker] for table in ("factor_panel", "normalised_panel"))
    contributions = pd.DataFrame(
        {
            "feature": features,
            "family": [results.snapshot.factors[name]["family"] for name in features],
            "contribution": shap[features].to_numpy(float),
            "value": raw[features].to_numpy(float),
            "percentile": ranks[features].to_numpy(float),
            "description": [results.snapshot.factors[name]["description"] for name in features],
        }
    )
    filed = _by_ticker(results, "fundamentals", month).reindex([ticker]).iloc[0]
    filings = [(field, filed[field], filed[f"{field}_filings"]) for field in FILED_FIELDS if pd.notna(filed[field])]
    name, sector = (text if pd.notna(text) else None for text in listings.loc[ticker, ["name", "sector"]])
    score = float(scores["score"][ticker])
    return Explanation(
        ticker=ticker,
        name=name,
        sector=sector,
        month=month,
        model=model,
        score=score,
        rank=int((scores["score"] > score).sum()) + 1,
        scored_names=len(scores),
        weight=float(_by_ticker(results, "holdings", month, model)["weight"].get(ticker, 0.0)),
        base_value=float(shap["base_value"]),
        contributions=contributions.sort_values("contribution", key=abs, ascending=False, ignore_index=True),
        filings=pd.DataFrame(filings, columns=["field", "value", "filings"]),
    )
