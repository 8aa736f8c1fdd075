"""The same work through each way of starting it: python -m benchmarks.interfaces SOURCE [START]"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from statistics import median

import requests
from tenacity import retry, stop_after_delay, wait_fixed

from benchmarks.measure import GBM, measure, print_header, print_row
from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.assets.wiring.home import dagster_home
from gbm_pipeline.assets.wiring.ui import settings_environment
from gbm_pipeline.config.loading import file_values, validate
from gbm_pipeline.engine.plan import usual_assets
from gbm_pipeline_tests.support import free_port

LAUNCH = "mutation($given: LaunchBackfillParams!) {launchPartitionBackfill(backfillParams: $given) {__typename}}"
RUNS = "{runsOrError {... on Runs {results {status}}}}"
DAEMONS = "{instance {daemonHealth {allDaemonStatuses {required healthy}}}}"


def by_command(catalog, months):
    return measure(GBM, "run", "--end", months[-1], env=settings_environment(catalog.settings)).seconds


def by_materialize(catalog, months, with_home=True):
    environment = settings_environment(catalog.settings)
    if with_home:
        environment["DAGSTER_HOME"] = str(dagster_home(catalog.store.root))
    selection = ["--select", "*report", "--partition-range", f"{months[0]}-01...{months[-1]}-01"]
    command = [GBM.with_name("dagster"), "asset", "materialize", "-m", "gbm_pipeline.definitions", *selection]
    # The repository's dagster.yaml would stand in for DAGSTER_HOME.
    with tempfile.TemporaryDirectory() as elsewhere, chdir(elsewhere):
        return measure(*command, env=environment).seconds


def by_backfill(catalog, months):
    """From the request that the UI's button sends to the run's end. The daemon has started by then."""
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
        while not all(
            each["healthy"] for each in ask(DAEMONS)["daemonHealth"]["allDaemonStatuses"] if each["required"]
        ):
            time.sleep(0.5)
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


def without_home(catalog, months):
    return by_materialize(catalog, months, with_home=False)


# Each with whether it builds every month, or adds the newest.
WAYS = {
    "Every month by `gbm run`": (by_command, True),
    "Every month by `dagster asset materialize`, without `DAGSTER_HOME`": (without_home, True),
    "One new month by `gbm run`": (by_command, False),
    "One new month by UI backfill": (by_backfill, False),
}
MORE_WAYS = {
    "Every month by `dagster asset materialize`": (by_materialize, True),
    "Every month by UI backfill": (by_backfill, True),
    "One new month by `dagster asset materialize`": (by_materialize, False),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a source folder, whose own gbm.toml counts")
    parser.add_argument("start", nargs="?")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--all", action="store_true")
    given = parser.parse_args()
    own = file_values(file) if (file := given.source / "gbm.toml").exists() else {}
    values = own | {"source": str(given.source.resolve())} | ({"start": given.start} if given.start else {})

    def catalog_in(folder):
        return open_catalog(validate(values | {"data_dir": folder}))

    print_header("", "Seconds")
    with tempfile.TemporaryDirectory() as scratch:
        store, behind = Path(scratch, "data"), Path(scratch, "behind")
        months = catalog_in(store).months
        by_command(catalog_in(store), months[:-1])
        store.rename(behind)
        for name, (build, is_whole) in (WAYS | MORE_WAYS if given.all else WAYS).items():
            seconds = []
            for _ in range(given.repeats):
                if not is_whole:
                    shutil.copytree(behind, store)
                seconds.append(build(catalog_in(store), months if is_whole else months[-1:]))
                shutil.rmtree(store)
            print_row(name, f"{median(seconds):.1f}")


if __name__ == "__main__":
    main()
