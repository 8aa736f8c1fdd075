import pytest

from gbm_pipeline.report.tabs import TABS
from gbm_pipeline_tests.apps.driving import DESKTOP, PHONE, browser_page

pytestmark = pytest.mark.slow


def report_of(results, viewport=DESKTOP):
    return browser_page((results.snapshot.root / "report.html").as_uri(), viewport)


def open_tab(page, name):
    page.click(f'nav a[href="#{name}"]')
    return page.wait_for_selector(f"#tab-{name}[data-drawn]")


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
@pytest.mark.parametrize("run", ["demo", "sp500"])
def test_every_tab_is_drawn_and_fits_the_screen(run, viewport, request):
    with report_of(request.getfixturevalue(run), viewport) as page:
        for tab in TABS:
            plots = open_tab(page, tab.name).query_selector_all(".plot, .waterfall")
            assert plots or tab.name == "settings"
            assert all(plot.query_selector(".trace, .hm") for plot in plots)
            assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]


def test_picks_sort_search_and_show_their_waterfall(small):
    with report_of(small) as page:
        open_tab(page, "picks")
        rows, title = page.locator(".picker tbody tr:visible"), page.locator(".picker aside h2")
        page.get_by_role("button", name="Score").click()
        scores = [float(text) for text in rows.locator("td:nth-child(4)").all_inner_texts()]
        assert scores == sorted(scores)
        assert scores[0] < 0 < scores[-1]
        tickers = rows.locator("td:first-child").all_inner_texts()
        rows.nth(1).click()
        assert title.inner_text() == f"Why {tickers[1]}"
        assert page.evaluate("document.querySelector('.waterfall').data[0].x.at(-1)") == pytest.approx(
            scores[1], abs=1e-4
        )
        page.get_by_role("searchbox").fill(tickers[3].lower())
        assert rows.count() == 1
        assert title.inner_text() == f"Why {tickers[3]}"


def test_users_text_stays_text_in_tables_and_figures(marked_up):
    results, markup = marked_up
    with report_of(results) as page:
        assert markup in open_tab(page, "picks").inner_text()
        open_tab(page, "ic")
        assert page.locator('[data-name="ic_by_sector"] .ytick').text_content().startswith(markup[:20])
        assert page.locator("main img, main a").count() == 0
