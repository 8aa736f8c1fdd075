"""Amounts in another currency than the dollar."""

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.common.money import money
from gbm_pipeline.config.loading import validate
from gbm_pipeline.engine.settings import load_settings
from gbm_pipeline.errors import GbmError
from gbm_pipeline.report.page import render_report
from gbm_pipeline.sources.currency import currency_notes
from gbm_pipeline_tests.support import build_quickly, edit_prices, published, settings_for


def test_money_is_written_with_its_sign():
    assert money(np.float64(-1_250_000), "INR", short=True) == "-₹1.25M"
    assert [money(-0.2, "GBP"), money(12.3, "CHF", 2), money(np.nan, "USD")] == ["£0", "CHF 12.30", "-"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, ("USD", 1e6, 5)),
        ({"data": {"exchange": "XBOM"}}, ("INR", 8e7, 8)),
        ({"data": {"currency": "GBp"}}, ("GBP", 1e6, 0.1)),
        ({"data": {"currency": "jpy"}, "universe": {"min_price": 5}}, ("JPY", 1e8, 5)),
    ],
)
def test_default_floors_follow_the_currency(given, expected):
    settings = validate(given)
    assert (settings.data.money, settings.universe.min_dollar_volume, settings.universe.min_price) == expected


def test_londons_pence_are_not_taken_for_pounds(tmp_path):
    london, prices = validate({"data": {"exchange": "XLON"}}).data, pd.DataFrame({"close": [250.0, 400.0]})
    with pytest.raises(GbmError, match='"GBX"'):
        currency_notes(prices, london, tmp_path)
    assert "whole GBP" in currency_notes(prices / 100, london, tmp_path)[0]


@pytest.mark.slow
def test_pence_give_the_results_of_pounds_and_show_no_dollars(source_copy, tmp_path):
    (source_copy / "companyfacts.zip").unlink()
    pounds = published(source_copy, tmp_path / "d", data={"currency": "GBP"})
    page = render_report(pounds).partition("<body")[2].partition("<script>")[0]
    assert "£1.00M" in page
    assert "$" not in page
    assert load_settings(flags={"data_dir": tmp_path / "d"}, assignments=["data.currency=INR"]).universe.min_price == 8

    levels = ["close", "adj_close", "high", "low"]
    edit_prices(source_copy, lambda rows: rows.assign(**{name: rows[name].astype(float) * 100 for name in levels}))
    # The second run must not reuse the first's prices.
    for currency in ("GBP", "GBX"):
        pence = build_quickly(settings_for(source_copy, tmp_path / "d", data={"currency": currency}), "factor_panel")[0]
    pd.testing.assert_frame_equal(pence.table("factor_panel"), pounds.table("factor_panel"), atol=1e-6)
    assert dict(pence.snapshot.source.quotes.values()) == pytest.approx(dict(pounds.snapshot.source.quotes.values()))
