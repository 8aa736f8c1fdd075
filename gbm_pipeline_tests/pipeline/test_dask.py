"""A real scheduler and two worker processes on loopback."""

import json
import subprocess
import sys
import time
from contextlib import closing

import pytest

from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.engine.build import Build
from gbm_pipeline.engine.plan import plan
from gbm_pipeline.engine.publish import take_snapshot
from gbm_pipeline.results import Results
from gbm_pipeline.results.audit.permutation import permutation
from gbm_pipeline_tests.support import ROOT, assert_same_tables, build_quickly, settings_for

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path):
    file = tmp_path / "scheduler.json"

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        return subprocess.Popen([*command, "--scheduler-file", file], cwd=ROOT, stderr=subprocess.DEVNULL)

    loopback = ["--dashboard-address", "127.0.0.1:0"]
    processes = [start("scheduler", "--port", "0", *loopback)]
    processes += [start("worker", "--nthreads", "1", "--no-nanny", *loopback) for _ in range(2)]
    try:
        for _ in range(600):
            if file.exists() and file.read_text().endswith("}"):
                break
            time.sleep(0.1)
        with distributed.Client(json.loads(file.read_text())["address"], set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_identical_results_even_when_a_worker_is_killed(cluster, small, small_source, tmp_path):
    client, workers = cluster
    compute = {"scheduler": client.scheduler.address}
    catalog = open_catalog(settings_for(small_source, tmp_path / "data", compute=compute))

    def kill_one_midway(node, done, total):
        if node == ("fits", "lightgbm") and done == total - 12:
            workers[0].kill()

    with closing(Build(catalog, kill_one_midway)) as build:
        build.run(plan(catalog))
    remote = Results(take_snapshot(catalog))
    assert workers[0].poll() is not None
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 40
    assert_same_tables(small, remote)
    assert permutation(remote, 9) == permutation(small, 9)

    tuned = {"models": ["lightgbm"], "start": "2021-12", "model": {"tune": "grid", "vintages": 1}}
    there, _ = build_quickly(settings_for(small_source, tmp_path / "data", compute=compute, **tuned))
    here, _ = build_quickly(settings_for(small_source, tmp_path / "local", **tuned))
    assert len(here.table("tuning_trials")) > 0
    assert_same_tables(here, there, tables=["tuning_trials", "oos_predictions"])


def test_workers_fit_an_estimator_whose_modules_they_cannot_import(cluster, small_source, tmp_path):
    (tmp_path / "far_away.py").write_text("from sklearn.linear_model import Ridge\nclass Mine(Ridge): pass")
    (tmp_path / "mine.py").write_text("from far_away import Mine")
    chosen = {"models": [f"{tmp_path}/mine.py:Mine"], "start": "2021-12", "model": {"vintages": 2}}
    there, here = (
        build_quickly(settings_for(small_source, tmp_path / name, compute=compute, **chosen), "oos_predictions")[0]
        for name, compute in (("there", {"scheduler": cluster[0].scheduler.address}), ("here", {}))
    )
    assert len(here.table("oos_predictions")) > 0
    assert_same_tables(here, there, tables=["oos_predictions"])
