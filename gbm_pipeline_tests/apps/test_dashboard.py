"""The dashboard in a browser, as a portfolio manager uses it. All tests share one server and one small demo."""

import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect

import gbm_pipeline
from gbm_pipeline.apps.dashboard.screen import SHARED_TABS, TITLES
from gbm_pipeline.report.blocks import Cards, Chart, Table
from gbm_pipeline.report.tabs.forecasts import leaderboard
from gbm_pipeline.report.tabs.stock import stock
from gbm_pipeline.results import Results, forecasts, stocks
from gbm_pipeline.results.picks import picks
from gbm_pipeline_tests.apps.driving import (
    DESKTOP,
    IDLE,
    PATIENCE_MS,
    PHONE,
    browser_page,
    card,
    choose,
    open_tab,
    rerun,
    server,
    set_number,
)
from gbm_pipeline_tests.support import invoke

pytestmark = pytest.mark.slow
expect.set_options(timeout=PATIENCE_MS)
FIRST, LAST = "2024-04", "2024-08"
MONTHS = f"months={FIRST}&months={LAST}"
ROW_PIXELS = 35


@pytest.fixture(scope="module")
def address(forecast_run):
    with server("dashboard", forecast_run.snapshot.root) as address:
        yield address


@pytest.fixture(scope="module")
def visit(address):
    """`visit(query)` loads the dashboard anew, as a link does."""
    with browser_page(address) as page:

        def load(query="", viewport=DESKTOP):
            page.set_viewport_size(viewport)
            page.goto(f"{address}/?{query}")
            page.wait_for_selector(f"{IDLE} .gbm-heading")
            return page

        yield load


@pytest.fixture(scope="module")
def real(forecast_run, tmp_path_factory):
    """What the commands make of a long-only book at 30 bp, up to `LAST`."""
    root = shutil.copytree(forecast_run.snapshot.root, tmp_path_factory.mktemp("real") / "data")
    invoke("run", "--data-dir", root, "--end", LAST, "--set=portfolio.side=long_only", "--set=costs.spread_bps=30")
    results = Results.open(root)
    results.trials = forecast_run.trials  # The dashboard's settings are no trial.
    return results


def heading(page):
    return page.locator(".gbm-heading")


def panel(page):
    return page.get_by_role("tabpanel").filter(visible=True)


def test_every_tab_shows_what_gbm_run_makes_under_the_same_months_and_settings(visit, real):
    page, ticker = visit(f"months=2024-01&months={LAST}&side=long_only"), picks(real)["ticker"][0]
    set_number(page, "Flat cost", 30)
    own = {
        "Stock": lambda: stock(real, "ridge", stocks.history(stocks.ranked_scores(real), ticker)),
        "Forecasts": lambda: leaderboard(real, "revenue"),
    }
    for title in (title for title in TITLES if title not in ("Track record", "Settings")):
        open_tab(page, title)
        if title == "Stock":
            choose(page, "Ticker", ticker)
        for block in own.get(title, lambda: SHARED_TABS[title].blocks(real))():  # noqa: B023
            if isinstance(block, Cards):
                for each in block.cards:
                    expect(panel(page)).to_contain_text(f"{each.label}{each.value}{each.detail}")
            elif isinstance(block, Table):
                expect(panel(page)).to_contain_text(" ".join(map("".join, block.rows)).replace("`", ""))
            elif isinstance(block, Chart):
                expect(panel(page)).to_contain_text(block.title + block.reading)
        assert not re.search(r"`|<code>|\de[+-]\d\d", panel(page).inner_text()), title
        expect(page.get_by_test_id("stException")).to_have_count(0)


def test_decay_follows_the_months_and_agrees_with_the_ic_tab(visit, forecast_run):
    page, rows = visit(f"{MONTHS}&tab=IC"), forecast_run.monthly().set_index("month")[FIRST:LAST]
    expect(card(page, "Rank IC")).to_have_text(f"{rows['rank_ic'].mean():.3f}")
    open_tab(page, "Decay")
    for column, ics in ((1, rows["rank_ic"]), (3, rows["ic_lag_6"])):
        expect(panel(page).locator("td").nth(column)).to_contain_text(f"{ics.mean():.3f} (")


def test_the_heading_and_limits_describe_what_is_shown_and_how_it_differs_from_a_run(visit):
    page = visit(MONTHS)
    page.get_by_text("Portfolio", exact=True).click()
    choose(page, "Side", "long_only")
    expect(heading(page)).to_contain_text(f"ridge, long-only, on demo · scores for 2024-03 to {LAST}")
    for words in ("--start 2024-03 would begin in cash", f"as with --end {LAST}", "do not count as a trial"):
        expect(panel(page)).to_contain_text(words)
    open_tab(page, "Track record")
    expect(heading(page)).to_contain_text("ridge, long-short, on demo · scores for 2024-01 to 2024-12")
    expect(panel(page)).to_contain_text("no choice of model, months or settings changes it")


def test_the_picks_and_their_csv_are_the_chosen_book(visit, real):
    page, book = visit(f"{MONTHS}&side=long_only&spread_bps=30&tab=Picks"), picks(real)
    expect(panel(page)).to_contain_text(f"{len(book)} long. Choose a row")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    saved = pd.read_csv(download.value.path())
    assert dict(zip(saved["Ticker"], saved["Weight"], strict=True)) == pytest.approx(
        book.set_index("ticker")["weight"].to_dict()
    )
    assert download.value.suggested_filename == f"picks-ridge-{LAST}-not-run-synthetic.csv"


def test_stock_and_forecasts_show_what_was_known_in_the_last_month(visit, forecast_run):
    ticker = forecast_run.settings.forecasts.watchlist[0]
    filed = forecast_run.table("quarterly_panel", last=LAST).query("ticker == @ticker")["filed"].max()
    assert filed < forecasts.company_forecast(forecast_run, ticker).history["filed"].max()
    page = visit(f"months=2024-01&months={LAST}&tab=Stock&ticker={ticker}")
    expect(panel(page)).to_contain_text(f"filed {filed:%Y-%m-%d}")
    expect(panel(page)).to_contain_text(f"no price path was made by {LAST}")
    open_tab(page, "Forecasts")
    points = forecast_run.table("forecast_leaderboard", None, LAST, LAST).query("target == 'revenue'")["points"]
    expect(panel(page)).to_contain_text(f"Revenue: {points.iloc[0]:,} forecasts")


def test_a_click_on_any_cell_or_a_search_shows_that_names_reasons(visit, forecast_run):
    page, tickers = visit("tab=Picks"), picks(forecast_run)["ticker"]
    why, search = panel(page).get_by_role("heading", name="Why "), page.get_by_placeholder("Search the picks")
    page.get_by_test_id("stDataFrame").click(position={"x": 200, "y": 3.5 * ROW_PIXELS})
    expect(why).to_have_text(f"Why {tickers[2]}")
    page.reload()
    expect(why).to_have_text(f"Why {tickers[2]}")
    search.fill(tickers[4].lower())
    search.press("Enter")
    expect(why).to_have_text(f"Why {tickers[4]}")
    search.fill("no such name")
    search.press("Enter")
    expect(panel(page)).to_contain_text("No pick matches")
    expect(why).to_have_count(0)


def test_a_view_survives_a_change_of_tab_and_a_reload(visit, forecast_run):
    page, ticker = visit(), picks(forecast_run)["ticker"].iloc[-1]
    open_tab(page, "Stock")
    choose(page, "Ticker", ticker)
    expect(panel(page)).to_contain_text(f"Why {ticker}")
    open_tab(page, "Equity")
    set_number(page, "Flat cost", 25)
    with rerun(page):
        page.get_by_role("slider").last.press("ArrowLeft")
    expect(heading(page)).to_contain_text("to 2024-11")
    costs = card(page, "Costs a year").inner_text()
    page = visit(page.url.partition("?")[2])
    expect(card(page, "Costs a year")).to_have_text(costs)
    expect(heading(page)).to_contain_text("to 2024-11")
    open_tab(page, "Stock")
    expect(panel(page)).to_contain_text(f"Why {ticker}")


def test_each_method_has_its_own_controls_and_none_takes_a_value_that_the_settings_refuse(visit, forecast_run):
    page, study = visit("capital=0&max_weight=0&risk_target=0.02"), gbm_pipeline.open(forecast_run.snapshot.root)

    def shows(**portfolio):
        expected = study.scenario(portfolio=portfolio).summary().net.mean_return.value
        expect(card(page, "Net return a year")).to_have_text(f"{expected:+.1%}")

    shows(risk_target=0.02)
    page.get_by_text("Portfolio", exact=True).click()
    expect(page.get_by_role("spinbutton", name="Exit band")).to_have_count(0)
    choose(page, "Method", "quantiles")
    shows(method="quantiles")
    expect(page.get_by_role("spinbutton", name="Risk target")).to_have_count(0)
    for label, refused in {"Score smoothing": 1, "Largest position": 0, "Capital": 0}.items():
        field = page.get_by_role("spinbutton", name=label)
        assert not float(field.get_attribute("min")) <= refused <= float(field.get_attribute("max"))


def order(page, seed):
    for label, value in {"Seed": seed, "Months of history": 30, "Stocks": 20}.items():
        page.get_by_role("spinbutton", name=label).fill(str(value))
    return page.get_by_role("button", name="Build")


def test_a_build_outlasts_a_second_press_and_a_change_of_tab_and_no_market_discounts_another(visit, forecast_run):
    page, root = visit(), forecast_run.snapshot.root
    before = sorted(root.rglob("*")), (root / "active.json").read_bytes()
    page.get_by_text("Another synthetic market").click()
    order(page, 3).dblclick()
    expect(page.get_by_text("Building the market of seed 3")).to_be_visible()
    page.get_by_role("tab", name="IC", exact=True).click()
    expect(heading(page)).to_contain_text("scores for 2024-07 to 2024-12 · seed 3, 20 stocks, 30 months")
    expect(page.get_by_role("spinbutton", name="Seed")).to_have_value("3")
    open_tab(page, "Overview")
    figures = page.locator(".gbm-cards").inner_text()
    for seed in (4, 3):
        order(page, seed).click()
        expect(heading(page)).to_contain_text(f"seed {seed},")
        expect(panel(page)).to_contain_text("after 1 configuration")
    expect(page.locator(".gbm-cards")).to_have_text(figures, use_inner_text=True)
    page.get_by_role("button", name="Back to the stored results").click()
    expect(heading(page)).to_contain_text("scores for 2024-01 to 2024-12 · seed 42, 30 stocks")
    expect(page.get_by_role("spinbutton", name="Seed")).to_have_value("42")
    expect(page.get_by_test_id("stException")).to_have_count(0)
    assert (sorted(root.rglob("*")), (root / "active.json").read_bytes()) == before


def test_forecasts_are_drawn_on_a_phone(visit, forecast_run):
    page = visit(f"tab=Forecasts&ticker={forecast_run.settings.forecasts.watchlist[0]}", PHONE)
    expect(page.locator(".js-plotly-plot")).to_have_count(2)
    open_tab(page, "Stock")
    for title in ("Revenue by quarter", "Price forecast from the close", "Filings"):
        expect(page.get_by_role("heading", name=title)).to_be_visible()
