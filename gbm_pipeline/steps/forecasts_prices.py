"""Price paths for the watchlist, from each month's close."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline import months
from gbm_pipeline.forecasts.prices import Choice, Series, band, calendar_features, fewest_days
from gbm_pipeline.months import Month
from gbm_pipeline.steps.context import Partition, StepContext

INDEX_LEVEL = 100.0
MONTHS_AHEAD = 8


class Watched(NamedTuple):
    series: Series
    sessions: np.ndarray
    is_index: bool


def _watched(context: StepContext, month: Month) -> dict[str, Watched]:
    """The watched tickers with a price at the close and enough before it, adjusted so as to end at that price."""
    settings = context.settings.forecasts

    def load() -> dict[str, Watched]:
        prices = context.read("raw_prices", [month], ["ticker", "date", "total_return", "close"], categories=["ticker"])
        found, close = {}, context.month_ends(month, month)[0]
        for ticker in settings.watchlist:
            rows = prices[prices["ticker"] == ticker].set_index("date")
            if len(rows) < fewest_days(settings.price_days) or rows.index[-1] != close:
                continue
            sessions = context.sessions(months.of(rows.index[0]), months.shift(month, MONTHS_AHEAD))
            sessions = sessions[sessions >= rows.index[0]]
            levels = (1 + rows["total_return"].reindex(sessions[sessions <= close]).fillna(0)).cumprod().to_numpy()
            is_index = bool(np.isnan(last := rows["close"].iloc[-1]))
            series = Series(levels / levels[-1] * (INDEX_LEVEL if is_index else last), calendar_features(sessions))
            found[ticker] = Watched(series, sessions, is_index)
        return found

    return context.shared("watchlist", month, load) if settings.watchlist else {}


def _partition(month: Month, frames: Mapping[str, pd.DataFrame]) -> Partition:
    return Partition(month, pd.concat([f.assign(ticker=ticker) for ticker, f in frames.items()]) if frames else None)


def _backtest(horizon: int, watched: Watched) -> pd.DataFrame:
    rows = pd.DataFrame(watched.series.backtest(horizon))
    return rows.assign(origin=watched.sessions[rows["origin"]])


def price_backtest(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    for month in wanted:
        watched = _watched(context, month)
        tests = context.workers.map(_backtest, context.settings.forecasts.price_days, watched.values())
        yield _partition(month, dict(zip(watched, tests, strict=True)))


def _tested(context: StepContext, month: Month) -> Iterator[tuple[str, Watched, Choice, pd.DataFrame]]:
    for ticker, rows in context.read("price_backtest", [month]).groupby("ticker"):
        choice = Choice(*rows[list(Choice._fields)].iloc[0].tolist())
        yield str(ticker), _watched(context, month)[str(ticker)], choice, rows


def price_importance(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    for month in wanted:
        gains = {ticker: watched.series.importance(choice) for ticker, watched, choice, _ in _tested(context, month)}
        yield _partition(month, {t: pd.DataFrame(g.items(), columns=["feature", "gain"]) for t, g in gains.items()})


def price_forecasts(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    ahead = np.arange(1, context.settings.forecasts.price_days + 1)
    for month in wanted:
        paths = {}
        for ticker, (series, sessions, is_index), choice, backtest in _tested(context, month):
            today = len(series.prices) - 1
            path, reach = series.path(today, choice, len(ahead)), band(backtest)
            paths[ticker] = pd.DataFrame(
                {"days_ahead": ahead, "date": sessions[today + ahead], "forecast": path}
            ).assign(low=path / reach, high=path * reach, last_price=series.prices[today], is_index=is_index)
        yield _partition(month, paths)
