"""The report's controls, against what Python gives for the same model, months and cost."""

import json
import re
from dataclasses import astuple, replace

import pytest

import gbm_pipeline
from gbm_pipeline.config.loading import changed
from gbm_pipeline.report.blocks import Cards, Chart, Table
from gbm_pipeline.report.page import render_report
from gbm_pipeline.report.tabs.equity import equity
from gbm_pipeline.report.tabs.overview import overview
from gbm_pipeline.results import Results
from gbm_pipeline.results.profiles import cost_sensitivity
from gbm_pipeline_tests.apps.driving import browser_page
from gbm_pipeline_tests.report.reading import CELLS, open_tab, report_of


def choose(page, model, first, last, cost):
    for label, option in (("Model", model), ("From", first), ("To", last)):
        page.get_by_role("combobox", name=label).select_option(option)
    page.get_by_role("spinbutton").fill(str(cost))
    page.wait_for_selector(f"section[data-drawn='{model}, {first} to {last}, at {cost} bp']")


def assert_shows(page, scenario, model):
    """Each block on the two tabs equals Python's, or says that it did not follow."""
    for tab, build in (("overview", overview), ("equity", equity)):
        blocks = open_tab(page, tab).locator(":scope > *").all()
        for shown, block in zip(blocks, build(scenario, model), strict=True):
            if isinstance(block, Chart):
                traces, y = shown.locator(".plot").evaluate("plot => [plot.data, plot.layout.yaxis]")
                assert y["title"]["text"] == block.figure["layout"]["yaxis"]["title"]["text"]
                for trace, expected in zip(traces, block.figure["data"], strict=True):
                    assert (trace["name"], trace["x"]) == (expected["name"], expected["x"])
                    assert trace["y"] == pytest.approx([y or 0 for y in expected["y"]], rel=1e-6, abs=1e-12)
            elif isinstance(block, Cards):
                luck = ["Chance it beats luck", "-", "only for all months, at the run's cost"]
                cards = [luck if card.label == luck[0] else list(astuple(card)) for card in block.cards]
                assert shown.locator("dl").evaluate_all(CELLS) == cards
            elif isinstance(block, Table) and block.name:
                assert shown.locator("tbody tr").evaluate_all(CELLS) == block.rows
            else:
                assert shown.inner_text().startswith("Does not follow your choice")


@pytest.mark.slow
@pytest.mark.parametrize("side", ["long_short", "long_only"])
def test_a_quantile_book_follows_model_months_and_cost(demo, tmp_path, side):
    study, book, months = (
        gbm_pipeline.open(demo.snapshot.root),
        {"method": "quantiles", "side": side},
        demo.scored_months,
    )
    (file := tmp_path / "report.html").write_text(render_report(study.scenario(portfolio=book)), encoding="utf-8")
    with browser_page(file.as_uri()) as page:
        for model, first, last, cost in (
            ("ridge", months[4], months[-3], 37.5),
            ("lightgbm", months[9], months[16], 0),
        ):
            choose(page, model, first, last, cost)
            assert_shows(page, study.scenario(first, last, book, {"spread_bps": cost}), model)


@pytest.mark.slow
def test_an_optimised_book_follows_and_pays_another_cost_on_the_same_trades(demo):
    study, months = gbm_pipeline.open(demo.snapshot.root), demo.scored_months
    first, last = months[7], months[-2]
    scenario = study.scenario(first, last)
    with report_of(study) as page:
        choose(page, "ridge", first, last, 10)
        assert_shows(page, scenario, "ridge")
        assert "optimised again" not in page.inner_text("#controls")

        choose(page, "ridge", first, last, 60)
        assert "not optimised again" in page.inner_text("#controls")
        _, net_return, sharpe = cost_sensitivity(scenario.monthly("ridge"), [60]).iloc[0]
        values = open_tab(page, "overview").locator(".value").all_inner_texts()
        assert values[:2] == [f"{net_return:+.1%}", f"{sharpe:.2f}"]


@pytest.mark.slow
def test_the_page_always_says_what_it_shows(small):
    with report_of(small, link="#overview?model=nonsense&cost=-4&first=1999-01") as page:
        as_run = page.inner_text("body")
        assert "Showing ensemble, 2020-10 to 2021-12, at 10 bp" in as_run

        choose(page, "ridge", "2020-10", "2021-12", 10)
        assert small.verdict("ridge").reasons[0] in page.inner_text("#tab-overview")
        assert "VERDICT ON RIDGE" in page.inner_text("#tab-overview")
        choose(page, "ridge", "2021-05", "2021-05", 25)
        page.reload()
        assert "ridge, 2021-05 to 2021-05, at 25 bp" in page.inner_text("header")
        assert "NaN" not in page.inner_text("main")
        assert "This is of ridge, 2020-10 to 2021-12, at 10 bp" in page.inner_text("[data-name=verdict]")

        page.get_by_role("spinbutton").fill("-3")
        assert page.get_by_role("alert").is_visible()
        assert "at 25 bp" in page.inner_text("#controls output")

        open_tab(page, "risk")
        assert not page.is_visible("#controls")
        assert "does not follow your choice" in page.inner_text("main")
        assert "ridge" not in page.inner_text("header")

        open_tab(page, "overview")
        page.get_by_role("button", name="Back to the run").click()
        page.wait_for_selector("#tab-overview[data-drawn='as run']")
        assert page.inner_text("body") == as_run


def test_a_hidden_hold_out_is_not_in_the_file(small):
    hidden = small.monthly().query("month >= '2021-07'")[["net_return", "rank_ic", "universe_return"]]
    digits = [f"{abs(value):.15f}"[:12] for value in hidden.to_numpy().ravel().tolist()]
    assert digits[0] in render_report_of(small)
    page = render_report_of(small, holdout="2021-07")
    assert not [number for number in digits if number in page]
    run = json.loads(re.search(r'id="run">(.*?)</script>', page)[1])
    books = [*run["models"].values(), *run["baselines"]]
    assert {book["rows"]["month"][-1] for book in books} == {"2021-06"}


def render_report_of(results, **evaluation):
    settings = changed(results.settings, {"evaluation": evaluation})
    return render_report(Results(replace(results.snapshot, settings=settings)))
