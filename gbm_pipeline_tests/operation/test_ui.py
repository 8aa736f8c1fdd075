"""The real UI, daemon and browser."""

import re
import shutil
import socket
import sys
import time
from contextlib import suppress

import dagster as dg
import pytest
import requests
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    InstigatorType,
    ScheduleInstigatorData,
)
from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect, sync_playwright

from gbm_pipeline.assets.wiring.schedule import CRON
from gbm_pipeline.assets.wiring.ui import settings_environment
from gbm_pipeline.common import months
from gbm_pipeline.engine.settings import load_settings
from gbm_pipeline.results import Results
from gbm_pipeline_tests.operation.helpers import (
    FIRST,
    LAST,
    as_it_was,
    quick_settings,
    spoil,
    wait_until,
)
from gbm_pipeline_tests.operation.server import serving
from gbm_pipeline_tests.support import assert_same_tables, build_quickly, edit_prices, gbm

SETTINGS = 'source = "source"\nmodels = ["ridge", "momentum"]\n'
LAUNCHPAD = "resources: {settings: {config: {models: [ridge], costs: {%s: 100}}}}"
PATIENCE = 180_000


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


def keys_of(server):
    return [key[:7] for key in server.assets()["portfolio_report"]["partitionKeys"]]


@pytest.fixture(scope="module")
def ui(tiny_source, tmp_path_factory):
    """One `gbm ui` on a project whose source is two months short, and which nothing has built yet."""
    folder = tmp_path_factory.mktemp("project")
    as_it_was(tiny_source, folder / "source", "2021-10")
    (folder / "gbm.toml").write_text(SETTINGS)
    (folder / ".env").write_text("GBM_DATA_DIR=elsewhere\n")  # The flags must win.
    flags = ["--data-dir", "data", "--set", "model.min_months=3"]
    with serving(folder, sys.executable, "-m", "gbm_pipeline", "ui", *flags) as server:
        yield server


@pytest.fixture(scope="module")
def page(ui):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(base_url=ui.address)
        page.set_default_timeout(PATIENCE)
        page.route(lambda url: not url.startswith(ui.address), lambda route: route.abort())
        yield page


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
class TestOneProjectInTheBrowser:
    """Each test leaves the project as the next one needs it."""

    @pytest.fixture(autouse=True)
    def _project(self, ui, page, tiny_source, tmp_path):
        self.ui, self.page, self.whole, self.scratch = ui, page, tiny_source, tmp_path
        self.source, self.data = ui.folder / "source", ui.folder / "data"
        yield
        page.goto("about:blank")  # An open page keeps the server busy.

    def press(self, name, exact=False):
        self.page.get_by_role("button", name=name, exact=exact).first.click()

    def open_menu_of(self, name, choice):
        self.page.get_by_role("button", name=name).first.locator("xpath=following::button[1]").click()
        self.page.get_by_text(choice, exact=True).click()

    def launch(self):
        self.page.get_by_role("dialog").get_by_role("button", name=re.compile("Launch|Materialize")).click()

    def one_run(self, status="SUCCESS"):
        return self.ui.one_run(status, pause=self.confirm_if_asked)

    def confirm_if_asked(self):
        """Dagster asks before it re-executes a run of a backfill, but only once its daemon has seen that end."""
        self.page.wait_for_timeout(100)
        if (button := self.page.get_by_role("button", name="Confirm")).is_visible():
            button.click()

    def assert_readers_get(self, **sections):
        """What a build from nothing makes of the source as it is now."""
        sections = {"models": ["ridge", "momentum"], **sections}
        expected = build_quickly(quick_settings(self.source, self.scratch, **sections))[0]
        assert_same_tables(
            Results.open(self.data), expected, tables=["oos_predictions", "holdings", "portfolio_report"]
        )

    def test_a_bad_month_is_red_alone_and_re_execution_publishes_the_mended_one(self):
        assert "no report yet" in self.follow_the_report_link("report")
        edit_prices(self.source, spoil("2021-09"))
        self.page.goto("/asset-groups")
        with self.one_run("FAILURE") as failed:
            self.press("Materialize all")
            self.press("All", exact=True)
            self.launch()
        red = self.ui.months("FAILED")
        assert (red["raw_prices"], red["macro"]) == (["2021-09"], [])
        assert red["portfolio_report"] == ["2021-09", "2021-10"]
        assert self.ui.failed_checks() == {"possible_prices": ("FAILED", ["2021-09"])}

        as_it_was(self.whole, self.source, "2021-10")
        self.page.goto(f"/runs/{failed['id']}?logs=type:STEP_FAILURE")
        expect(self.page.get_by_text("2021-09 failed the possible_prices").first).to_be_visible(timeout=PATIENCE)
        with self.one_run():
            self.open_menu_of("Re-execute", "From failure")
        self.assert_readers_get()
        assert not any(self.ui.months("FAILED").values()) and not self.ui.failed_checks()

    def test_a_backfill_of_a_middle_range_keeps_the_later_months(self):
        def revise(prices):
            rows = (prices["ticker"] == prices["ticker"][0]) & (prices["date"] < "2021-07-10")
            return prices.assign(adj_close=prices["adj_close"].mask(rows, prices["adj_close"] * 0.7))

        before, on_record = Results.open(self.data).table("portfolio_report"), self.books_on_record()
        edit_prices(self.source, revise)
        self.page.goto("/assets/portfolio_report")
        with self.one_run():
            self.press("Materialize")
            self.page.get_by_role("dialog").get_by_role("textbox").first.fill("[2021-07-01...2021-08-01]")
            self.page.keyboard.press("Enter")
            self.launch()
        self.assert_readers_get()
        assert not Results.open(self.data).table("portfolio_report").equals(before)
        assert self.books_on_record() == on_record and on_record[-1] == "2021-10"

    def books_on_record(self):
        return sorted(path.name for path in self.data.glob("published/*/*"))

    def test_the_launchpad_refuses_unknown_settings_and_runs_known_ones(self):
        def type_in(text, answer):
            """The month's own config may arrive late and replace what was typed."""
            self.page.locator(".CodeMirror").first.evaluate("(box, text) => box.CodeMirror.setValue(text)", text)
            self.page.wait_for_timeout(3000)
            is_kept = "spread" in self.page.locator(".CodeMirror").first.evaluate("box => box.CodeMirror.getValue()")
            return is_kept and self.page.get_by_text(answer).first.is_visible()

        def choose_the_month():
            """The box loses what is typed before its list has loaded."""
            with suppress(BrowserTimeout):
                self.page.locator(".CodeMirror").first.click(timeout=5000)
                self.page.get_by_placeholder("Partition").click(timeout=5000)
                self.page.get_by_placeholder("Partition").fill("2021-10", timeout=5000)
                self.page.get_by_text("2021-10-01", exact=True).click(timeout=5000)
                return True

        self.page.goto("/assets/portfolio_report")
        self.open_menu_of("Materialize", "Open launchpad")
        wait_until(choose_the_month)
        expect(self.page.get_by_text("dagster/partition").first).to_be_visible(timeout=PATIENCE)
        wait_until(lambda: type_in(LAUNCHPAD % "spread", 'unexpected config entry "spread"'))
        wait_until(lambda: type_in(LAUNCHPAD % "spread_bps", "No errors"))
        with self.one_run():
            self.launch()
        self.assert_readers_get(models=["ridge"], costs={"spread_bps": 100})

    def test_the_latest_month_alone_is_built_with_all_that_it_needs(self):
        as_it_was(self.whole, self.source, "2021-11")
        self.page.goto("/asset-groups")
        self.press("Reload definitions")
        wait_until(lambda: self.page.wait_for_timeout(500) or keys_of(self.ui)[-1] == "2021-11")
        self.page.reload()
        with self.one_run():
            self.press("Materialize all")
            self.press("Latest", exact=True)
            self.launch()
        self.assert_readers_get()
        assert self.ui.months("MATERIALIZED")["portfolio_report"] == months.span(FIRST, "2021-11")

    def test_the_daemons_tick_adds_one_month_that_shows_without_a_reload(self):
        as_it_was(self.whole, self.source, LAST)
        with dg.DagsterInstance.from_config(str(self.data / "dagster")) as instance:
            # A schedule that has been on for longer than a month has a tick due.
            origin = instance.get_runs()[0].remote_job_origin.repository_origin.get_instigator_origin("monthly")
            since = ScheduleInstigatorData(CRON, start_timestamp=time.time() - 40 * 86_400)
            with self.one_run() as run:
                instance.add_instigator_state(
                    InstigatorState(origin, InstigatorType.SCHEDULE, InstigatorStatus.RUNNING, since)
                )
            assert instance.get_run_by_id(run["id"]).tags["dagster/schedule_name"] == "monthly"
            events = instance.all_logs(run["id"], dg.DagsterEventType.ASSET_MATERIALIZATION)
        assert {entry.dagster_event.partition for entry in events} == {f"{LAST}-01"}
        wait_until(lambda: keys_of(self.ui)[-1] == LAST, 60, pause=0.5)
        assert self.ui.months("MATERIALIZED")["portfolio_report"] == months.span(FIRST, LAST)
        self.assert_readers_get()

    def test_an_edit_to_the_settings_file_counts_in_the_next_run_under_the_flags(self):
        (self.ui.folder / "gbm.toml").write_text(f"{SETTINGS}[model]\nmin_months = 5\n[costs]\nspread_bps = 50\n")
        self.page.goto("/assets/report")
        with self.one_run():
            self.press("Materialize")
            self.press("Latest", exact=True)
            self.launch()
        self.assert_readers_get(costs={"spread_bps": 50})

    def follow_the_report_link(self, asset):
        self.page.goto(f"/assets/{asset}")
        link = self.page.get_by_role("link", name="Download the report")
        expect(link).to_be_in_viewport(timeout=PATIENCE)
        with self.page.expect_download() as download:
            link.click()
        return download.value.path().read_text()

    def test_the_links_give_the_report_that_readers_have_even_if_dagster_did_not_write_it(self):
        before = self.follow_the_report_link("report")
        assert before == (self.data / "report.html").read_text()
        runs = self.ui.runs()
        (self.ui.folder / "gbm.toml").write_text(SETTINGS)  # These months are all stored, so Dagster is not needed.
        gbm("run", "--data-dir", "data", "--set", "model.min_months=3", cwd=self.ui.folder)
        assert self.ui.runs() == runs
        assert before != self.follow_the_report_link("portfolio_report") == (self.data / "report.html").read_text()
        with dg.DagsterInstance.from_config(str(self.data / "dagster")) as instance:
            for asset in ("report", "portfolio_report"):
                url = instance.get_latest_materialization_event(dg.AssetKey(asset)).asset_materialization.metadata
                assert (
                    requests.get(self.ui.address + url["report"].url).content
                    == (self.data / "report.html").read_bytes()
                )

    def test_an_assets_page_describes_its_columns_and_its_warm_up(self):
        self.page.goto("/assets/oos_predictions")
        for words in ("Months before 2021-06 are warm-up", "Higher means a better expected return"):
            expect(self.page.get_by_text(words).first).to_be_visible(timeout=PATIENCE)
        self.page.goto("/assets/oos_predictions?view=partitions&partition=2021-01-01")
        expect(self.page.get_by_text("warm-up: too little history").first).to_be_visible(timeout=PATIENCE)

    def test_every_backfill_ends(self):
        wait_until(lambda: "REQUESTED" not in self.ui.backfills(), pause=1)
        assert set(self.ui.backfills()[:-1]) <= {"COMPLETED_SUCCESS"}
