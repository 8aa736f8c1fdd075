"""How fast the API and the dashboard answer: python -m benchmarks.front_ends DATA_DIR

Both are started as a user starts them. Every request or change of a control asks something not asked before, where
the endpoint or the control allows it, so that remembered answers do not flatter the times.
"""

import argparse
import time
from functools import partial
from itertools import count, cycle, islice
from statistics import median

import httpx

from gbm_pipeline.cli.output import show_table
from gbm_pipeline.results import Results
from gbm_pipeline_tests.apps.driving import browser_page, open_tab, rerun, server, set_number

REQUESTS, CHANGES = 30, 5
API_TARGET_MS, CONTROL_TARGET_MS = 50, 1000
TABS = {"Overview": True, "Equity": True, "Models": True, "IC": False, "SHAP": False}
"""The tabs with most to work out, and whether costs and portfolio settings change them."""


def milliseconds(action):
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)


def time_api(results):
    months = results.scored_months[::-1]
    tickers = results.table("oos_predictions", results.model(), months[0], months[0])["ticker"]
    paths = {
        "/health": ["/health"],
        "/scores": [f"/scores?month={month}" for month in months],
        "/scores/TICKER": [f"/scores/{ticker}" for ticker in tickers],
        "/picks": [f"/picks?month={month}" for month in months],
        "/explanations/TICKER": [f"/explanations/{ticker}" for ticker in tickers],
        "/performance": [f"/performance?model={model}" for model in results.settings.models],
        "/performance/monthly": [f"/performance/monthly?model={model}" for model in results.settings.models],
    }
    if results.snapshot.months("forecast_leaderboard"):
        companies = results.table("fundamental_forecasts", first=months[min(2, len(months) - 1)])["ticker"].unique()
        paths |= {"/forecasts/TICKER": [f"/forecasts/{name}" for name in companies], "/leaderboard": ["/leaderboard"]}
    with server("serve", results.snapshot.root) as address, httpx.Client(base_url=address, trust_env=False) as client:

        def get(path):
            client.get(path, timeout=60).raise_for_status()

        return {
            name: [milliseconds(partial(get, path)) for path in islice(cycle(some), REQUESTS)]
            for name, some in paths.items()
        }


def time_dashboard(results):
    """From the key press to the browser's having the whole new page."""
    models, numbers = results.settings.models, count(11)
    headline = models.index(results.model())
    next_models = islice(cycle(models), headline + 1, None)
    with server("dashboard", results.snapshot.root) as address, browser_page(address) as page:

        def later_start():
            with rerun(page):
                page.get_by_role("slider").first.press("ArrowRight")

        def next_model():
            page.get_by_role("combobox", name="Model", exact=True).click()
            with rerun(page):
                page.get_by_role("option", name=next(next_models), exact=True).click()

        trading = {
            "cost": (lambda: set_number(page, "Flat cost", next(numbers)), CHANGES),
            "limit": (lambda: set_number(page, "Largest gross", 1 + 1 / next(numbers)), CHANGES),
        }
        everywhere = {
            "first month": (later_start, min(CHANGES, (len(results.scored_months) - 2) // len(TABS))),
            "model": (next_model, len(models) - 1),
        }
        page.wait_for_selector(".main-svg")
        page.get_by_text("Portfolio", exact=True).click()
        times = {}
        for tab, trades in TABS.items():
            open_tab(page, tab)
            for name, (change, repeats) in ((trading if trades else {}) | everywhere).items():
                if repeats > 0:
                    times[f"{tab}: {name}"] = [milliseconds(change) for _ in range(repeats)]
        return times


def show(title, times, target):
    rows = [
        [
            name,
            f"{each[0]:.0f}",
            f"{median(each):.0f}",
            f"{max(each):.0f}",
            "met" if median(each) < target else "MISSED",
        ]
        for name, each in times.items()
    ]
    show_table(["", "First (ms)", "Median (ms)", "Slowest (ms)", f"Median under {target} ms"], rows, title)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir")
    opened = Results.open(parser.parse_args().data_dir)
    show("API", time_api(opened), API_TARGET_MS)
    show("Dashboard controls", time_dashboard(opened), CONTROL_TARGET_MS)
