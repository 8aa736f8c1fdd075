import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.assets.graph import asset_graph, open_catalog
from gbm_pipeline.assets.run import run as run_pipeline
from gbm_pipeline.config.data import Demo
from gbm_pipeline.engine.build import Build
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.engine.plan import plan
from gbm_pipeline.errors import DataCheckError, GbmError, NotFoundError
from gbm_pipeline.forecasts.examples import transformed
from gbm_pipeline.results import Results, forecasts
from gbm_pipeline.sources.demo import write_demo
from gbm_pipeline_tests.support import SHARED, assert_same_tables, build_quickly, gbm, needs_shared, settings_for

CUT = "2021-05"
TABLES = [name for name, table in asset_graph().items() if table.group == "forecasts"]
TICKER, DELISTED = "SYN00004", "SYN00001"
WATCH = {"watchlist": [TICKER], "price_days": 4}
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def source(made_once):
    return made_once("forecast_source", lambda folder: write_demo(Demo(stocks=30, months=38, end="2021-12"), folder))


@pytest.fixture(scope="module")
def built(made_once, source):
    def make(folder):
        build_quickly(settings_for(source, folder), "forecast_leaderboard")[0].snapshot.save()

    return Results.open(made_once("forecast_store", make))


def rewrite_filings(folder, change):
    """`change(tag, fact)` gives the fact to keep, or None."""
    with zipfile.ZipFile(folder / "companyfacts.zip") as archive:
        payloads = {name: json.loads(archive.read(name)) for name in archive.namelist()}
    with zipfile.ZipFile(folder / "companyfacts.zip", "w") as archive:
        for name, payload in payloads.items():
            for tag, concept in payload["facts"]["us-gaap"].items():
                concept["units"]["USD"] = [kept for fact in concept["units"]["USD"] if (kept := change(tag, fact))]
            archive.writestr(name, json.dumps(payload))


def test_the_leaderboard_agrees_with_the_backtest_rows(built):
    rows = forecasts.backtest(built).query("target == 'revenue' and month >= '2021'")
    errors = ((rows["actual"] - rows["forecast"]).abs() / rows["scale"]).groupby([rows["model"], rows["ticker"]]).mean()
    board = forecasts.leaderboard(built, "2021-01").query("target == 'revenue'").set_index("model")
    assert board["mase"].drop("served").to_dict() == pytest.approx(errors.groupby("model").mean().to_dict())
    assert board.loc["lightgbm", "versus_naive"] < 0.8
    assert board["points"].nunique() == 1


def test_the_naive_is_last_years_quarter_and_one_model_is_served(built):
    rows = forecasts.backtest(built, TICKER).query("target == 'revenue' and model == 'seasonal_naive'")
    filed = built.table("quarterly_panel").query("ticker == @TICKER").set_index("period_end")["revenue"]
    assert len(rows) > 4
    np.testing.assert_array_equal(rows["actual"], filed[rows["period_end"]])
    np.testing.assert_array_equal(rows["forecast"], filed[rows["period_end"] - pd.DateOffset(years=1)])
    assert (built.table("fundamental_forecasts").groupby(["month", "ticker", "target"])["served"].sum() == 1).all()


def test_shap_values_add_up_to_the_change_from_the_baseline(built):
    keys = ["month", "ticker", "target", "model"]
    totals = built.table("forecast_shap").set_index(keys).sum(axis=1).rename("total")
    rows = built.table("fundamental_forecasts").query("model != 'seasonal_naive'").join(totals, keys)
    assert set(rows["model"]) == {"lightgbm", "xgboost"}
    for target, part in rows.groupby("target"):
        change = transformed(target, part["forecast"].to_numpy()) - transformed(target, part["baseline"].to_numpy())
        np.testing.assert_allclose(part["total"], change, atol=1e-4)


def test_a_companys_forecast_follows_its_newest_quarter(built):
    company = forecasts.company_forecast(built, TICKER.lower())
    revenue = company.forecasts.set_index("target").loc["revenue"]
    assert 85 < (revenue["period_end"] - company.history["period_end"].iloc[-1]).days < 95
    assert revenue["low"] < revenue["forecast"] < revenue["high"]
    explained = company.reasons.query("target == 'revenue'")["contribution"].sum()
    assert revenue["baseline"] * np.exp(explained) == pytest.approx(revenue["forecast"], rel=1e-5)
    assert any("old" in note for note in forecasts.company_forecast(built, DELISTED).notes)


def test_mistakes_get_a_clear_message(built, source, tmp_path):
    with pytest.raises(NotFoundError, match="unknown ticker 'SYN0001'; did you mean"):
        forecasts.company_forecast(built, "SYN0001")
    with pytest.raises(NotFoundError, match=r"--price --set forecasts\.watchlist"):
        forecasts.price_path(built, TICKER)
    with pytest.raises(GbmError, match="unknown forecaster 'arima'"):
        settings_for(source, tmp_path, forecasts={"models": "arima"})
    early = settings_for(source, tmp_path, end="2019-02", forecasts=WATCH)
    with pytest.raises(NotFoundError, match="not built"):
        forecasts.leaderboard(build_quickly(early, "listings")[0])
    with pytest.raises(NotFoundError, match="too short a history"):
        forecasts.price_path(build_quickly(early, "price_forecasts")[0], TICKER)


@slow
@pytest.mark.parametrize("companies", [0, 1])
def test_too_few_filings_get_a_clear_message(source, tmp_path, companies):
    folder = shutil.copytree(source, tmp_path / "source")
    kept = f"{9_000_004 * companies:010d}"
    rewrite_filings(folder, lambda tag, f: f if f["accn"].startswith(kept) and f["filed"] > "2018-10" else None)
    results = build_quickly(settings_for(folder, tmp_path / "data", end="2019-03"), "forecast_leaderboard")[0]
    with pytest.raises(NotFoundError, match="too little history for a leaderboard"):
        forecasts.leaderboard(results)
    with pytest.raises(NotFoundError, match=r"too short a history, with \d quarters"):
        forecasts.company_forecast(results, TICKER)


def test_a_source_without_filings_gives_empty_tables(source, tmp_path):
    folder = shutil.copytree(source, tmp_path / "source", ignore=shutil.ignore_patterns("companyfacts*"))
    for asset in ("forecast_leaderboard", "price_forecasts"):
        results, computed = build_quickly(settings_for(folder, tmp_path / "data", end="2019-06"), asset)
        assert computed[Node(asset)] and results.table(asset).empty
    chosen = settings_for(folder, tmp_path / "data", end="2019-06", features={"sets": "core,forecast"})
    assert "forecast_revenue_growth" in build_quickly(chosen, "factor_panel")[0].snapshot.source.notes[0]
    with pytest.raises(NotFoundError, match="need SEC filings"):
        forecasts.company_forecast(results, TICKER)


@slow
def test_quarters_that_miss_their_years_stop_the_month(source, tmp_path):
    folder = shutil.copytree(source, tmp_path / "source")

    def halve_quarters(tag, fact):
        is_quarter = "start" in fact and np.datetime64(fact["end"]) - np.datetime64(fact["start"]) < 100
        return fact | {"val": fact["val"] // 2} if is_quarter and not tag.startswith(("Net", "Pay")) else fact

    rewrite_filings(folder, halve_quarters)
    with pytest.raises(DataCheckError, match=r"reconciliation check.*forecasts\.max_unreconciled"):
        build_quickly(settings_for(folder, tmp_path / "data"), "quarterly_panel")


def build_all(source, folder, end=None):
    for last, asset in ((CUT, "price_forecasts"), (end, "forecast_leaderboard"), (end, "factor_panel")):
        settings = settings_for(source, folder, end=last, forecasts=WATCH, features={"sets": "core,forecast"})
        results = build_quickly(settings, asset)[0]
    return results


@pytest.fixture(scope="module")
def whole(made_once, source):
    return Results.open(made_once("forecast_whole", lambda folder: build_all(source, folder).snapshot.save()))


@slow
@pytest.mark.parametrize("deleted", [True, False], ids=["deleted", "changed"])
def test_nothing_after_a_month_changes_it(source, whole, tmp_path, deleted):
    folder = shutil.copytree(source, tmp_path / "source")
    # The month's last session was the 28th; what is filed or observed on it comes out after the close.
    rewrite_filings(
        folder, lambda tag, f: f if f["filed"] < "2021-05-28" else None if deleted else f | {"val": f["val"] * 3}
    )
    prices = pd.read_parquet(folder / "prices.parquet")
    later = prices["date"].astype(str) > "2021-05-31"
    prices.loc[later, ["open", "high", "low", "close", "adj_close"]] *= 1.1
    prices[~later | (not deleted)].to_parquet(folder / "prices.parquet")
    for file in (folder / "macro").iterdir():
        series = pd.read_csv(file, index_col=0)
        series.loc["2021-05-28":] += 5
        series.loc[: "2021-05-27" if deleted else None].to_csv(file)

    altered = build_all(folder, tmp_path / "data")
    assert all(len(whole.table(name, last=CUT)) for name in TABLES)
    assert whole.table("factor_panel", first=CUT, last=CUT)["revenue_forecast_surprise"].notna().mean() > 0.5
    assert_same_tables(whole, altered, CUT, [*TABLES, "factor_panel"])
    assert not altered.table("fundamental_forecasts").equals(whole.table("fundamental_forecasts"))


@slow
def test_a_month_alone_equals_the_range(source, built, tmp_path):
    build = Build(open_catalog(settings_for(source, tmp_path, compute={"workers": 1})))
    known = build.catalog.months
    for asset in plan(build.catalog, ["forecast_leaderboard"]).assets:
        for months in (known[:-12], [known[-12]], known[-11:-2], [known[-2]], [known[-1]]):
            build.run(plan(build.catalog, [asset], months[0], months[-1]))
    results, computed = build_quickly(build.catalog.settings, "forecast_leaderboard")
    assert not computed
    assert_same_tables(built, results, tables=TABLES)


@slow
@pytest.mark.parametrize(("model", "package"), [("prophet", "prophet"), ("lstm", "torch")])
def test_extras_compete_in_one_process_with_lightgbm(source, tmp_path, model, package):
    pytest.importorskip(package)
    chosen = {"models": ["lightgbm", model], "start": "2021-01", "tickers": [TICKER] * (model == "prophet")}
    first, second = (
        build_quickly(
            settings_for(source, tmp_path / str(n), forecasts=chosen, compute={"workers": n}), "forecast_leaderboard"
        )[0]
        for n in (1, 2)
    )
    board = forecasts.leaderboard(first).set_index(["target", "model"])
    assert board.loc[("revenue", model), "points"] == board.loc[("revenue", "lightgbm"), "points"] > 1
    assert board["mase"].notna().all()
    assert_same_tables(first, second, tables=TABLES)


@slow
def test_the_command_leaves_the_stock_model_as_it_was(source, tmp_path):
    before = run_pipeline(settings_for(source, tmp_path, models="ridge")).snapshot
    assert not before.months("quarterly_panel")
    assert "Revenue" in gbm("forecast", TICKER, "--data-dir", tmp_path).stdout
    assert "Random walk" in gbm("forecast", TICKER, "--price", "--days", 4, "--data-dir", tmp_path).stdout
    board = gbm("forecast", "--leaderboard", "--csv", "--end", "2021-09", "--data-dir", tmp_path).stdout
    assert board.startswith("target,model,points")
    failed = gbm("forecast", "NOPE", "--data-dir", tmp_path, check=False)
    assert (failed.returncode, failed.stderr.strip()) == (1, "Error: unknown ticker 'NOPE'")
    after = Results.open(tmp_path).snapshot
    assert (after.settings, after.tables["portfolio_report"]) == (before.settings, before.tables["portfolio_report"])
    assert after.months("forecast_leaderboard")


@slow
@needs_shared
def test_real_companies_since_2021(tmp_path):
    settings = settings_for(SHARED / "sp500", tmp_path, forecasts={"models": "lightgbm", "start": "2019-01"})
    results = build_quickly(settings, "forecast_leaderboard")[0]
    board = forecasts.leaderboard(results, "2021-01")
    served = board[board["model"] == "served"].set_index("target")
    assert (served["versus_naive"] < [0.5, 0.8, 0.9]).all()
    assert served["coverage"].between(0.75, 0.85).all()
    # The lockdowns' quarter had just been filed, and Apple's revenue had not suffered.
    past = forecasts.backtest(results, "AAPL").set_index(["target", "model", "month"])
    apple = past.loc["revenue", "lightgbm", pd.Timestamp("2020-08-01")]
    assert 30e9 < apple["low"] < apple["actual"] < apple["high"] < 110e9
