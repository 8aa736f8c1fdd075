"""The one rule: month T is a pure function of what was public at its close."""

import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.factors.registry import SET_ORDER
from gbm_pipeline.models.catalogue import installed_models
from gbm_pipeline_tests.support import assert_same_tables, build_quickly, settings_for

MONTH, CLOSE = "2021-06", "2021-06-30"
STOCK_SETS = [name for name in SET_ORDER if name != "forecast"]
ONE_MODEL = {"models": ["lightgbm"], "start": "2021-03"}


def rewrite_future(folder, scramble):
    """Delete, or scramble, all that came after the close. Filings and macro values of that day come after it too."""
    rng = np.random.default_rng(0)
    prices = pd.read_parquet(folder / "prices.parquet")
    later = pd.to_datetime(prices["date"]) > CLOSE
    if scramble:
        levels = ["open", "high", "low", "close", "adj_close", "volume"]
        prices.loc[later, levels] *= rng.uniform(0.9, 1.1, (later.sum(), 1))
    (prices if scramble else prices[~later]).to_parquet(folder / "prices.parquet", index=False)

    for path in (folder / "macro").iterdir():
        series = pd.read_csv(path)
        later = series["observation_date"] >= CLOSE
        series.loc[later, path.stem] += 5
        (series if scramble else series[~later]).to_csv(path, index=False)

    with zipfile.ZipFile(folder / "companyfacts.zip") as archive:
        companies = {name: json.loads(archive.read(name)) for name in archive.namelist()}
    with zipfile.ZipFile(folder / "companyfacts.zip", "w") as archive:
        for name, company in companies.items():
            for units in (concept["units"] for part in company["facts"].values() for concept in part.values()):
                for unit, facts in units.items():
                    future = [fact | {"val": fact["val"] * 3} for fact in facts if fact["filed"] >= CLOSE]
                    units[unit] = [fact for fact in facts if fact["filed"] < CLOSE] + future * scramble
            archive.writestr(name, json.dumps(company))


@pytest.fixture(scope="module")
def truncated(small_source, tmp_path_factory):
    folder = shutil.copytree(small_source, tmp_path_factory.mktemp("truncated") / "source")
    rewrite_future(folder, scramble=False)
    return folder


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    return tmp_path_factory.mktemp("stores")


@pytest.mark.parametrize(
    "sections",
    [
        {"models": installed_models(), "start": "2021-05", "features": {"sets": STOCK_SETS}, "model": {"vintages": 2}},
        {**ONE_MODEL, "model": {"select": True, "tune": "grid", "vintages": 2, "trees": 4}},
        {**ONE_MODEL, "model": {"tune": "optuna", "tune_trials": 3, "vintages": 2, "trees": 4}},
        {**ONE_MODEL, "model": {"recipe": "classic", "trees": 10, "horizon": 3, "window": 12, "sector_neutral": True}},
        {
            **ONE_MODEL,
            "model": {"target": "standardised", "vintages": 1},
            "portfolio": {
                "weighting": "inverse_vol",
                "beta_neutral": True,
                "gates": [{"series": "VIXCLS", "above": 17}],
            },
        },
    ],
    ids=["every learner and set", "selection and grid", "optuna", "classic over three months", "gated book"],
)
def test_deleting_the_future_changes_nothing(small_source, truncated, stores, sections):
    whole, _ = build_quickly(settings_for(small_source, stores, end="2021-08", **sections))
    cut, _ = build_quickly(settings_for(truncated, stores, **sections))
    assert cut.scored_months[-1] == MONTH
    assert len(cut.table("portfolio_report")) > 0
    assert len(cut.table("tuning_trials")) > 0 or "tune" not in sections["model"]
    tables = ["raw_prices", "edgar_facts", "macro", "monthly_returns", "fundamentals", "factor_panel"]
    tables += ["normalised_panel", "tuning_trials", "oos_predictions", "shap_values", "holdings", "portfolio_report"]
    assert_same_tables(whole, cut, MONTH, tables)


def test_changing_the_future_changes_only_the_future(small, source_copy, tmp_path):
    rewrite_future(source_copy, scramble=True)
    changed, _ = build_quickly(settings_for(source_copy, tmp_path / "data"))
    assert_same_tables(small, changed, MONTH)
    for table in ("raw_prices", "edgar_facts", "macro", "oos_predictions"):
        assert not small.table(table, first="2021-07").equals(changed.table(table, first="2021-07"))


def test_a_later_split_with_rebased_history_changes_nothing_beyond_rounding(small, source_copy, tmp_path):
    prices = pd.read_parquet(source_copy / "prices.parquet")
    tickers = small.table("oos_predictions", "ridge", "2021-12")["ticker"][:10]
    rebased = prices["ticker"].isin(tickers)
    prices.loc[rebased, ["open", "high", "low", "close", "adj_close"]] /= 7
    prices.loc[rebased, "adj_close"] *= 0.987
    prices.loc[rebased, "volume"] *= 7
    prices.to_parquet(source_copy / "prices.parquet", index=False)
    with (source_copy / "splits.csv").open("a") as splits:
        splits.writelines(f"{ticker},2021-09-15,7\n" for ticker in tickers)
    later, _ = build_quickly(settings_for(source_copy, tmp_path / "data", end=MONTH))
    assert_same_tables(small, later, MONTH, rtol=1e-9, atol=1e-11)


def test_rounding_does_not_rank_share_classes_with_one_history(small, source_copy, tmp_path):
    prices = pd.read_parquet(source_copy / "prices.parquet")
    ticker = small.table("factor_panel", first=MONTH, last=MONTH)["ticker"][0]
    twin = prices[prices["ticker"] == ticker].assign(ticker="TWIN")
    twin["adj_close"] = (twin["adj_close"] * 0.987).astype("float32")
    pd.concat([prices, twin]).to_parquet(source_copy / "prices.parquet", index=False)
    results, _ = build_quickly(settings_for(source_copy, tmp_path / "data", end=MONTH), "factor_panel")
    panel = results.table("factor_panel", first=MONTH).set_index("ticker")
    records = ["steady_momentum", "same_month_return", "same_quarter_month_return"]
    assert panel.loc["TWIN", records].tolist() == panel.loc[ticker, records].tolist()


def test_a_fit_learns_only_from_labels_complete_at_its_close(small_source, stores):
    from gbm_pipeline.assets.graph import open_catalog
    from gbm_pipeline.engine.needs import Node

    for horizon, window in ((1, "2019-09 to 2021-11"), (6, "2019-09 to 2021-06")):
        settings = settings_for(small_source, stores, models=["ridge"], start="2021-12", model={"horizon": horizon})
        build_quickly(settings, "oos_predictions")
        assert open_catalog(settings).fresh(Node("fits", "ridge"))["2021-12"].metadata["training_window"] == window


def test_a_name_is_scored_whether_or_not_it_has_a_later_return(source_copy, small, tmp_path):
    ticker = small.table("holdings", "ridge", MONTH, MONTH)["ticker"][0]
    prices = pd.read_parquet(source_copy / "prices.parquet")
    gone = (prices["ticker"] == ticker) & (pd.to_datetime(prices["date"]) > "2021-07-12")
    prices[~gone].to_parquet(source_copy / "prices.parquet", index=False)
    settings = settings_for(source_copy, tmp_path / "data", models=["ridge"], universe={"delisting_return": -0.3})
    results, _ = build_quickly(settings)

    assert ticker in set(results.table("oos_predictions", None, MONTH, MONTH)["ticker"])
    assert ticker not in set(results.table("oos_predictions", first="2021-07")["ticker"])
    levels = prices[prices["ticker"] == ticker].set_index("date")["adj_close"].rename(index=str)
    earned = results.table("monthly_returns", None, "2021-07", "2021-07").set_index("ticker").loc[ticker]
    assert earned["total_return"] == pytest.approx(levels["2021-07-12"] / levels[CLOSE] - 1)
    assert not earned["stopped"]
