"""The picks' search and the Stock tab's labels, on made-up rows."""

import pandas as pd
import pytest

from gbm_pipeline.apps.dashboard.picker import matching
from gbm_pipeline.report.blocks import Pick, Picks
from gbm_pipeline.report.tabs.forecasts import next_quarter
from gbm_pipeline.report.tabs.stock import plain_number
from gbm_pipeline.results.forecasts import CompanyForecast


@pytest.mark.parametrize(("wanted", "tickers"), [(" mu", ["MU", "MUR", "CHTR"]), ("brk.b", ["BRK-B"]), ("zz", [])])
def test_a_search_puts_the_very_ticker_first(wanted, tickers):
    rows = {"CHTR": "Communication Services", "MUR": "Energy", "BRK-B": "Financials", "MU": "Technology"}
    block = Picks("", "", ["Ticker", "Sector"], [Pick(row, row, None) for row in rows.items()], [0, 1], "")
    assert [pick.cells[0] for pick in matching(block, wanted)] == tickers


@pytest.mark.parametrize(("end", "words"), [("2024-04-01", "March 2024"), ("2024-06-29", "June 2024")])
def test_a_quarter_that_runs_a_few_days_over_is_named_for_the_month_that_it_closes(end, words):
    amounts = dict.fromkeys(("forecast", "low", "high", "year_ago"), 9e10)
    forecasts = pd.DataFrame([{"target": "revenue", "model": "ridge", "period_end": pd.Timestamp(end), **amounts}])
    history = pd.DataFrame([{"revenue": 1e11, "form": "10-Q", "filed": pd.Timestamp("2024-02-02"), "accession": "1"}])
    reasons = pd.DataFrame(columns=["target", "feature"])
    assert words in next_quarter(CompanyForecast("AAPL", forecasts, reasons, history, []))[0].title


def test_a_raw_value_has_no_exponent():
    shown = list(map(plain_number, (7.52e9, -1.234e-5, 0.25, 12.0, float("nan"))))
    assert shown == ["7,520,000,000", "-0.0000123", "0.25", "12", "-"]
