"""The real UI, daemon and browser."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import suppress

import pytest
import requests
from playwright.sync_api import sync_playwright

from gbm_pipeline.assets.wiring.ui import settings_environment
from gbm_pipeline.engine.settings import load_settings
from gbm_pipeline.results import Results
from gbm_pipeline_tests.operation.helpers import quick_flags, quick_settings, start_gbm, wait_until
from gbm_pipeline_tests.support import assert_same_tables, free_port, gbm

RUNS = """{partitionBackfillsOrError {... on PartitionBackfills {results {status}}}
           runsOrError {... on Runs {results {status}}}}"""


def test_other_processes_resolve_the_same_settings(tmp_path, monkeypatch):
    settings = quick_settings(
        tmp_path / 'a "folder"',
        tmp_path / "données",
        start="2021-08",
        portfolio={"top_n": 5, "gates": [{"series": "VIXCLS", "above": 30}]},
        data={"macro_lags": {"GDP": 120}},
    )
    for name, value in settings_environment(settings).items():
        monkeypatch.setenv(name, value)
    assert load_settings() == settings


@pytest.mark.slow
def test_a_port_in_use_gets_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = gbm("ui", "--port", taken.getsockname()[1], "--data-dir", tmp_path, check=False)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1 and "--port" in done.stderr


def ask(address):
    with suppress(requests.ConnectionError):
        return requests.post(f"{address}/graphql", json={"query": RUNS}, timeout=120).json()["data"]


def group_is_gone(leader):
    listing = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True).stdout
    return not any(int(group) == leader and state[0] != "Z" for group, state in map(str.split, listing.splitlines()))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_a_backfill_from_the_browser_gives_the_same_numbers(tiny_source, undisturbed, tmp_path):
    port = free_port()
    address, flags = f"http://127.0.0.1:{port}", quick_flags(tiny_source, tmp_path / "data")
    (tmp_path / ".env").write_text("GBM_SOURCE=demo\n")  # The flags must win.
    with (tmp_path / "ui.log").open("w") as log:
        ui = start_gbm(
            *("ui", "--port", port, *flags),
            cwd=tmp_path,
            stderr=log,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),  # As for a shell's background job.
        )
    try:
        wait_until(lambda: ui.poll() is not None or ask(address), pause=0.5)
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.set_default_timeout(180_000)
            page.route(lambda url: not url.startswith(address), lambda route: route.abort())
            page.goto(f"{address}/asset-groups")
            page.get_by_role("button", name="Materialize all").click()
            page.get_by_role("button", name="All", exact=True).click()
            page.get_by_role("button", name="Launch backfill").click()
            wait_until(lambda: page.wait_for_timeout(500) or ask(address)["partitionBackfillsOrError"]["results"])
        wait_until(lambda: ask(address)["partitionBackfillsOrError"]["results"][0]["status"] != "REQUESTED", pause=2)
        assert [found["results"] for found in ask(address).values()] == [
            [{"status": "COMPLETED_SUCCESS"}],
            [{"status": "SUCCESS"}],
        ]
        ui.terminate()
        assert ui.wait(120) == 0
        wait_until(lambda: group_is_gone(ui.pid), 120, pause=0.5)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(ui.pid, signal.SIGKILL)
    built = [table for table in undisturbed.snapshot.columns if undisturbed.snapshot.months(table)]
    assert_same_tables(Results.open(tmp_path / "data"), undisturbed, tables=built)
    assert "Everything was up to date." in gbm("run", *flags).stdout
