"""A running Dagster UI with its daemon, and what its pages would show."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress

import requests

from gbm_pipeline.common import months
from gbm_pipeline_tests.operation.helpers import environment, wait_until
from gbm_pipeline_tests.support import free_port

RUNS = "{runsOrError {... on Runs {results {id status}}}}"
BACKFILLS = "{partitionBackfillsOrError {... on PartitionBackfills {results {status}}}}"
LAUNCH = "mutation($given: LaunchBackfillParams!) {launchPartitionBackfill(backfillParams: $given) {__typename}}"
RANGES = "{ranges {status startKey endKey}}"
ASSETS = f"""{{assetNodes {{assetKey {{path}} partitionKeys
    assetPartitionStatuses {{... on TimePartitionStatuses {RANGES}}}
    assetChecksOrError {{... on AssetChecks {{checks {{name executionForLatestMaterialization {{status}}
        partitionStatuses {{... on AssetCheckTimePartitionStatuses {RANGES}}}}}}}}}}}}}"""


def months_with(status, statuses):
    ranges = [found for found in statuses["ranges"] if found["status"] == status]
    return [month for found in ranges for month in months.span(found["startKey"][:7], found["endKey"][:7])]


class Server:
    def __init__(self, folder, port):
        self.folder, self.address = folder, f"http://127.0.0.1:{port}"

    def ask(self, query, **variables):
        reply = requests.post(f"{self.address}/graphql", json={"query": query, "variables": variables}, timeout=120)
        assert reply.json().get("data"), reply.text
        return next(iter(reply.json()["data"].values()))

    def is_up(self):
        with suppress(requests.ConnectionError):
            return self.assets()

    def runs(self):
        """Newest first."""
        return self.ask(RUNS)["results"]

    def backfills(self):
        return [found["status"] for found in self.ask(BACKFILLS)["results"]]

    def assets(self):
        return {node["assetKey"]["path"][0]: node for node in self.ask(ASSETS)}

    def months(self, status):
        """For each asset, the months that its bar shows as MATERIALIZED or FAILED."""
        return {name: months_with(status, node["assetPartitionStatuses"]) for name, node in self.assets().items()}

    def failed_checks(self):
        """The failed months of each check that has any, or whose own label says that it failed."""
        checks = [check for node in self.assets().values() for check in node["assetChecksOrError"]["checks"]]
        found = {
            check["name"]: (
                (check["executionForLatestMaterialization"] or {}).get("status"),
                months_with("FAILED", check["partitionStatuses"]),
            )
            for check in checks
        }
        return {name: (label, failed) for name, (label, failed) in found.items() if failed or label == "FAILED"}

    def backfill(self, assets, wanted):
        given = {"assetSelection": [{"path": [name]} for name in assets], "partitionNames": [f"{m}-01" for m in wanted]}
        assert self.ask(LAUNCH, given=given) == {"__typename": "LaunchBackfillSuccess"}

    @contextmanager
    def one_run(self, status="SUCCESS", pause=lambda: None):
        """The block starts a run, which must end with `status`. Afterwards the dict that was given holds its id."""
        earlier, run = len(self.runs()), {}
        yield run

        def ended():
            pause()
            return len(runs := self.runs()) > earlier and runs[0]["status"] in ("SUCCESS", "FAILURE") and runs[0]

        run |= wait_until(ended, pause=0.5)
        assert run["status"] == status, (self.folder / "server.log").read_text()[-5000:]


def group_is_gone(leader):
    listing = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True).stdout
    return not any(int(group) == leader and state[0] != "Z" for group, state in map(str.split, listing.splitlines()))


@contextmanager
def serving(folder, *command, **variables):
    """Run `command` in `folder` as a shell's background job. SIGTERM must stop all of its processes."""
    server = Server(folder, port := free_port())
    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen(
            [*map(str, command), "--port", str(port)],
            cwd=folder,
            env=environment(**variables),
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN if "ui" in command else signal.SIG_DFL),
        )
    try:
        wait_until(lambda: process.poll() is not None or server.is_up(), pause=0.5)
        assert process.poll() is None, (folder / "server.log").read_text()
        yield server
        process.terminate()
        assert process.wait(120) == 0
        wait_until(lambda: group_is_gone(process.pid), 120, pause=0.5)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
