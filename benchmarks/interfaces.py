"""The same work through each way of starting it: python -m benchmarks.interfaces SOURCE [START]"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import requests
from tenacity import retry, stop_after_delay, wait_fixed

from benchmarks.measure import GBM, measure, print_header, print_row
from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.assets.wiring.home import dagster_home
from gbm_pipeline.assets.wiring.ui import settings_environment
from gbm_pipeline.config.loading import validate
from gbm_pipeline.engine.plan import usual_assets
from gbm_pipeline_tests.support import free_port

LAUNCH = "mutation($given: LaunchBackfillParams!) {launchPartitionBackfill(backfillParams: $given) {__typename}}"
RUNS = "{runsOrError {... on Runs {results {status}}}}"


def by_command(catalog, months):
    return measure(GBM, "run", "--end", months[-1], env=settings_environment(catalog.settings)).seconds


def by_materialize(catalog, months, with_home=True):
    environment = settings_environment(catalog.settings)
    if with_home:
        environment["DAGSTER_HOME"] = str(dagster_home(catalog.store.root))
    selection = ["--select", "*portfolio_report", "--partition-range", f"{months[0]}-01...{months[-1]}-01"]
    command = [GBM.with_name("dagster"), "asset", "materialize", "-m", "gbm_pipeline.definitions", *selection]
    # The repository's dagster.yaml would stand in for DAGSTER_HOME.
    with tempfile.TemporaryDirectory() as elsewhere, chdir(elsewhere):
        return measure(*command, env=environment).seconds


def by_backfill(catalog, months):
    """From the request that the UI's button sends to the run's end. That includes the wait for the daemon's tick."""
    port = free_port()

    @retry(stop=stop_after_delay(120), wait=wait_fixed(0.5))
    def ask(query, **variables):
        reply = requests.post(f"http://127.0.0.1:{port}/graphql", json={"query": query, "variables": variables})
        return next(iter(reply.json()["data"].values()))

    environment = os.environ | settings_environment(catalog.settings)
    ui = subprocess.Popen(
        [GBM, "ui", "--port", str(port)], env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        earlier, started = len(ask(RUNS)["results"]), time.perf_counter()
        given = {
            "assetSelection": [{"path": [name]} for name in [*usual_assets(catalog), "report"]],
            "partitionNames": [f"{month}-01" for month in months],
        }
        if (launched := ask(LAUNCH, given=given)["__typename"]) != "LaunchBackfillSuccess":
            sys.exit(launched)
        while len(runs := ask(RUNS)["results"]) == earlier or runs[0]["status"] not in ("SUCCESS", "FAILURE"):
            time.sleep(0.5)
        if runs[0]["status"] == "FAILURE":
            sys.exit("the backfill failed")
        return time.perf_counter() - started
    finally:
        ui.terminate()
        ui.wait()


INTERFACES = {
    "`gbm run`": by_command,
    "`dagster asset materialize`": by_materialize,
    "The same, without `DAGSTER_HOME`": lambda catalog, months: by_materialize(catalog, months, with_home=False),
    "UI backfill": by_backfill,
}


def main(source, start=None):
    source = source if source == "demo" else str(Path(source).resolve())
    print_header("Seconds", "Every month", "One new month")
    for name, build in INTERFACES.items():
        with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryDirectory() as behind:
            first, second = (
                open_catalog(validate({"source": source, "start": start, "data_dir": folder}))
                for folder in (empty, behind)
            )
            months = first.months
            whole = build(first, months)
            by_command(second, months[:-1])
            print_row(name, f"{whole:.1f}", f"{build(second, months[-1:]):.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
