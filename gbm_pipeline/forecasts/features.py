"""Baselines and features. `columns.py` describes each; all use only what was public in the origin's month."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gbm_pipeline.common.arrays import day_numbers, month_numbers, ratio
from gbm_pipeline.forecasts.columns import macro_feature
from gbm_pipeline.forecasts.lags import Quarters, deviation, mean, median
from gbm_pipeline.fundamentals.periods import first_known

Columns = dict[str, np.ndarray]
NEXT_SEASON = [3, 7, 11]
"""The lags that are the forecast quarter in earlier years."""
LAST_SEASON = [4, 8, 12]
LAST_TWO = [4, 5, 8, 9]
"""The last two quarters in earlier years."""
MACRO_DAYS = 91
STEP_LEEWAY = 0.05


def log(values: np.ndarray) -> np.ndarray:
    """NaN unless positive."""
    return np.log(np.where(values > 0, values, np.nan))


def _usual(steps: np.ndarray) -> np.ndarray:
    """The mean, with a merger's or a lockdown's step pulled in to the median. Zero breaks a tie between two."""
    tie_break = np.where((~np.isnan(steps)).sum(1) == 2, 0, np.nan)
    centre = median(np.column_stack([steps, tie_break]))[:, None]
    return np.nan_to_num(mean(steps.clip(centre - STEP_LEEWAY, centre + STEP_LEEWAY)))


def revenue_features(quarters: Quarters) -> tuple[np.ndarray, Columns]:
    """The baseline, which is last quarter's revenue times the usual step into the next season, and the features."""
    rows = quarters.rows
    sales, assets = log(quarters.lags("revenue")), log(quarters.lags("total_assets"))
    as_first_filed = sales[:, :9] - sales[:, 4:]
    growth = first_known((sales - log(quarters.lags("revenue_year_ago")))[:, :9], as_first_filed)
    steps = sales[:, :-1] - sales[:, 1:]
    usual_step = _usual(steps[:, NEXT_SEASON])
    baseline = np.minimum(sales[:, 0] + usual_step, np.fmax.reduce(sales[:, :5], 1) + np.log(2))
    days = quarters.lags(day_numbers(rows["period_end"]) - day_numbers(rows["period_start"]))
    ends_year = quarters.lags(rows["form"].str.startswith("10-K").to_numpy(float))
    return np.exp(baseline), {
        "growth": growth[:, 0],
        "growth_lag_1": growth[:, 1],
        "growth_lag_3": growth[:, 3],
        "acceleration": growth[:, 0] - growth[:, 1],
        "acceleration_lag_1": growth[:, 1] - growth[:, 2],
        "growth_mean": mean(growth[:, :8]),
        "growth_sd": deviation(growth[:, :8]),
        "recast": as_first_filed[:, 0] - growth[:, 0],
        "usual_step": usual_step,
        "last_step": steps[:, 0],
        **{f"step_{years}y": steps[:, lag] - usual_step for years, lag in enumerate(NEXT_SEASON, 1)},
        "unusual_step": steps[:, 0] - mean(steps[:, [4, 8]]),
        "unusual_step_lag_1": steps[:, 1] - mean(steps[:, [5, 9]]),
        "revenue_mean": mean(sales[:, :4]) - baseline,
        "revenue_1y": sales[:, 3] - baseline,
        "asset_step": assets[:, 0] - assets[:, 1],
        "asset_step_lag_1": assets[:, 1] - assets[:, 2],
        "asset_growth": assets[:, 0] - assets[:, 4],
        "revenue_size": sales[:, 0],
        "extra_days": days[:, 0] - median(days[:, LAST_SEASON]),
        "extra_days_1y": days[:, 3] - median(days[:, NEXT_SEASON]),
        "after_year_end": ends_year[:, 0],
        "before_year_end": ends_year[:, 3],
        "calendar_month": rows["period_end"].dt.month.to_numpy(float),
    }


def _season(margin: np.ndarray) -> np.ndarray:
    return mean(median(margin[:, NEXT_SEASON]), mean(margin[:, NEXT_SEASON]), margin[:, 3])


def margin_features(quarters: Quarters, target: str, revenue: np.ndarray) -> tuple[np.ndarray, Columns, Columns]:
    """The baseline, which is the `revenue` baseline times a usual margin; other guesses in dollars; and ratios."""
    history, sales = quarters.lags(target), quarters.lags("revenue")
    others = ("net_income", "gross_profit", "operating_income", "operating_cash_flow", "capital_expenditure")
    margin, net, gross, operating, cash, capex = (ratio(quarters.lags(name), sales) for name in (target, *others))
    season, accrued = _season(margin), net - cash
    trend, recent = median(margin[:, :4] - margin[:, 4:8]), median(margin[:, :4])
    level, swing = mean(mean(margin[:, :4]), mean(margin[:, :8])), season - mean(margin[:, :12])
    next_capex = mean(mean(capex[:, :4]), mean(capex[:, :2]) + mean(capex[:, NEXT_SEASON]) - mean(capex[:, LAST_TWO]))
    by_parts = _season(cash) + np.nan_to_num(median(net[:, :3]) - median(net)) / 2 - next_capex
    # Cash flow is the more seasonal of the two, and its last quarters say less about the next.
    if target == "free_cash_flow":
        usual = mean(0.75 * season + 0.25 * mean(margin[:, :8]), by_parts, level + 0.8 * swing)
    else:
        usual = mean(season + np.nan_to_num(trend), recent)
    # A margin on next to no revenue says nothing about a normal quarter, so the baseline stays near the record.
    least, most = np.fmin.reduce(history, 1), np.fmax.reduce(history, 1)
    baseline = first_known(revenue * usual, history[:, 3]).clip(least - (most - least) / 2, most + (most - least) / 2)
    margins = {
        "season_margin": season,
        "last_margin": margin[:, 0],
        "median_margin_1y": recent,
        "mean_margin_1y": mean(margin[:, :4]),
        "median_margin": median(margin),
        "margin_on_year": margin[:, 3] + margin[:, 0] - margin[:, 4],
        "margin_on_usual": season + margin[:, 0] - median(margin[:, LAST_SEASON]),
        "margin_trend": season + trend,
        "net_margin_change": usual + median(net[:, :2] - net[:, 4:6]),
        "net_margin": median(net[:, :4]),
        "capex_change": usual - mean(capex[:, :2]) + mean(capex[:, LAST_TWO]),
        "catch_up": usual + mean(margin[:, [4, 5, 6, 8, 9, 10]]) - mean(margin[:, :3]),
        "cash_by_parts": by_parts,
        "level_and_season": level + swing,
        "accruals": usual + accrued[:, 0] - mean(accrued[:, LAST_SEASON]),
        "accruals_1y": usual + mean(accrued[:, :4]) - mean(accrued[:, 4:12]),
        "operating_margin_change": usual + mean(operating[:, :2]) - mean(operating[:, LAST_TWO]),
        "gross_margin_change": usual + gross[:, 0] - gross[:, 4],
    }
    lags = {"last_quarter": 0, "lag_1": 1, "lag_2": 2, "season_1y": 3, "lag_4": 4, "season_2y": 7}
    guesses = {
        **{name: history[:, lag] for name, lag in lags.items()},
        "season_median": median(history[:, NEXT_SEASON]),
        "mean_1y": mean(history[:, :4]),
        "season_and_trend": mean(history[:, NEXT_SEASON]) + mean(history[:, :4]) - mean(history[:, :12]),
        "season_recast": history[:, 3] + quarters.lags(f"{target}_year_ago")[:, 0] - history[:, 4],
        "break_even": np.zeros(len(history)),
        "operating_leverage": history[:, 0] + (revenue - sales[:, 0]) * gross[:, 0],
        **{name: revenue * share for name, share in margins.items()},
    }
    yearly_change = mean(np.abs(margin[:, :8] - margin[:, 4:12]))
    ratios = {
        "baseline_margin": usual,
        "margin_sd": yearly_change,
        "season_reliability": ratio(yearly_change, mean(np.abs(margin[:, :8] - mean(margin[:, :8])[:, None]))),
        "season_sd": ratio(deviation(margin[:, NEXT_SEASON]), deviation(margin)),
    }
    return baseline, guesses, ratios


def stock_returns(quarters: Quarters, returns: pd.DataFrame) -> Columns:
    """Log returns to the close of the month in which each quarter became known."""
    index = pd.MultiIndex.from_arrays([returns["ticker"], month_numbers(returns["month"])])
    monthly = pd.Series(log(1 + returns["total_return"].to_numpy(float)), index)
    tickers, known = quarters.rows["ticker"], month_numbers(quarters.rows["month"])
    past = [monthly.reindex(pd.MultiIndex.from_arrays([tickers, known - back])).to_numpy() for back in range(12)]
    return {f"return_{count}m": np.sum(past[:count], axis=0) for count in (3, 6, 12)}


def macro_changes(quarters: Quarters, macro: pd.DataFrame, series: Sequence[str]) -> Columns:
    """Each series' newest value as published before the filing date, less the same three months earlier."""
    changes = {}
    for name in series:
        rows = macro[macro["series"] == name].sort_values(["published", "date"])
        rows = rows[rows["date"] >= rows["date"].cummax()]
        published, values = day_numbers(rows["published"]), np.append(np.nan, rows["value"].to_numpy(float))
        now, before = (values[np.searchsorted(published, quarters.filed - back)] for back in (0, MACRO_DAYS))
        changes[macro_feature(name)] = now - before
    return changes
