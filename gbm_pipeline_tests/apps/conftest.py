import shutil

import pandas as pd
import pytest

from gbm_pipeline import pipeline
from gbm_pipeline.results import Results
from gbm_pipeline_tests.support import settings_for

MARKUP = "<img src=x onerror=alert(1)></script>**b** [a](http://127.0.0.1:9/)"


@pytest.fixture(scope="session")
def forecast_run(made_once):
    """A small demo, long enough for company forecasts, with those and one price path built."""

    def make(folder):
        demo, forecasts = {"stocks": 30, "months": 96}, {"watchlist": ["SYN00001"], "price_days": 5}
        settings = settings_for("demo", folder, demo=demo, start="2024-01", models=["ridge"], forecasts=forecasts)
        pipeline.run(settings, ("portfolio_report", "forecast_leaderboard", "price_forecasts"))

    return Results.open(made_once("forecast_run", make))


@pytest.fixture(scope="session")
def marked_up(made_once, small_source):
    """A run whose sectors are markup and whose names are formulas, and the markup."""

    def make(folder):
        source = shutil.copytree(small_source, folder / "source")
        securities = pd.read_csv(source / "securities.csv")
        securities.assign(name="=1+1 " + MARKUP, sector=MARKUP).to_csv(source / "securities.csv", index=False)
        pipeline.run(settings_for(source, folder, models=["ridge"]))

    return Results.open(made_once("marked_up", make)), MARKUP
