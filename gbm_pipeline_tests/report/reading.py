"""Reading report.html in a browser."""

from contextlib import contextmanager

from gbm_pipeline_tests.apps.driving import DESKTOP, browser_page

CELLS = "rows => rows.map((row) => [...row.children].map((cell) => cell.textContent))"


@contextmanager
def report_of(results, viewport=DESKTOP, link=""):
    address = (results.snapshot.root / "report.html").as_uri()
    with browser_page(address, viewport) as page:
        if link:
            page.goto(address + link)
            page.reload()
        yield page


def open_tab(page, name):
    page.click(f'nav a[href="#{name}"]')
    page.wait_for_selector(f"#tab-{name}[data-drawn]")
    return page.locator(f"#tab-{name}")


def table_in(chart):
    """The header and rows of a chart's table, opened from the keyboard."""
    chart.locator("summary").press("Enter")
    chart.locator("tbody tr").first.wait_for()
    return chart.locator("tr").evaluate_all(CELLS)
