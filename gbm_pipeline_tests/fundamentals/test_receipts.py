"""A public float far below the market cap marks a depositary receipt, unless there is a likelier reason."""

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.fundamentals.receipts import exceeds_public_float
from gbm_pipeline_tests.support import SHARED, build_quickly, needs_shared, settings_for

BILLION = 1e9


@pytest.mark.parametrize(
    ("cap", "floated", "assets", "form", "is_receipt"),
    [
        pytest.param(260, 12, 6, "10-K", True, id="a receipt for 13 shares"),
        pytest.param(3, 0.4, 1, "10-K/A", True, id="a receipt for 6, at half its assets"),
        pytest.param(260, 12, np.nan, "10-K", True, id="no assets to judge by"),
        pytest.param(34, 2, 15, "10-K", False, id="one share class's float"),
        pytest.param(27, 4, 84, "10-K", False, id="a parent holds the rest"),
        pytest.param(260, 12, 6, "10-Q", False, id="a stray number in a 10-Q"),
    ],
)
def test_made_up_companies(cap, floated, assets, form, is_receipt):
    months = pd.date_range("2020-06", "2021-03", freq="MS")
    returns = pd.DataFrame({"month": months, "ticker": "A", "price_return": 0.0, "close": 100.0})
    values = returns.tail(1).assign(shares=cap * BILLION / 100, total_assets=assets * BILLION)
    fact = {"cik": 1, "tag": "EntityPublicFloat", "month": months[-2], "end": months[0], "form": form}
    facts = pd.DataFrame([fact | {"value": floated * BILLION}])
    assert exceeds_public_float(values, facts, {"A": [1]}, returns).tolist() == [is_receipt]


@pytest.mark.slow
@needs_shared
def test_ordinary_stocks_with_small_floats_keep_their_counts(tmp_path):
    tickers = ["BRO", "CSX", "GDDY", "MU", "NCLH", "NKE", "SYF", "TRGP"]
    (source := tmp_path / "source").mkdir()
    pd.read_csv(SHARED / "sp500/securities.csv").query("ticker in @tickers").to_csv(
        source / "securities.csv", index=False
    )
    pd.read_parquet(SHARED / "sp500/prices.parquet", filters=[("ticker", "in", tickers)]).to_parquet(
        source / "prices.parquet"
    )
    for name in ("splits.csv", "companyfacts.zip"):
        (source / name).symlink_to(SHARED / "sp500" / name)
    results = build_quickly(settings_for(source, tmp_path / "data", end="2017-02"), "fundamentals")[0]
    rows = results.table("fundamentals").dropna(subset="shares_filings").set_index(["ticker", "month"])
    assert rows["shares"].notna().all()
    millions = {("CSX", "2009-08"): 392, ("MU", "2010-02"): 851, ("NKE", "2010-11"): 480, ("SYF", "2016-03"): 834}
    assert [rows["shares"][ticker, f"{month}-01"] / 1e6 for ticker, month in millions] == pytest.approx(
        list(millions.values()), rel=0.01
    )
