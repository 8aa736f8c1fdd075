"""Thirty real companies, from nothing to scores, and then one more month on the schedule."""

import dagster as dg
import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.common import months
from gbm_pipeline.engine.settings import load_settings
from gbm_pipeline.results import Results
from gbm_pipeline_tests.live.helpers import stored_bytes
from gbm_pipeline_tests.live.services import FRED_KEY, Services
from gbm_pipeline_tests.operation.helpers import load, tick
from gbm_pipeline_tests.support import SHARED, build_quickly, gbm, needs_shared, settings_for

pytestmark = [pytest.mark.slow, needs_shared]
APPLE = 320193


def test_the_schedule_adds_one_month_with_a_split_and_a_restatement(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Services(SHARED / "sp500", today="2020-08-05") as services:
        tickers = [name for name, bars in services.prices.items() if bars.index[0].year < 2017][:30]
        assert "AAPL" in tickers  # Split four for one on 2020-08-31.
        hurry = ["--set", "live.yahoo_rate=1000", "--set", "live.sec_rate=10"]
        gbm("fetch", "--tickers", ",".join(tickers), "--start", "2017-01-01", *hurry, env=services.env)
        services.requests.clear()
        gbm("run", "--source", "live", "--model", "lightgbm", "--model", "ridge", *hurry, env=services.env)
        assert not services.requests
        before = Results.open(tmp_path / "data")
        assert before.scored_months[-1] == "2020-07"

        filed = services.company(APPLE)["facts"]["us-gaap"]["Assets"]["units"]["USD"]
        original = next(fact for fact in filed if fact["end"] == "2020-06-27")
        filed.append(original | {"val": 300e9, "filed": "2020-08-14", "form": "10-Q/A", "accn": "restated"})
        services.today = "2020-09-08"
        services.redirect(monkeypatch)
        monkeypatch.setattr(months, "newest_finished", lambda: "2020-08")
        settings = load_settings()
        with dg.DagsterInstance.ephemeral() as instance:
            assert tick(load(settings), settings, instance).success
    after = Results.open(tmp_path / "data")

    # Files are named by their content, so equal names are equal bytes.
    for table, by_model in before.snapshot.tables.items():
        for model, files in by_model.items():
            now = dict(after.snapshot.tables[table][model])
            assert bool(now.pop("2020-08", None)) == bool(files), table
            assert now == files, table
    apple = after.table("factor_panel", first="2020-07").query("ticker == 'AAPL'")
    assert apple["total_assets"].tolist() == [320_400e6, 300e9]  # June was filed on July's last day.
    assert apple["close"].tolist() == pytest.approx([425.04, 129.04], abs=0.01)
    cover_shares = [4_334_335e3, 4 * 4_275_634e3]
    assert (apple["market_cap"] / apple["close"]).tolist() == pytest.approx(cover_shares)
    assert FRED_KEY.encode() not in stored_bytes(tmp_path / "data")

    # The same prices, read straight from the files that the services replay.
    (direct := tmp_path / "direct").mkdir()
    pd.read_parquet(SHARED / "sp500/prices.parquet", filters=[("ticker", "in", tickers)]).to_parquet(
        direct / "prices.parquet"
    )
    truth = build_quickly(settings_for(direct, tmp_path / "truth", end="2020-08"), "monthly_returns")[0]
    pair = [results.table("monthly_returns", first="2017-02")["total_return"] for results in (after, truth)]
    np.testing.assert_allclose(*pair, atol=1e-6)
