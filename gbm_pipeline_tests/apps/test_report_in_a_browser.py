"""The report as its reader meets it: with a mouse, a keyboard, a phone or a printer."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe

from gbm_pipeline.report.tabs import TABS
from gbm_pipeline_tests.apps.driving import DESKTOP, PHONE
from gbm_pipeline_tests.report.reading import open_tab, report_of, table_in

pytestmark = pytest.mark.slow

CUT_OFF_LABELS = """panel => [...panel.querySelectorAll(".plot")].flatMap((plot) => {
    const card = plot.closest(".gbm").getBoundingClientRect();
    const sticksOut = (box) => box.left < card.left || box.right > card.right;
    const labels = [...plot.querySelectorAll("text")].filter((text) => text.getBoundingClientRect().width);
    return labels.filter((text) => sticksOut(text.getBoundingClientRect())).map((text) => text.textContent);
})"""


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
@pytest.mark.parametrize("run", ["demo", "sp500"])
def test_every_tab_is_drawn_and_fits_the_screen(run, viewport, request):
    with report_of(request.getfixturevalue(run), viewport) as page:
        for tab in TABS:
            panel = open_tab(page, tab.name)
            plots = panel.locator(".plot").all()
            assert plots or tab.name in ("settings", "track")
            assert all(plot.locator(".trace, .hm").count() for plot in plots)
            assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
            assert panel.evaluate(CUT_OFF_LABELS) == []
            assert not re.search(r"[`…]|<code>|\de[+-]\d+\b(?<![0-9a-f]{8})", panel.inner_text())


def test_axe_finds_nothing_serious_and_every_chart_opens_a_table_by_keyboard(small):
    with report_of(small, link="#overview?cost=25") as page:
        for tab in TABS:
            for chart in open_tab(page, tab.name).locator(":has(> .plot)").all():
                header, *rows = table_in(chart)
                assert len(header) > 1
                assert any(re.search(r"\d", row[-1]) for row in rows)
                assert not re.search("NaN|undefined|<br>", str([header, rows]))
                chart.locator("tbody").evaluate("body => body.replaceChildren(body.rows[0])")  # Spares axe the rest.
            found = Axe().run(page, {"exclude": [".plot svg"]}, {"resultTypes": ["violations"]}).response["violations"]
            assert [(tab.name, v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] != "minor"] == []


def test_a_charts_table_holds_its_numbers(small):
    report = small.monthly().set_index("month")
    with report_of(small) as page:
        header, *rows = table_in(open_tab(page, "equity").locator("[data-name=turnover]"))
        assert header == ["Date", "this book", "plain deciles"]
        assert rows == [
            [f"{r.Index:%Y-%m}", f"{r.turnover:.0%}", f"{r.plain_turnover:.0%}"] for r in report.itertuples()
        ]
        header, *rows = table_in(open_tab(page, "ic").locator("[data-name=ic_heat_map]"))
        assert (rows[1][0], rows[1][header.index("Mar")]) == ("2021", f"{report['rank_ic']['2021-03-01']:.3f}")
        first = small.decay().iloc[0]
        row = table_in(open_tab(page, "decay").locator("[data-name=decay]"))[1]
        assert row == ["1", f"{first['rank_ic']:.3f} ({first['low']:.3f} to {first['high']:.3f})"]
        legend = open_tab(page, "deciles").locator("[data-name=decile_growth] .legendtext")
        assert legend.all_text_contents() == [f"decile {decile}" for decile in range(1, 11)]


def test_links_open_their_tab_and_arrow_keys_move_on(small):
    with report_of(small, link="#ic") as page:
        page.wait_for_selector("#tab-ic[data-drawn]")
        page.keyboard.press("Tab")
        for key, name in (("ArrowRight", "decay"), ("End", "settings"), ("ArrowRight", "overview")):
            page.keyboard.press(key)
            page.wait_for_selector(f"#tab-{name}")
            assert page.locator(":focus[aria-selected=true]").get_attribute("href") == f"#{name}"
        page.go_back()
        page.wait_for_selector("#tab-settings")


def test_tooltips_stay_on_a_phones_screen(small):
    with report_of(small, PHONE) as page:
        for tab, name in (("shap", "shap_importance"), ("ic", "ic_by_year"), ("deciles", "decile_growth")):
            area = open_tab(page, tab).locator(f"[data-name={name}] .nsewdrag")
            size, seen = area.bounding_box(), 0
            for across, down in ((0.3, 0.03), (0.05, 0.25), (0.5, 0.2), (0.9, 0.7)):
                area.hover(position={"x": across * size["width"], "y": down * size["height"]}, force=True)
                page.wait_for_timeout(150)
                for tip in page.locator(f"[data-name={name}] .hoverlayer > g").all():
                    box, seen = tip.bounding_box(), seen + 1
                    assert 0 <= box["x"] <= PHONE["width"] - box["width"]
            assert seen


def test_picks_sort_search_and_show_their_waterfall(small):
    with report_of(small) as page:
        open_tab(page, "picks")
        rows, title = page.locator(".picker > div tbody tr:visible"), page.locator(".picker aside h2")
        page.get_by_role("button", name="Score").click()
        scores = rows.locator("td:nth-child(4)").all_inner_texts()
        assert scores == sorted(scores, key=float)
        assert float(scores[0]) < 0 < float(scores[-1])
        tickers = rows.locator("td:first-child").all_inner_texts()
        rows.nth(1).click()
        assert title.inner_text() == f"Why {tickers[1]}"
        page.keyboard.press("ArrowDown")
        assert title.inner_text() == f"Why {tickers[2]}"

        sector = rows.last.locator("td").last.inner_text()
        for no_match in ("no such stock", sector[1:]):
            page.get_by_role("searchbox").fill(no_match)
            assert (rows.count(), title.inner_text()) == (0, "No pick matches")
            assert page.locator(".picker aside :is(svg, table):visible").count() == 0

        page.get_by_role("searchbox").fill(tickers[3].lower())
        assert (rows.count(), title.inner_text()) == (1, f"Why {tickers[3]}")
        shap = small.table("shap_values", "ensemble").query(f"ticker == '{tickers[3]}'").iloc[-1]
        largest = max(shap.drop(["month", "ticker", "model", "base_value"]), key=abs)
        numbers = [text.strip() for text in page.locator(".picker aside .textpoint").all_text_contents()]
        assert (numbers[0], numbers[-1]) == (f"{largest:+.4f}", scores[3])


def test_it_prints_as_two_pages_however_long_the_limits(small):
    with report_of(small, link="#equity?cost=30") as page:
        page.evaluate("sheets.content.querySelector('[data-name=limits] li').append('A long limit. '.repeat(300))")
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 2
        page.emulate_media(media="print")
        assert not page.locator("nav").is_visible()
        first, second = sheets = page.locator(".sheet").all()
        for sheet in sheets:
            assert sheet.locator(":scope > div").bounding_box()["height"] <= sheet.bounding_box()["height"] + 1
            assert all(plot.locator(".trace").count() for plot in sheet.locator(".plot").all())
            assert re.search("Synthetic data.*run as it was made", sheet.inner_text(), re.DOTALL)
        assert f"{small.summary().net.sharpe.value:.2f}" in first.locator("[data-name=headline]").inner_text()
        assert re.search("Predicted volatility.*Return by factor.*Largest longs", second.inner_text(), re.DOTALL)
        weights = small.table("holdings", "ensemble", small.scored_months[-1])["weight"]
        assert f"{weights.min():+.2%}" in second.locator(".gbm-table").last.locator("tbody tr").first.inner_text()


def test_users_text_stays_text_in_tables_and_figures(marked_up):
    results, markup = marked_up
    with report_of(results) as page:
        assert markup in open_tab(page, "picks").inner_text()
        chart = open_tab(page, "ic").locator("[data-name=ic_by_sector]")
        assert chart.locator(".ytick").text_content().replace("\u200b", "") == markup
        assert table_in(chart)[1][0] == markup
        page.pdf()
        assert page.locator(":is(main, #summary) :is(img, a)").count() == 0
