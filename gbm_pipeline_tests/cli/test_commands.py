import shutil
from dataclasses import replace

import pandas as pd
import pytest

from gbm_pipeline.assets.wiring.ui import settings_environment
from gbm_pipeline.config.loading import changed
from gbm_pipeline.engine.settings import load_settings
from gbm_pipeline.errors import GbmError
from gbm_pipeline.results import Results
from gbm_pipeline.store.record import recorded_months
from gbm_pipeline.store.trials import count_trials
from gbm_pipeline_tests.support import csv_of, gbm, invoke, published


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def store(small, tmp_path):
    """A copy of the small run, in a folder whose name means something to SQL and to globs."""
    return shutil.copytree(small.snapshot.root, tmp_path / "it's [a]=copy")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "lightgmb"], "unknown model 'lightgmb'; did you mean 'lightgbm'"),
        (["--set", "model.tress=5"], "did you mean 'model.trees'"),
        (["--set", "model.trees=-5"], "model.trees = -5"),
        (["--set", "model.trees"], "section.key=value"),
        (["--set", "features.sets=ctas"], "unknown feature set"),
        (["--set", "portfolio.gates=[{series='GDP',above=1}]"], "the macro series GDP"),
        (["--set", "compute.device=cuda"], "cuda"),
        (["--start", "2021-06", "--end", "2021-01"], "start 2021-06 is after end 2021-01"),
        (["--set", "evaluation.risk_free=TYPO"], "the macro series TYPO"),
        (["--source", "demo", "--set", "demo.end=2090-01"], "not a finished month"),
        (["--set", "portfolio.gates=[{series='VIXCLS',above=30,below=12}]"], "both above 30 and below 12"),
        (["--set", "model={tune='grid',window=12,horizon=3}"], "make the window at least 16"),
        (["--set", "features.tables=x.csv"], "features.tables=..path='x.csv'"),
        (["--set", "features.tables=['x.csv']"], "features.tables=..path='x.csv'"),
        (["--start", "June"], "not a month"),
        (["--end", "2022-01"], "outside the source's finished months"),
        (["--end", "2020-03"], "too little history"),
        (["--source", "nowhere"], "is not a folder"),
        (["--config", "absent.toml"], "absent.toml"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_store_as_it_was(small, arguments, message):
    before = files_in(small.snapshot.root)
    with pytest.raises(GbmError, match=message):
        invoke("run", "--data-dir", small.snapshot.root, *arguments)
    assert files_in(small.snapshot.root) == before


def test_a_mistake_is_one_line_with_no_traceback(tmp_path):
    (tmp_path / "prices.csv").write_text("ticker,date,volume\nA,2020-01-02,5\n")
    done = gbm("run", "--source", tmp_path, "--data-dir", tmp_path / "data", check=False)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1 and "close" in done.stderr
    assert not (tmp_path / "data").exists()


def test_settings_come_from_the_last_run_only_when_no_source_or_file_is_named(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = {"data_dir": small.snapshot.root}
    assert load_settings(flags=root).source == small.settings.source
    (tmp_path / "gbm.toml").write_text("start = '2021-01'\nsource = 'mine'\n[costs]\nspread_bps = 3\nimpact = 1\n")
    monkeypatch.setenv("GBM_SOURCE", "demo")
    settings = load_settings(flags={**root, "start": "2021-02"}, assignments=["costs.impact=2"])
    assert (settings.source, settings.start, settings.costs.spread_bps, settings.costs.impact) == (
        "demo",
        "2021-02",
        3,
        2,
    )


def test_query_sees_one_table_per_asset(small, store):
    tables = set(csv_of("query", "SHOW TABLES", "--data-dir", store)["name"])
    assert {"raw_prices", "edgar_facts", "macro", "factor_panel", "normalised_panel", "shap_values"} <= tables
    sql = "SELECT model, typeof(min(month)) kind, count(*) n, avg(rank_ic) ic FROM portfolio_report GROUP BY 1"
    found = csv_of("query", sql, "--data-dir", store).set_index("model")
    assert set(found["kind"]) == {"DATE"} and set(found["n"]) == {15}
    assert found["ic"].to_dict() == pytest.approx({m: small.summary(m).signal.rank_ic.value for m in found.index})
    assert csv_of("query", "SELECT '=1+1' AS text, -2 AS n", "--data-dir", store).to_numpy().tolist() == [["'=1+1", -2]]
    with pytest.raises(GbmError, match=r"Tables: .*raw_prices"):
        invoke("query", "SELECT * FROM scores", "--data-dir", store)


def test_picks_trade_from_current_holdings_to_a_quantile_book(small_source, tmp_path):
    small = published(small_source, tmp_path / "data", portfolio={"method": "quantiles"})
    book = small.table("holdings", "ridge", "2021-12").set_index("ticker")["weight"]
    closes = small.table("factor_panel", first="2021-12").set_index("ticker")["close"]
    kept, dropped = book.index[0], closes.index.difference(book.index)[0]
    (tmp_path / "held.csv").write_text(f"Ticker,Shares\n{kept.lower()},10\n{kept},5\n{dropped},-40\n")
    flags = ["--data-dir", small.snapshot.root, "--holdings", tmp_path / "held.csv"]
    trades = csv_of("picks", *flags, "--capital", 250_000).set_index("ticker")
    wanted = (book * 250_000 / closes).dropna().round()
    expected = wanted.sub(pd.Series({kept: 15, dropped: -40}), fill_value=0)
    assert trades["trade_shares"].to_dict() == expected.to_dict()
    shap = small.table("shap_values", "ridge", "2021-12").set_index("ticker").iloc[:, 3:]
    assert trades.loc[kept, "reasons"].startswith((shap.loc[kept] * book[kept]).idxmax())


def test_explain_reaches_the_filings(small):
    row = small.table("fundamentals", None, "2021-03", "2021-03").merge(small.table("oos_predictions", "ridge")).iloc[0]
    flags = ["--data-dir", small.snapshot.root, "--model", "ridge", "--month", "2021-03"]
    shown = invoke("explain", row["ticker"].lower(), *flags).stdout
    assert f"ridge: score {row['score']:+.4f}" in shown and row["total_assets_filings"] in shown
    with pytest.raises(GbmError, match="unknown ticker 'NOPE'"):
        invoke("explain", "nope", *flags)


@pytest.mark.slow
def test_a_published_book_stays_on_record_and_each_configuration_is_a_trial(store):
    first = csv_of("picks", "--data-dir", store)
    assert "Verdict on ensemble" in invoke("run", "--data-dir", store, "--set", "portfolio.top_n=2").stdout
    assert len(csv_of("picks", "--data-dir", store)) == 4
    assert "differs from the book published" in invoke("picks", "--data-dir", store).stderr
    pd.testing.assert_frame_equal(csv_of("picks", "--data-dir", store, "--published"), first)
    assert Results.open(store).summary().trials == 8


def test_reading_commands_print_the_stored_numbers(small, store):
    ic = f"{small.summary('ridge').signal.rank_ic.value:.3f}"
    for command in ("train", "decay", "stats"):
        assert ic in invoke(command, "--data-dir", store, "--model", "ridge").stdout
    assert "momentum" in invoke("interactions", "--data-dir", small.snapshot.root).stdout


def test_build_prints_one_months_normalised_factors(small, small_source, tmp_path):
    built = csv_of("build", "--as-of", "2020-02-29", "--source", small_source, "--data-dir", tmp_path)
    stored = small.table("normalised_panel", None, "2020-02", "2020-02")
    pd.testing.assert_frame_equal(built.drop(columns="month"), stored.drop(columns="month"))


@pytest.mark.slow
def test_compare_pairs_experiments_on_the_same_rows_and_keeps_the_active_ones(small, store, tmp_path):
    (tmp_path / "gbm.toml").write_text(
        f"source = '{small.settings.source}'\nmodels = ['ridge']\n"
        "[experiments.slow]\nmodel.horizon = 3\n[experiments.narrow]\nuniverse.min_price = 40\n"
    )
    flags = ["--data-dir", store, "--config", tmp_path / "gbm.toml"]
    table = csv_of("compare", *flags, "--experiment", "slow").set_index("experiment")
    assert table.loc["base", "rank_ic"] == pytest.approx(small.monthly("ridge")["rank_ic"][2:].mean())
    assert table.loc["slow", "rank_ic_gap"] == pytest.approx(table["rank_ic"].diff().iloc[1])
    assert table["rescaled_return"].tolist() == pytest.approx(list(0.15 * table["net_sharpe"]))
    assert (
        table.loc["slow", "rank_ic_gap_low"] < table.loc["slow", "rank_ic_gap"] < table.loc["slow", "rank_ic_gap_high"]
    )
    assert Results.open(store).snapshot.tables == small.snapshot.tables
    with pytest.raises(GbmError, match="scores other rows"):
        invoke("compare", *flags, "--experiment", "narrow")


@pytest.mark.slow
def test_a_shut_gate_is_a_book_on_record(store, tmp_path):
    held = csv_of("picks", "--data-dir", store).rename(columns={"target_shares": "shares"})[["ticker", "shares"]]
    held.to_csv(tmp_path / "held.csv", index=False)
    shutil.rmtree(store / "published")
    flags = ["--data-dir", store, "--holdings", tmp_path / "held.csv"]
    gate = "portfolio.gates=[{{series='VIXCLS',above=0,exposure={}}}]"
    halved = csv_of("picks", *flags, "--model", "ridge", "--set", gate.format(0.5), "--set", "portfolio.quantiles=10")
    assert halved["weight"].abs().sum() == pytest.approx(1)
    assert Results.open(store).trials == 5

    shown = invoke("run", "--data-dir", store, "--model", "ridge", "--set", gate.format(0)).stdout
    assert "held nothing in 16 months" in shown and "differ from the last run's: models, portfolio.gates" in shown
    trades = csv_of("picks", *flags, "--published").set_index("ticker")["trade_shares"]
    assert trades.to_dict() == (-held.set_index("ticker")["shares"]).to_dict()


def test_a_file_that_names_no_source_keeps_the_last_runs(small, tmp_path):
    (tmp_path / "gbm.toml").write_text("[costs]\nimpact = 1\n")
    assert load_settings(tmp_path / "gbm.toml", {"data_dir": small.snapshot.root}).source == small.settings.source


def test_resolved_settings_leave_unsaid_what_a_fetch_remembers(tmp_path):
    settings = load_settings(flags={"source": "live", "data_dir": tmp_path}, assignments=["live.filings=false"])
    handed_on = load_settings(settings_environment(settings)["GBM_CONFIG"])
    assert handed_on.live.model_fields_set == changed(settings, {}).live.model_fields_set == {"filings"}


def test_a_key_pasted_into_the_settings_is_not_echoed(tmp_path):
    (tmp_path / "gbm.toml").write_text("FRED_API_KEY=0123abc\n")
    with pytest.raises(GbmError, match="belong in") as raised:
        load_settings(tmp_path / "gbm.toml")
    assert "0123abc" not in str(raised.value)


def test_demo_books_are_not_on_record_for_real_data(small):
    real = replace(small.snapshot, source=replace(small.snapshot.source, synthetic=False), trials=0)
    assert (recorded_months(small.snapshot), recorded_months(real), count_trials(real)) == (["2021-12"], [], 1)


@pytest.mark.parametrize("name", ["q?x", "my%20data"])
def test_a_data_directory_that_reads_as_a_url_is_refused(tmp_path, name):
    with pytest.raises(GbmError, match="choose a data directory without"):
        invoke("run", "--source", "demo", "--data-dir", tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_feature_table_must_match_some_ticker(small, tmp_path):
    (table := tmp_path / "mine.csv").write_text("ticker,date,mood\nAAPL.O,2021-01-04,1\n")
    with pytest.raises(GbmError, match=rf"\(AAPL.O\) is in the source \({min(small.snapshot.source.quotes)}, "):
        invoke("run", "--data-dir", small.snapshot.root, "--set", f"features.tables=[{{path='{table}'}}]")
