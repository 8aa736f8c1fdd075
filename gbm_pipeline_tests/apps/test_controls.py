import pytest
from playwright.sync_api import expect

import gbm_pipeline
from gbm_pipeline_tests.apps.driving import PATIENCE_MS, browser_page, choose, open_tab, server, set_number

pytestmark = pytest.mark.slow
expect.set_options(timeout=PATIENCE_MS)


def test_each_method_has_its_own_controls_and_they_remake_the_book(small):
    study = gbm_pipeline.open(small.snapshot.root)
    with server("dashboard", small.snapshot.root) as address, browser_page(address) as page:

        def shows(**portfolio):
            card = page.locator("dl", has=page.get_by_text("Net return a year", exact=True)).locator(".value")
            expect(card).to_have_text(f"{study.scenario(portfolio=portfolio).summary().net.mean_return.value:+.1%}")

        def control(label):
            return expect(page.get_by_role("spinbutton", name=label))

        page.get_by_text("Portfolio", exact=True).click()
        set_number(page, "Risk target", 0.02)
        shows(risk_target=0.02)
        control("Exit band").to_have_count(0)
        choose(page, "Method", "quantiles")
        shows(method="quantiles")
        control("Exit band").to_be_visible()
        control("Risk target").to_have_count(0)
        open_tab(page, "Risk")
        expect(page.get_by_text(study.risk().sentence())).to_be_visible()
        expect(page.get_by_text("This is the book as it was run")).to_be_visible()
