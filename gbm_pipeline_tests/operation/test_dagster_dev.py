"""Plain `dagster dev`, in a folder that `gbm init` has set up."""

import dagster as dg
import numpy as np
import pytest
import tomlkit

from gbm_pipeline.assets.wiring.home import dagster_home
from gbm_pipeline.common import months
from gbm_pipeline.results import Results
from gbm_pipeline_tests.live import services as loopback
from gbm_pipeline_tests.operation.helpers import FIRST, LAST, QUICK
from gbm_pipeline_tests.operation.server import serving
from gbm_pipeline_tests.support import ROOT, invoke


def test_init_writes_the_repositorys_own_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    invoke("init")
    for name in ("dagster.yaml", "workspace.yaml"):
        assert (tmp_path / name).read_text() == (ROOT / name).read_text()


@pytest.mark.slow
def test_a_backfill_downloads_a_live_source_and_its_history_is_kept(tiny_source, undisturbed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    every = months.span(FIRST, LAST)
    with loopback.Services(tiny_source, today="2022-01-06") as services:
        longest = max(map(len, services.prices.values()))
        tickers = [name for name, bars in services.prices.items() if len(bars) == longest][:12]
        live = {"tickers": tickers, "history_start": FIRST, "filings": False, "macro": [], **loopback.QUICK}
        (tmp_path / "gbm.toml").write_text(tomlkit.dumps({"source": "live", "end": LAST, "live": live, **QUICK}))
        invoke("init")
        with serving(tmp_path, "dagster", "dev", **services.env) as server:
            assert not services.requests
            with server.one_run() as run:
                server.backfill(server.assets(), every)
            built = server.months("MATERIALIZED")
            assert built["live_download"] == built["portfolio_report"] == built["report"] == every
        assert len(services.asked("/chart/")) == len(tickers)
    results = Results.open(tmp_path / "data")
    assert results.scored_months[-1] == LAST
    ours, truth = (
        found.table("monthly_returns", first="2020-04").query("ticker in @names", local_dict={"names": tickers})
        for found in (results, undisturbed)
    )
    np.testing.assert_allclose(ours["total_return"], truth["total_return"], atol=1e-6)
    # This is the instance that `gbm ui` shows.
    with dg.DagsterInstance.from_config(str(dagster_home(tmp_path / "data"))) as instance:
        assert [found.run_id for found in instance.get_runs()] == [run["id"]]
        assert len(instance.get_materialized_partitions(dg.AssetKey("raw_prices"))) == len(every)
