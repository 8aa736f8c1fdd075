"""A book's risk and the attribution of its return, against plain arithmetic on the stored tables."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import gbm_pipeline
from gbm_pipeline.apps.api.app import create_app
from gbm_pipeline.common import months
from gbm_pipeline.errors import GbmError
from gbm_pipeline.report.page import render_report
from gbm_pipeline.results import Results
from gbm_pipeline.results.calibration import calibration
from gbm_pipeline_tests.support import edit_prices, gbm, invoke, published

MONTH = "2021-06"
LONG_ONLY = {"side": "long_only", "risk_target": 0.03}


@pytest.fixture(scope="module")
def study(small):
    return gbm_pipeline.open(small.snapshot.root)


@pytest.fixture(scope="module")
def api(small):
    return TestClient(create_app(small.snapshot.root))


@pytest.fixture(scope="module")
def long_only(made_once, small_source):
    """With a hidden hold-out too."""
    settings = {"portfolio": LONG_ONLY, "evaluation": {"holdout": "2021-08"}}
    return gbm_pipeline.open(made_once("long_only", lambda folder: published(small_source, folder, **settings)))


def column(study, table, month, name, model=None):
    return study.table(table, model, month, month).set_index("ticker")[name]


def dense(study, month):
    """Exposures, the factors' covariance and the names' covariance, from the two tables."""
    names = study.table("risk_model", None, month, month).set_index("ticker")
    pairs = study.table("factor_covariance", None, month, month)
    factors = pairs.pivot(index="factor", columns="other", values="covariance")
    exposures = names.join(pd.get_dummies(names["sector"]).add_prefix("sector: "))[factors.index].astype(float)
    return exposures, factors, exposures @ factors @ exposures.T + np.diag(names["specific_vol"] ** 2)


def target(study, month, tickers):
    return column(study, "holdings", month, "weight", study.model()).reindex(tickers, fill_value=0)


def test_the_target_has_the_risk_that_the_backtest_predicted_and_its_parts_add_up(study):
    found, (exposures, factors, covariance) = study.risk(month=MONTH), dense(study, MONTH)
    weights = target(study, MONTH, covariance.index)
    variance, predicted = weights @ covariance @ weights, study.monthly().set_index("month")["predicted_vol"]
    assert found.predicted_vol == pytest.approx(predicted["2021-07-01"])
    assert found.predicted_vol == pytest.approx(np.sqrt(variance) * study.book_notes()[MONTH]["risk_scale"])

    parts = (weights * (covariance @ weights) / variance * found.predicted_vol)[weights != 0]
    assert found.names.set_index("ticker")["contribution"].to_dict() == pytest.approx(parts.to_dict())
    assert found.names["ticker"][0] == parts.idxmax()
    bets = weights @ exposures
    assert found.variance_shares["specific"] == pytest.approx(1 - bets @ factors @ bets / variance)
    shares = bets * (factors @ bets) / variance
    assert found.variance_shares["sectors"] == pytest.approx(shares.filter(like="sector: ").sum())
    assert found.styles.set_index("style")["exposure"]["momentum"] == pytest.approx(bets["momentum"])
    by_sector = weights[weights != 0].groupby(column(study, "listings", MONTH, "sector")).sum()
    assert found.sectors.set_index("sector")["net"].to_dict() == pytest.approx(by_sector.to_dict())


def test_other_weights_take_the_scale_only_as_far_as_they_are_the_same_bet(study):
    covariance, scale = dense(study, MONTH)[2], study.book_notes()[MONTH]["risk_scale"]
    aimed = target(study, MONTH, covariance.index)
    assert study.risk(month=MONTH, holdings=2 * aimed).risk_scale == pytest.approx(scale)
    assert study.risk(month=MONTH, holdings=-aimed).risk_scale == 1
    longs = aimed.clip(lower=0)
    variance = longs @ covariance @ longs
    squared = (longs @ covariance @ aimed) ** 2 / variance / (aimed @ covariance @ aimed)
    found = study.risk(month=MONTH, holdings=longs)
    assert found.predicted_vol == pytest.approx(np.sqrt(variance) * (1 + (scale - 1) * squared))
    universe = column(study, "factor_panel", MONTH, "close").index
    with_universe = covariance[universe].mean(axis=1)
    assert found.beta == pytest.approx(longs @ with_universe / with_universe[universe].mean(), rel=1e-4)


def test_a_long_only_book_is_set_against_its_benchmark_and_keeps_the_hold_out_hidden(long_only):
    found, covariance = long_only.risk(), dense(long_only, "2021-12")[2]
    weights, caps = (
        target(long_only, "2021-12", covariance.index),
        column(long_only, "factor_panel", "2021-12", "market_cap"),
    )
    benchmark = (caps.fillna(caps.median()) / caps.fillna(caps.median()).sum()).reindex(weights.index, fill_value=0)
    active = weights - benchmark
    assert found.predicted_vol == pytest.approx(np.sqrt(active @ covariance @ active) * found.risk_scale)
    assert found.beta == pytest.approx(weights @ covariance @ benchmark / (benchmark @ covariance @ benchmark))
    assert "tracking error" in found.sentence()
    assert found.past_months["month"].max() == long_only.return_attribution(last="2021-12").last == "2021-07"
    with pytest.raises(GbmError, match="no return can be shown"):
        long_only.return_attribution(first="2021-08")
    first, market = long_only.monthly().iloc[0], long_only.market
    assert first["benchmark_return"] == pytest.approx(np.nansum(market.benchmark(0) * market.fields["rest_return"][1]))
    row = long_only.monthly().iloc[-1]
    surprise = (row["gross_return"] - row["benchmark_return"]) * np.sqrt(12) / row["predicted_vol"]
    assert calibration(long_only)["surprise"].iloc[-1] == pytest.approx(surprise)


def test_past_months_stop_at_the_books_and_a_name_without_a_return_takes_its_beta(study):
    returns = study.table("monthly_returns").pivot(index="month", columns="ticker", values="total_return")
    betas, past = column(study, "risk_model", MONTH, "predicted_beta"), "2019-12"
    is_listed = returns.loc[f"{past}-01", betas.index].notna()
    young, old = is_listed.idxmin(), is_listed.idxmax()
    found = study.risk(month=MONTH, holdings={young: 0.3, old: -0.1}).past_months
    earned = returns.loc[f"{past}-01"]
    universe = earned[column(study, "factor_panel", months.shift(past, -1), "close").index].mean()
    row = found.set_index("month").loc[past]
    assert row["book_return"] == pytest.approx(0.3 * betas[young] * universe - 0.1 * earned[old])
    assert row["estimated"] == pytest.approx(0.75)
    assert found["month"].max() == MONTH
    assert found["book_return"].is_monotonic_increasing


def test_a_holdings_file_is_valued_at_its_net_worth_and_a_stranger_is_named(study, api, tmp_path):
    closes, volumes = column(study, "factor_panel", MONTH, "close"), column(study, "risk_model", MONTH, "dollar_volume")
    (long, short), file = closes.index[:2], tmp_path / "held.csv"
    file.write_text(f"ticker,shares\n{long},900000\n{short},-100\nCASH,50000\n")
    worth = 50000 + 900000 * closes[long] - 100 * closes[short]
    weights = pd.Series({long: 900000 * closes[long], short: -100 * closes[short]}) / worth
    found, days = study.risk(month=MONTH, holdings=file), 900000 * closes[long] / (0.1 * volumes[long])
    assert found.weights.to_dict() == pytest.approx(weights.to_dict())
    assert found.names.set_index("ticker")["days_to_liquidate"][long] == pytest.approx(days)
    sold = (weights[long] / 2 - weights[short]) / weights.abs().sum()
    assert found.liquidated_within(days / 2) == pytest.approx(sold)

    asked = {"month": MONTH, "weight": [f"{name.lower()}:{share:.12f}" for name, share in weights.items()]}
    assert api.get("/risk", params=asked).json()["predicted_vol"] == pytest.approx(found.predicted_vol)
    file.write_text(f"{file.read_text()}NOPE,5\n")
    flags = ["--data-dir", study.snapshot.root, "--month", MONTH, "--holdings", file]
    printed = invoke("risk", *flags, "--capital", worth).stdout
    assert f"Predicted volatility is {found.predicted_vol:.1%}" in printed
    assert "leave out NOPE" in printed
    assert f"{days:,.2f}" in printed
    with pytest.raises(GbmError, match="cannot be valued without a checked price for NOPE"):
        invoke("risk", *flags)


def assert_adds_up(found, report):
    report = report[report["month"].between(found.first, found.last)]
    before = (1 + report["net_return"]).cumprod().shift(fill_value=1)
    total = pytest.approx((1 + report["net_return"]).prod() - 1, abs=1e-12)
    assert [table["contribution"].sum() for table in (found.by_factor, found.by_sector, found.by_name)] == [total] * 3
    assert found.net_return == total
    assert list(found.by_month.sum(axis=1)) == pytest.approx(list(report["net_return"] * before), abs=1e-12)
    legs = [report[f"{leg}_return"] @ before for leg in ("long", "short")]
    paid = [-report[f"{cost}_cost"] @ before for cost in ("spread", "impact", "borrow")]
    assert list(found.by_cost) == pytest.approx(legs + paid, abs=1e-12)


@pytest.mark.parametrize("period", [(None, None), ("2021-02", "2021-05"), (MONTH, MONTH)])
@pytest.mark.parametrize("portfolio", [{}, {"top_n": 5}, LONG_ONLY])
def test_each_breakdown_adds_up_to_the_compounded_net_return(study, portfolio, period):
    scenario = study.scenario(portfolio=portfolio)
    assert_adds_up(scenario.return_attribution(None, *period), scenario.monthly())


@pytest.mark.slow
def test_it_adds_up_through_a_halt_and_a_write_off(study, source_copy, tmp_path):
    halted, gone = column(study, "factor_panel", "2021-12", "close").index[:2]

    def cut(prices):
        is_halted = (prices["ticker"] == halted) & prices["date"].between("2021-03-01", "2021-03-31")
        return prices[~is_halted & ~((prices["ticker"] == gone) & (prices["date"] > "2021-02-28"))]

    edit_prices(source_copy, cut)
    published(source_copy, tmp_path / "data", portfolio={"quantiles": 2})
    other = gbm_pipeline.open(tmp_path / "data")
    assert other.monthly()["unpriced_names"].max() >= 2
    assert other.monthly()["stopped_names"].any()
    assert_adds_up(other.return_attribution(), other.monthly())


def test_a_first_months_parts_are_its_weights_times_returns_and_a_weighted_regression(study):
    start, month = study.scored_months[:2]
    exposures, found = dense(study, start)[0], study.return_attribution(last=month)
    weights, earned = target(study, start, exposures.index), column(study, "monthly_returns", month, "rest_return")
    names = found.by_name.set_index("ticker")
    assert (names["long"] + names["short"]).to_dict() == pytest.approx((weights * earned)[names.index].to_dict())

    traded = column(study, "monthly_returns", month, "first_day_return").dropna().index
    fitted = column(study, "factor_panel", start, "close").index.intersection(traded)
    root = 1 / column(study, "risk_model", start, "specific_vol")[fitted]
    paid = np.linalg.lstsq(exposures.loc[fitted].mul(root, axis=0), earned[fitted] * root)[0]
    expected = (weights @ exposures) * paid
    styles = found.by_factor.query("group == 'styles'").set_index("factor")["contribution"]
    assert len(styles) > 3
    assert styles.to_dict() == pytest.approx(expected[styles.index].to_dict(), abs=0.02 * styles.abs().max())


def test_the_command_the_report_and_the_api_agree(study, api):
    root, found, earned = study.snapshot.root, study.risk(), study.return_attribution(None, "2021-02", "2021-05")
    assert found.sentence() in invoke("risk", "--data-dir", root).stdout
    assert found.sentence() in (root / "report.html").read_text(encoding="utf-8")
    answer = api.get("/risk").json()
    assert (answer["summary"], answer["names"][0]["ticker"]) == (found.sentence(), found.names["ticker"][0])
    assert sum(answer["variance_shares"].values()) == pytest.approx(1)

    printed = invoke("risk", "--data-dir", root, "--from", "2021-02", "--to", "2021-05").stdout
    assert re.findall(r"^Total.* (\S+%)\s*$", printed, re.MULTILINE) == [f"{earned.net_return:+.2%}"] * 3
    answer = api.get("/performance/attribution", params={"first": "2021-02", "last": "2021-05"}).json()
    assert sum(name["contribution"] for name in answer["by_name"]) == pytest.approx(earned.net_return)
    served = api.get("/performance/monthly").json()["items"][-1]
    assert served["predicted_vol"] == study.risk(month="2021-11").predicted_vol


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--from", "2021-05", "--to", "2021-02"], "swap them"),
        (["--from", "2030-01"], "there are 2020-10"),
        (["--to", "soon"], "soon"),
        (["--from", "2021-02", "--month", MONTH], "leave out"),
        (["--capital", "0"], "positive amount"),
        (["--capital", "nan"], "positive amount"),
    ],
)
def test_a_mistake_is_named(small, arguments, words):
    with pytest.raises(GbmError, match=words):
        invoke("risk", "--data-dir", small.snapshot.root, *arguments)


def test_weights_of_which_nothing_is_known_get_no_figure(api):
    answer = api.get("/risk", params={"weight": "NOPE:0.5"})
    assert (answer.status_code, "NOPE" in answer.text) == (400, True)
    assert api.get("/risk", params={"weight": "NOPE:lots"}).status_code == 422


def test_results_without_a_risk_model_say_how_to_get_one(small):
    tables = {name: files for name, files in small.snapshot.tables.items() if name != "risk_model"}
    older = Results(replace(small.snapshot, tables=tables, fingerprints={}))
    assert "no risk model; <code>gbm run</code> makes one" in render_report(older)


@pytest.mark.slow
def test_the_command_does_not_import_dagster(small):
    imports = gbm("risk", "--data-dir", small.snapshot.root, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "gbm_pipeline.results.risk" in imports
    assert " dagster\n" not in imports
