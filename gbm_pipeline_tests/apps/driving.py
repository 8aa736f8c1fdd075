"""Real servers on loopback and a real browser, for the tests and the benchmark."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import httpx
from playwright.sync_api import TimeoutError as NotInTime
from playwright.sync_api import sync_playwright
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from gbm_pipeline_tests.support import ROOT, free_port

PATIENCE_MS = 120_000
IDLE = '[data-test-script-state="notRunning"]'
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 844}


@contextmanager
def server(command, data_dir):
    """Runs `gbm serve` or `gbm dashboard`, and yields its address."""
    port = free_port()
    arguments = [sys.executable, "-m", "gbm_pipeline", command, "--data-dir", str(data_dir), "--port", str(port)]
    process = subprocess.Popen(arguments, env={**os.environ, "PYTHONPATH": str(ROOT)}, stdout=subprocess.DEVNULL)

    @retry(retry=retry_if_exception_type(httpx.TransportError), stop=stop_after_delay(120), wait=wait_fixed(0.2))
    def wait_until_it_answers(address):
        assert process.poll() is None, f"gbm {command} stopped"
        httpx.get(address, trust_env=False)
        return address

    try:
        yield wait_until_it_answers(f"http://127.0.0.1:{port}")
    finally:
        process.terminate()
        process.wait()


@contextmanager
def browser_page(address, viewport=DESKTOP):
    """A page at `address`. Fails on leaving if it logged an error or tried to reach anything else."""
    problems = []

    def block(route):
        problems.append(f"outside request: {route.request.url}")
        route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=viewport)
        page.set_default_timeout(PATIENCE_MS)
        page.route(lambda url: not url.startswith((address, "data:", "blob:")), block)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.goto(address)
        yield page
        browser.close()
    assert not problems, problems


@contextmanager
def rerun(page):
    """Waits for the dashboard to finish the run that the enclosed action starts."""
    page.wait_for_selector(f"{IDLE} .gbm-heading")
    # A busy browser can skip the state `running`; the text having changed then shows that there was a run.
    page.evaluate(
        """() => {
            const text = () => [...document.querySelectorAll(".gbm, .gbm-heading")].map((e) => e.textContent).join();
            const before = text();
            let ran = false;
            new MutationObserver((_, observer) => { ran = true; observer.disconnect(); }).observe(
                document.querySelector("[data-test-script-state]"), { attributeFilter: ["data-test-script-state"] });
            window.hasRun = () => ran || text() !== before;
        }"""
    )
    yield
    page.wait_for_function("idle => hasRun() && document.querySelector(idle) !== null", arg=IDLE)


def open_tab(page, title):
    page.wait_for_selector(f"{IDLE} .gbm-heading")
    page.get_by_role("tab", name=title, exact=True).dispatch_event("click")
    page.get_by_role("tabpanel", name=title, exact=True).locator(".gbm, .gbm-caption").first.wait_for()
    page.wait_for_selector(IDLE)


@retry(retry=retry_if_exception_type(NotInTime), stop=stop_after_delay(120), reraise=True)
def choose(page, label, option):
    """The list closes when the page scrolls or shifts, as it may while it settles, so it is then opened again."""
    field = page.get_by_role("combobox", name=label, exact=True)
    field.blur()
    field.click()
    field.fill(option)
    page.get_by_role("option", name=option, exact=True).click(timeout=5_000)


def card(page, label):
    return page.locator("dl", has=page.get_by_text(label, exact=True)).locator(".value")


def set_number(page, label, value):
    field = page.get_by_role("spinbutton", name=label)
    with rerun(page):
        field.fill(str(value))
        field.press("Enter")
