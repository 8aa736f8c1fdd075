"""Company forecasts out of a `Results`, in dollars. Each function raises `NotFoundError` for what is not built."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.config.forecasts import NAIVE, TREES
from gbm_pipeline.errors import NotFoundError, unknown
from gbm_pipeline.forecasts.columns import TARGETS, describe_features
from gbm_pipeline.forecasts.examples import FEWEST_CHANGES
from gbm_pipeline.forecasts.prices import Choice, accuracy, fewest_days
from gbm_pipeline.forecasts.quarters import company_names
from gbm_pipeline.forecasts.scoring import Standing, contests_in, leaderboard_rows, with_outcomes
from gbm_pipeline.forecasts.signals import FRESH_MONTHS
from gbm_pipeline.results.results import Results

NO_FILINGS = "forecasts of financials need SEC filings: add companyfacts, and CIKs in securities, to the source"
LABELS = {"revenue": "Revenue", "operating_income": "Operating income", "free_cash_flow": "Free cash flow"}


@dataclass(frozen=True)
class CompanyForecast:
    ticker: str
    forecasts: pd.DataFrame
    """The served forecast of each target that has one. Columns: target, model, month (when made), period_end (as
    expected), forecast, low and high (80%; NaN until enough errors are on record), year_ago, baseline."""
    reasons: pd.DataFrame
    """SHAP values where a tree model is served, largest first. Columns: target, feature, description, contribution.

    With the row `base_value` they add up to the change from the baseline: in logs for revenue, else in asinh of $
    millions. Small ones read as fractions of the baseline's size.
    """
    history: pd.DataFrame
    """The company's rows of `quarterly_panel`, oldest first: period_end, filed, accession, the three targets, ..."""
    notes: list[str]
    """Sentences on targets that are missing, derived, or served by the naive."""


@dataclass(frozen=True)
class PricePath:
    ticker: str
    month: Month
    """The path starts from this month's last close."""
    path: pd.DataFrame
    """Columns: days_ahead, date, forecast, low and high (80%), last_price (the random walk's forecast)."""
    is_index: bool
    """True where the as-traded price is unknown, and the last close is set to 100."""
    choice: Choice
    accuracy: pd.DataFrame
    """Columns: metric (rmse, mae, mape), model (xgboost, random_walk, difference), value, low and high (95%)."""
    backtest: pd.DataFrame
    """Columns: origin, days_ahead, forecast, last_price, actual."""
    importance: pd.DataFrame
    """Columns: feature, gain (its share), largest first."""
    verdict: str


def _require_built(results: Results, table: str) -> None:
    if not results.snapshot.source.has_sec_filings:
        raise NotFoundError(NO_FILINGS)
    if not results.snapshot.metadata.get(table):
        raise NotFoundError("the company forecasts are not built; build them with `gbm forecast --leaderboard`")


def known_ticker(results: Results, ticker: str) -> str:
    """`ticker` in its stored spelling."""
    known = results.table("listings", columns=["ticker"], categories=["ticker"])["ticker"].unique()
    if canonical(ticker) not in known:
        raise NotFoundError(unknown("ticker", canonical(ticker), known))
    return canonical(ticker)


def _company(results: Results, ticker: str) -> str:
    listings = company_names(results.table("listings", columns=["month", "ticker", "ciks"]))
    names = listings.loc[listings["ticker"] == canonical(ticker), "company"]
    if names.empty:
        raise NotFoundError(f"{known_ticker(results, ticker)} has no CIK in the source's securities, so no filings")
    return names.iloc[0]


def _rows(results: Results, table: str, company: str | None = None, month: Month | None = None) -> pd.DataFrame:
    rows = results.table(table, first=month, last=month or results.settings.end)
    return rows if company is None else rows[rows["ticker"] == company].reset_index(drop=True)


def _newest(results: Results, built: Iterable[Month]) -> Month:
    """The last up to `end`; empty if there is none."""
    return max((month for month in built if month <= (results.settings.end or month)), default="")


def company_forecast(results: Results, ticker: str) -> CompanyForecast:
    """The forecast of the quarter after the company's newest on file."""
    _require_built(results, "fundamental_forecasts")
    company, ticker, chosen = _company(results, ticker), canonical(ticker), results.settings.forecasts.tickers
    history = _rows(results, "quarterly_panel", company).sort_values("period_end", ignore_index=True)
    newest = history[history["is_newest"]].tail(1)
    month = months.of(newest["month"].iloc[0]) if len(newest) else None
    rows = _rows(results, "fundamental_forecasts", company, month).query("served")
    needs = f"a forecast needs {FEWEST_CHANGES + 4} quarters, with the newest and the one a year before the next"
    if rows.empty and chosen and ticker not in chosen:
        raise NotFoundError(f"{ticker} is not among forecasts.tickers; add it, or clear that setting")
    if rows.empty:
        raise NotFoundError(f"{ticker} has too short a history, with {len(history)} quarters on file: {needs}")
    notes = [
        f"{LABELS[target]} is not forecast: {history[target].count()} quarters of it are on file, and {needs}."
        for target in TARGETS
        if target not in set(rows["target"])
    ]
    for target in rows.loc[rows["model"] == NAIVE, "target"]:
        notes.append(
            f"{LABELS[target]}: no model has clearly beaten the seasonal naive, so this is last year's quarter."
        )
    built = _newest(results, results.snapshot.metadata["fundamental_forecasts"])
    if months.number(built) - months.number(str(month)) >= FRESH_MONTHS:
        notes.append(f"This forecast is old: the newest quarter arrived in {month}, and the data run to {built}.")
    if newest["operating_income_derived"].any():
        notes.append("Operating income is not tagged in the filings, and was derived from totals.")
    columns = ["target", "model", "month", "period_end", "forecast", "low", "high", "year_ago", "baseline"]
    rows = rows.sort_values("target", key=lambda targets: targets.map(TARGETS.index), ignore_index=True)[columns]
    return CompanyForecast(ticker, rows, _reasons(results, company, month, rows), history, notes)


def _reasons(results: Results, company: str, month: Month | None, served: pd.DataFrame) -> pd.DataFrame:
    provides = results.snapshot.source.provides
    described = describe_features([name.removeprefix("macro:") for name in provides if name.startswith("macro:")])
    described["base_value"] = "The usual change from the baseline"
    shap = served.loc[served["model"].isin(TREES), ["target", "model"]].merge(
        _rows(results, "forecast_shap", company, month)
    )
    long = shap.melt("target", [name for name in described if name in shap], "feature", "contribution").query(
        "contribution != 0"
    )
    long.insert(2, "description", long["feature"].map(described))
    return long.sort_values("contribution", key=np.abs, ascending=False, ignore_index=True)


def backtest(results: Results, ticker: str | None = None) -> pd.DataFrame:
    """Every rolling-origin forecast that has been settled, of one company or of all, oldest first.

    Columns: month (the origin), ticker, target, model, served, period_end, forecast, low, high, year_ago, baseline,
    scale (of MASE), usual_miss, actual, actual_month, residual (actual - forecast).
    """
    _require_built(results, "fundamental_forecasts")
    company = None if ticker is None else _company(results, ticker)
    rows = with_outcomes(_rows(results, "fundamental_forecasts", company), _rows(results, "quarterly_panel", company))
    if rows["actual"].isna().all():
        raise NotFoundError(f"no forecast{f' of {company}' if company else ''} has met its quarter's filing yet")
    return rows.dropna(subset="actual", ignore_index=True)


def leaderboard(results: Results, since: Month | None = None) -> pd.DataFrame:
    """A row per target and model, on all origins or on those from `since`, or from a scenario's first month.

    Columns: target, model, points, companies, mase, mase_low, mase_high, versus_naive, versus_naive_low,
    versus_naive_high (95%), coverage and interval_score (of the 80% intervals), served (the model in use now). The
    model named `served` is whichever was in use at each origin.
    """
    _require_built(results, "forecast_leaderboard")
    if not (month := _newest(results, results.snapshot.months("forecast_leaderboard"))):
        raise NotFoundError("too little history for a leaderboard: no fitted model's forecast has met its filing yet")
    board = _rows(results, "forecast_leaderboard", month=month).reindex(columns=["target", *Standing._fields, "served"])
    if (since := since or results.since) is None:
        return board
    rows = leaderboard_rows(contests_in(backtest(results)), months.number(month), months.number(since))
    if rows.empty:
        raise NotFoundError(f"no forecast made since {since} has met its filing yet; choose an earlier month")
    return board[["target", "model", "served"]].merge(rows)[list(board)]


def price_path(results: Results, ticker: str) -> PricePath:
    """The path from the newest month that is built."""
    ticker, settings = known_ticker(results, ticker), results.settings
    month = _newest(results, results.snapshot.metadata.get("price_forecasts", {}))
    if not month and (later := results.snapshot.metadata.get("price_forecasts")):
        raise NotFoundError(f"no price path was made by {settings.end}; the first is from {min(later)}")
    if ticker not in settings.forecasts.watchlist or not month:
        watchlist = ",".join(sorted({*settings.forecasts.watchlist, ticker}))
        command = f"gbm forecast {ticker} --price --set forecasts.watchlist={watchlist}"
        raise NotFoundError(f"{ticker} has no price path in these results; build one with `{command}`")
    path, tests, gains = (
        _rows(results, f"price_{part}", ticker, month) for part in ("forecasts", "backtest", "importance")
    )
    if path.empty:
        days = settings.forecasts.price_days
        raise NotFoundError(
            f"{ticker} has too short a history, or no current price: a {days}-day path needs "
            f"{fewest_days(days)} days of prices up to the close of {month}"
        )
    scores = accuracy(tests)
    return PricePath(
        ticker,
        month,
        path[["days_ahead", "date", "forecast", "low", "high", "last_price"]],
        bool(path["is_index"].iloc[0]),
        Choice.of(tests),
        scores,
        tests[["origin", "days_ahead", "forecast", "last_price", "actual"]],
        gains[["feature", "gain"]].sort_values("gain", ascending=False, ignore_index=True),
        _verdict(scores.query("metric == 'rmse' and model == 'difference'").iloc[0]),
    )


def _verdict(difference: pd.Series) -> str:
    if difference["high"] < 0:
        return (
            "XGBoost beat the random walk on the test origins, by more than chance. One ticker in forty does by luck."
        )
    if difference["value"] < 0:
        return "XGBoost's RMSE is below the random walk's, but within chance: the last price is as good a forecast."
    return "The random walk wins on RMSE: the last price is a better forecast than this path."
