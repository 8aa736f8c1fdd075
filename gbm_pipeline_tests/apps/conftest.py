import shutil

import pandas as pd
import pytest

from gbm_pipeline.assets.run import run as run_pipeline
from gbm_pipeline.config.loading import changed
from gbm_pipeline.results import Results
from gbm_pipeline_tests.support import build_quickly, settings_for

MARKUP = "<img src=x onerror=alert(1)></script>**b** [a](http://127.0.0.1:9/)"


@pytest.fixture(scope="session")
def forecast_run(made_once):
    """A small demo, long enough for company forecasts, with those and one price path built."""

    def make(folder):
        settings = settings_for("demo", folder, demo={"stocks": 30, "months": 96}, start="2024-01", models=["ridge"])
        scored = build_quickly(settings, "oos_predictions")[0].table("oos_predictions")["ticker"].iloc[-1]
        watching = changed(settings, {"forecasts": {"watchlist": [scored], "price_days": 5}})
        run_pipeline(watching)
        run_pipeline(watching, ("portfolio_report", "forecast_leaderboard", "price_forecasts"))

    return Results.open(made_once("forecast_run", make))


@pytest.fixture(scope="session")
def marked_up(made_once, small_source):
    """A run whose sectors are markup and whose names are formulas, and the markup."""

    def make(folder):
        source = shutil.copytree(small_source, folder / "source")
        securities = pd.read_csv(source / "securities.csv")
        securities.assign(name="=1+1 " + MARKUP, sector=MARKUP).to_csv(source / "securities.csv", index=False)
        run_pipeline(settings_for(source, folder, models=["ridge"]))

    return Results.open(made_once("marked_up", make)), MARKUP
