"""Prophet, fitted afresh at each origin to that company's last 13 quarters."""

import logging

import numpy as np
import pandas as pd

from gbm_pipeline.forecasts.examples import Examples


def forecast(saved: str, examples: Examples) -> np.ndarray:
    for chatty in ("cmdstanpy", "prophet", "prophet.models", "prophet.plot"):
        logging.getLogger(chatty).disabled = True
    rows = zip(examples.history, examples.history_ends, examples.period_end, strict=True)
    levels = np.array([_next_quarter(*row) for row in rows])
    return levels.clip(min=0) if examples.target == "revenue" else levels


def _next_quarter(history: np.ndarray, ends: np.ndarray, period_end: np.datetime64) -> float:
    from prophet import Prophet

    quarters = pd.DataFrame({"ds": pd.to_datetime(ends, unit="D"), "y": history, "season": np.arange(len(ends)) % 4})
    future = pd.DataFrame({"ds": [pd.Timestamp(period_end)], "season": [3]})
    # Four points a year cannot pin a Fourier series down, so the seasons are indicators.
    model = Prophet(
        n_changepoints=2,
        yearly_seasonality=False,
        weekly_seasonality=False,
        daily_seasonality=False,
        uncertainty_samples=0,
    )
    for season in (1, 2, 3):
        model.add_regressor(f"season_{season}", prior_scale=1.0)
        for frame in (quarters, future):
            frame[f"season_{season}"] = (frame["season"] == season).astype(float)
    return float(model.fit(quarters.dropna(), algorithm="LBFGS", seed=0).predict(future)["yhat"].iloc[0])
