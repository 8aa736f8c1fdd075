"""The real commands, driven by a browser and by schemathesis."""

import socket
import subprocess
import sys
from itertools import count, groupby

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

from gbm_pipeline.apps.dashboard.screen import TITLES
from gbm_pipeline.results import forecasts
from gbm_pipeline_tests.apps.driving import PATIENCE_MS, browser_page, card, open_tab, server, set_number
from gbm_pipeline_tests.operation.helpers import quick_flags, start_gbm
from gbm_pipeline_tests.support import gbm

pytestmark = pytest.mark.slow
expect.set_options(timeout=PATIENCE_MS)


def test_every_tab_of_the_dashboard_opens_on_real_data(sp500):
    with server("dashboard", sp500.snapshot.root) as address, browser_page(address) as page:
        for title in TITLES:
            open_tab(page, title)
            expect(page.get_by_test_id("stException")).to_have_count(0)
        page.goto(f"{address}/?tab=Picks&side=long_only&search=aapl")
        expect(page.get_by_role("heading", name="Why AAPL")).to_be_visible()


def test_users_text_stays_text_in_the_dashboard_and_its_csv(marked_up):
    results, markup = marked_up
    with server("dashboard", results.snapshot.root) as address, browser_page(address) as page:
        open_tab(page, "Stock")
        expect(page.locator("dt").first).to_have_text(markup)
        open_tab(page, "Picks")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        assert set(pd.read_csv(download.value.path())["Name"]) == {f"'=1+1 {markup}"}


def test_the_dashboard_of_an_empty_directory_says_how_to_fill_it(tmp_path):
    with server("dashboard", tmp_path) as address, browser_page(address) as page:
        expect(page.get_by_text("gbm run --source demo")).to_be_visible()


def test_the_api_serves_forecasts_and_its_docs_and_schemathesis_finds_no_fault(forecast_run, tmp_path):
    ticker = forecast_run.settings.forecasts.watchlist[0]
    with server("serve", forecast_run.snapshot.root) as address:
        served = httpx.get(f"{address}/forecasts/{ticker}", trust_env=False).json()["forecasts"]
        stored = forecasts.company_forecast(forecast_run, ticker).forecasts
        assert [[row["model"], row["forecast"]] for row in served] == stored[["model", "forecast"]].to_numpy().tolist()
        assert httpx.get(f"{address}/leaderboard", trust_env=False).json()["standings"]

        with browser_page(address) as page:
            expect(page.get_by_text("/performance/monthly").first).to_be_visible()

        checks = "not_a_server_error,response_schema_conformance,status_code_conformance"
        command = ["run", f"{address}/openapi.json", "--checks", checks, "--max-examples", "25", "--seed", "1"]
        done = subprocess.run(
            [sys.executable, "-m", "schemathesis.cli", *command], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert "passed" in done.stdout


@pytest.mark.parametrize("command", ["serve", "dashboard"])
def test_a_port_in_use_is_one_line(command, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = gbm(command, "--data-dir", tmp_path, "--port", taken.getsockname()[1], check=False)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "--port" in done.stderr


def test_both_servers_answer_throughout_a_backfill_and_then_show_its_months(small_source, tmp_path):
    flags = quick_flags(small_source, tmp_path)
    gbm("run", *flags, "--end", "2020-12")
    with (
        server("serve", tmp_path) as api,
        server("dashboard", tmp_path) as dashboard,
        browser_page(dashboard) as page,
    ):

        def month_of_picks():
            return httpx.get(f"{api}/picks", trust_env=False).raise_for_status().json()["items"][0]["month"]

        seen, costs = [month_of_picks()], count(11)
        backfill = start_gbm("run", *flags)
        while backfill.poll() is None:
            seen.append(month_of_picks())
            set_number(page, "Flat cost", next(costs))
            expect(card(page, "Net Sharpe ratio")).to_be_visible()
        assert backfill.returncode == 0, backfill.communicate()[1]
        assert len(seen) > 1
        assert [month for month, _ in groupby([*seen, month_of_picks()])] == ["2020-12", "2021-12"]
        set_number(page, "Flat cost", next(costs))
        expect(page.locator(".gbm-heading")).to_contain_text("to 2021-12")
