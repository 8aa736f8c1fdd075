"""Recursive XGBoost forecasts of a price path, tried against the last price: a random walk."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from gbm_pipeline.portfolio.statistics import NORMAL, Estimate, estimate

TRAINING_DAYS = (252, 756)
"""The fewest and the most days that a fit learns from."""
ORIGINS = (12, 36)
"""The fewest and the most validation origins. The first third choose the settings; the rest test that choice."""
CALENDAR = ("weekday", "day_of_month", "month_of_year", "days_since_session", "starts_month", "ends_month")
RANDOM_WALK = "random_walk"


class Choice(NamedTuple):
    lags: int
    depth: int
    trees: int

    @classmethod
    def of(cls, backtest: pd.DataFrame) -> "Choice":
        return cls(*backtest[list(cls._fields)].iloc[0].tolist())


GRID = [Choice(lags, *shape) for lags, shape in product((5, 10, 20), ((2, 30), (4, 60)))]


def fewest_days(horizon: int) -> int:
    return TRAINING_DAYS[0] + (ORIGINS[0] + 2) * _stride(horizon) + horizon


def _stride(horizon: int) -> int:
    return max(horizon // 2, 1)


def calendar_features(sessions: np.ndarray) -> np.ndarray:
    """A row of `CALENDAR` for each of the exchange's sessions."""
    days = pd.DatetimeIndex(sessions)
    new_month = np.diff(days.month) != 0
    gaps = np.diff(sessions, prepend=sessions[0] - 1).astype(int)
    return np.column_stack(
        [days.day_of_week, days.day, days.month, gaps, np.append(False, new_month), np.append(new_month, False)]
    )


def _scaled(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each window less its own mean, over its own standard deviation; then those two."""
    centre = windows.mean(1, keepdims=True)
    spread = np.maximum(windows.std(1, keepdims=True), 1e-6 * centre)
    return (windows - centre) / spread, centre[:, 0], spread[:, 0]


@dataclass(frozen=True)
class Series:
    prices: np.ndarray
    calendar: np.ndarray
    """From the first price's session until past the end of the path."""

    def fit(self, origin: int, choice: Choice) -> Any:
        """On days up to `origin`. The label is the next scaled price less the last, so that no skill is a flat path."""
        import xgboost as xgb

        days = np.arange(max(origin - TRAINING_DAYS[1] + 1, choice.lags), origin + 1)
        scaled, _, spread = _scaled(sliding_window_view(self.prices, choice.lags)[days - choice.lags])
        label = (self.prices[days] - self.prices[days - 1]) / spread
        data = xgb.DMatrix(np.hstack([scaled, self.calendar[days]]), label.clip(-5, 5), nthread=1)
        parameters = {"max_depth": choice.depth, "eta": 0.05, "min_child_weight": 20, "max_bin": 32, "nthread": 1}
        return xgb.train(parameters, data, choice.trees)

    def path(self, origin: int, choice: Choice, horizon: int) -> np.ndarray:
        """Each day's forecast becomes a lag of the next."""
        booster, prices = self.fit(origin, choice), list(self.prices[origin + 1 - choice.lags : origin + 1])
        for day in range(origin + 1, origin + 1 + horizon):
            scaled, _, spread = _scaled(np.array([prices[-choice.lags :]]))
            step = float(booster.inplace_predict(np.hstack([scaled, self.calendar[[day]]]))[0]) * spread[0]
            prices.append(max(prices[-1] + step, prices[-1] / 2))
        return np.array(prices[choice.lags :])

    def importance(self, choice: Choice) -> dict[str, float]:
        """Each feature's share of the gain in the newest fit."""
        gains = self.fit(len(self.prices) - 1, choice).get_score(importance_type="total_gain")
        names = [*(f"price_lag_{lag}" for lag in range(choice.lags, 0, -1)), *CALENDAR]
        return {name: gains.get(f"f{i}", 0.0) / (sum(gains.values()) or 1) for i, name in enumerate(names)}

    def backtest(self, horizon: int) -> pd.DataFrame:
        """A row per test origin and day ahead, under the settings that won on origins whose paths ended before."""
        origins = np.arange(len(self.prices) - 1 - horizon, TRAINING_DAYS[0] - 1, -_stride(horizon))[::-1]
        origins = origins[-ORIGINS[1] - 2 :]
        testing = origins[len(origins) // 3 + 2 :]
        choosing = origins[origins + horizon <= testing[0]]

        def error(choice: Choice) -> float:
            misses = [self.path(at, choice, horizon) / self.prices[at + 1 : at + 1 + horizon] - 1 for at in choosing]
            return float(np.mean(np.square(misses)))

        choice = min(GRID, key=error)
        origin, ahead = np.repeat(testing, horizon), np.tile(np.arange(1, horizon + 1), len(testing))
        forecast = np.concatenate([self.path(at, choice, horizon) for at in testing])
        prices = {"forecast": forecast, "last_price": self.prices[origin], "actual": self.prices[origin + ahead]}
        return pd.DataFrame({"origin": origin, "days_ahead": ahead, **prices, **choice._asdict()})


def band(backtest: pd.DataFrame) -> np.ndarray:
    """By days ahead, the factor that an 80% interval reaches either side: normal in the test's log errors."""
    squared = np.log(backtest["actual"] / backtest["forecast"]) ** 2
    # A few overlapping paths measure each day's error poorly, so one daily variance is fitted to them all.
    days = np.arange(1, backtest["days_ahead"].max() + 1)
    return np.exp(NORMAL.inv_cdf(0.9) * np.sqrt((squared / backtest["days_ahead"]).mean() * days))


def accuracy(backtest: pd.DataFrame) -> pd.DataFrame:
    """RMSE, MAE and MAPE with 95% intervals over origins: for XGBoost, the random walk and their difference."""
    rows = []
    misses = [(backtest[column] - backtest["actual"]).abs() for column in ("forecast", "last_price")]
    for metric, power, unit in (("rmse", 2, 1), ("mae", 1, 1), ("mape", 1, backtest["actual"])):
        ours, walk = (((miss / unit) ** power).groupby(backtest["origin"]).mean().to_numpy() for miss in misses)
        for model, sign in (("xgboost", (1, 0)), (RANDOM_WALK, (0, 1)), ("difference", (1, -1))):
            found = _resampled(ours, walk, sign, power)
            rows.append({"metric": metric, "model": model, "value": found.value, "low": found.low, "high": found.high})
    return pd.DataFrame(rows)


def _resampled(ours: np.ndarray, walk: np.ndarray, sign: tuple[int, int], power: int) -> Estimate:
    """Origins are drawn by their numbers, so that both models get the same draws."""

    def statistic(drawn: np.ndarray) -> np.ndarray:
        first, second = (loss[drawn.astype(int)].mean(-1) ** (1 / power) for loss in (ours, walk))
        return sign[0] * first + sign[1] * second

    return estimate(np.arange(len(ours), dtype=float), statistic)
