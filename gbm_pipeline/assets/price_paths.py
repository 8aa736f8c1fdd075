"""Price paths for the watchlist, from a month's close."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.sessions import Calendar
from gbm_pipeline.engine.asset import TICKER, counts, days, flags, floats, monthly_asset, texts
from gbm_pipeline.engine.needs import Recent, SameMonth, Setting, Wanted
from gbm_pipeline.engine.stored_months import Months, Partition
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.forecasts.prices import Choice, Series, band, calendar_features, fewest_days

PRICE_MONTHS = 160
"""Enough for three years of training before the first validation origin of the longest path."""
INDEX_LEVEL = 100.0
MONTHS_AHEAD = 8

Prices = Annotated[Months, Recent("raw_prices", PRICE_MONTHS)]
Backtests = Annotated[Months, SameMonth("price_backtest")]
Watchlist = Annotated[tuple[str, ...], Setting("forecasts.watchlist")]
Horizon = Annotated[int, Setting("forecasts.price_days")]
DAYS_AHEAD = counts(days_ahead="Trading days after the origin.")
LAST_PRICE = floats(last_price="At the origin, which is the random walk's forecast.")


class Watched(NamedTuple):
    series: Series
    sessions: np.ndarray
    is_index: bool


def _watched(
    month: Month, stored: Months, watchlist: Sequence[str], horizon: int, calendar: Calendar
) -> dict[str, Watched]:
    """The watched tickers with a price at the close and enough before it, adjusted so as to end at that price."""
    if not watchlist:
        return {}
    prices = stored.needed_by([month]).read(["ticker", "date", "total_return", "close"], categories=["ticker"])
    found, close = {}, calendar.month_ends(month, month)[0]
    for ticker in watchlist:
        rows = prices[prices["ticker"] == ticker].set_index("date")
        if len(rows) < fewest_days(horizon) or rows.index[-1] != close:
            continue
        sessions = calendar.sessions(months.of(rows.index[0]), months.shift(month, MONTHS_AHEAD))
        sessions = sessions[sessions >= rows.index[0]]
        levels = (1 + rows["total_return"].reindex(sessions[sessions <= close]).fillna(0)).cumprod().to_numpy()
        is_index = bool(np.isnan(last := rows["close"].iloc[-1]))
        series = Series(levels / levels[-1] * (INDEX_LEVEL if is_index else last), calendar_features(sessions))
        found[ticker] = Watched(series, sessions, is_index)
    return found


def _partition(month: Month, frames: Mapping[str, pd.DataFrame]) -> Partition:
    return Partition(month, pd.concat([f.assign(ticker=ticker) for ticker, f in frames.items()]) if frames else None)


def _backtest(horizon: int, watched: Watched) -> pd.DataFrame:
    rows = watched.series.backtest(horizon)
    return rows.assign(origin=watched.sessions[rows["origin"]])


PRICE_BACKTEST = (
    TICKER
    | days(origin="The day from which the path was forecast.")
    | DAYS_AHEAD
    | counts(lags="Past prices that the fit sees.", depth="Depth of a tree.", trees="Trees in the fit.")
    | floats(forecast="The forecast price.")
    | LAST_PRICE
    | floats(actual="The price that came.")
)


@monthly_asset(group="forecasts", columns=PRICE_BACKTEST, part_of="price_forecasts")
def price_backtest(
    wanted: Wanted, prices: Prices, watchlist: Watchlist, horizon: Horizon, calendar: Calendar, workers: Workers
) -> Iterator[Partition]:
    """One row per watched ticker, test origin and day ahead, under the settings chosen on earlier origins."""
    for month in wanted:
        watched = _watched(month, prices, watchlist, horizon, calendar)
        yield _partition(month, dict(zip(watched, workers.map(_backtest, horizon, watched.values()), strict=True)))


def _tested(
    month: Month, tests: Months, prices: Months, horizon: int, calendar: Calendar
) -> Iterator[tuple[str, Watched, Choice, pd.DataFrame]]:
    tested = {str(ticker): rows for ticker, rows in tests.needed_by([month]).read().groupby("ticker")}
    for ticker, watched in _watched(month, prices, list(tested), horizon, calendar).items():
        yield ticker, watched, Choice.of(tested[ticker]), tested[ticker]


@monthly_asset(
    group="forecasts",
    columns=TICKER | texts(feature="An input of the fit.") | floats(gain="Its share of the gain."),
    part_of="price_forecasts",
)
def price_importance(
    wanted: Wanted, prices: Prices, tests: Backtests, horizon: Horizon, calendar: Calendar
) -> Iterator[Partition]:
    """One row per watched ticker and feature: its share of the gain in the fit behind the path."""
    for month in wanted:
        gains = {
            ticker: watched.series.importance(choice)
            for ticker, watched, choice, _ in _tested(month, tests, prices, horizon, calendar)
        }
        yield _partition(month, {t: pd.DataFrame(g.items(), columns=["feature", "gain"]) for t, g in gains.items()})


PRICE_FORECASTS = (
    TICKER
    | DAYS_AHEAD
    | days(date="That trading day.")
    | floats(forecast="The forecast price.", low="The 80% interval's floor.", high="Its ceiling.")
    | LAST_PRICE
    | flags(is_index="The as-traded price is unknown, so the path starts from 100.")
)


@monthly_asset(group="forecasts", columns=PRICE_FORECASTS, newest_only=True, on_request=True)
def price_forecasts(
    wanted: Wanted,
    prices: Prices,
    tests: Backtests,
    # Not read, but a path is shown with what drives it.
    _importance: Annotated[Months, SameMonth("price_importance")],
    horizon: Horizon,
    calendar: Calendar,
) -> Iterator[Partition]:
    """One row per watched ticker and trading day after the month's close: the forecast price and its 80% interval."""
    ahead = np.arange(1, horizon + 1)
    for month in wanted:
        paths = {}
        for ticker, (series, sessions, is_index), choice, backtest in _tested(month, tests, prices, horizon, calendar):
            today = len(series.prices) - 1
            path, width = series.path(today, choice, len(ahead)), band(backtest)
            paths[ticker] = pd.DataFrame(
                {"days_ahead": ahead, "date": sessions[today + ahead], "forecast": path}
            ).assign(low=path / width, high=path * width, last_price=series.prices[today], is_index=is_index)
        yield _partition(month, paths)
