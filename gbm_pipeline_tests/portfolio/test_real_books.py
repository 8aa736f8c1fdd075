"""Risk forecasts and limits on the markets that keep their dead names."""

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.config.loading import file_values, validate
from gbm_pipeline_tests.support import SHARED, build_quickly, needs_shared

pytestmark = [pytest.mark.slow, needs_shared]
RESTRICTED = ["MO", "PM", "XOM"]


def run_on(market, data_dir, **sections):
    given = file_values(SHARED / "india" / "gbm.toml") if market == "india" else {"start": "2012-07"}
    values = given | {"source": str(SHARED / market), "data_dir": data_dir, "models": ["ridge"]}
    return build_quickly(validate(values | sections))[0]


@pytest.mark.parametrize("market", ["india", "index500"])
def test_risk_is_forecast_well_and_every_limit_holds(market, tmp_path):
    results = run_on(market, tmp_path)
    report, held = results.monthly(), results.table("holdings")
    assert 0.8 < report["gross_return"].std() * np.sqrt(12) / report["predicted_vol"].mean() < 1.25
    assert abs(np.polyfit(report["universe_return"], report["gross_return"], 1)[0]) < 0.1

    held = held.merge(results.table("risk_model"), on=["month", "ticker"], how="left")
    weight, month = held["weight"], held["month"]
    assert weight.groupby(month).sum().abs().max() < 1e-5
    assert (weight * held["predicted_beta"]).groupby(month).sum().abs().max() < 1e-5
    assert weight.abs().groupby(month).sum().max() < 2 + 1e-5
    assert not (weight.groupby([month, held["sector"]]).sum().abs() > 0.05 + 1e-5).any()
    assert (weight.abs() * results.settings.costs.capital <= 0.5 * held["dollar_volume"] + 1).all()
    assert report["predicted_vol"].max() < 0.1 + 1e-5
    assert not [noted for noted in results.book_notes().values() if noted.get("limits_broken")]

    rng, grid, surprises = np.random.default_rng(0), results.market, []
    for row, scores in enumerate(results.score_matrix()[:-1]):
        risk, covered = grid.risk(row)
        for _ in range(10):
            weights = np.zeros(len(covered))
            weights[rng.choice(np.flatnonzero(~np.isnan(scores[covered])), 60, replace=False)] = [1, -1] * 30
            surprises.append(
                np.nansum(weights * grid.fields["total_return"][row + 1, covered]) / risk.volatility(weights)
            )
    assert 0.8 < np.std(surprises) * np.sqrt(12) < 1.25

    if market == "index500":
        assert (report["gross_return"] - report["net_return"]).mean() * 12 < 0.015
        index = SHARED / market / "index_weights.csv"
        book = {"side": "long_only", "benchmark": index, "risk_target": 0.02, "restricted": RESTRICTED}
        results = run_on(market, tmp_path, portfolio=book)
        spy = pd.read_csv(SHARED / market / "spy.csv", parse_dates=["date"], index_col="date")["adj_close"]
        gap = results.monthly().set_index("month")["net_return"] - spy.resample("MS").last().pct_change()
        assert gap.std() * np.sqrt(12) < 0.027
        assert not results.table("holdings")["ticker"].isin(RESTRICTED).any()
