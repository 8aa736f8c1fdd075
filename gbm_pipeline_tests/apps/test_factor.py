"""`gbm factor` and `study.factor`, against alphalens, statsmodels and sums worked here."""

import shutil

import numpy as np
import pandas as pd
import pytest

import gbm_pipeline
from gbm_pipeline.errors import GbmError
from gbm_pipeline_tests.support import csv_of, edit_prices, invoke, published

UP_DAYS = '''
def up_days(window):
    """Share of days with a gain."""
    return SIGN (window.returns > 0).mean(axis=0)
'''


@pytest.fixture(scope="module")
def study(small):
    return gbm_pipeline.open(small.snapshot.root)


@pytest.fixture(scope="module")
def sheet(study):
    return study.factor("book_yield")


@pytest.fixture
def root(small, tmp_path):
    return shutil.copytree(small.snapshot.root, tmp_path / "data", ignore=shutil.ignore_patterns("dagster"))


def with_next_returns(study, *columns):
    """Rows of the panel, each with the return of the month after, which `month` then names."""
    panel = study.table("factor_panel", columns=["month", "ticker", *columns])
    returns = study.table("monthly_returns", columns=["month", "ticker", "total_return"])
    return panel.assign(month=panel["month"] + pd.DateOffset(months=1)).merge(returns).dropna()


def monthly_spearman(rows, one, other):
    return rows.groupby("month").apply(lambda month: month[one].corr(month[other], method="spearman"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mom_12_1", "earnings_surprise"])
def test_it_equals_alphalens(study, name):
    from alphalens import performance, utils

    def wide(table, column):
        rows = study.table(table, columns=["month", "ticker", column])
        return rows.assign(month=rows["month"] + pd.offsets.MonthEnd()).pivot(index="month", columns="ticker")[column]

    prices, values = (
        (1 + wide("monthly_returns", "total_return")).cumprod(),
        wide("factor_panel", name).stack().dropna(),
    )
    data = utils.get_clean_factor_and_forward_returns(values, prices, periods=(1,), filter_zscore=None, max_loss=1)
    ours = study.factor(name)
    quantiles = ours.monthly_quantiles.set_index("quantile")

    def same(found, theirs):
        assert len(theirs.dropna()) > 12
        assert found.dropna().to_numpy() == pytest.approx(theirs.dropna().to_numpy().ravel())

    same(ours.monthly["rank_ic"], performance.factor_information_coefficient(data))
    same(ours.monthly["autocorrelation"], performance.factor_rank_autocorrelation(data))
    means = performance.mean_return_by_quantile(data, by_date=True, demeaned=False)[0]
    for number in range(1, 6):
        same(quantiles.loc[str(number), "mean_return"], means.loc[number])
        same(quantiles.loc[str(number), "new_names"], performance.quantile_turnover(data["factor_quantile"], number))
    same(quantiles.loc["top less bottom", "mean_return"], means.loc[5] - means.loc[1])


def test_the_table_controls_false_discoveries_as_statsmodels_does(study):
    import statsmodels.api as sm
    from statsmodels.stats.multitest import multipletests

    table, panel = study.factor().summary.set_index("factor"), study.table("factor_panel")
    varies = panel.groupby("month")[list(study.snapshot.factors)].nunique().max() > 1
    assert set(table.index) == set(varies.index[varies])
    ics = monthly_spearman(with_next_returns(study, "roe"), "roe", "total_return")
    errors = {"maxlags": int(4 * (len(ics) / 100) ** (2 / 9)), "use_correction": True}
    fit = sm.OLS(ics.to_numpy(), np.ones(len(ics))).fit(cov_type="HAC", cov_kwds=errors, use_t=True)
    assert table.loc["roe", ["rank_ic", "t", "p_value"]].tolist() == pytest.approx(
        [fit.params[0], fit.tvalues[0], fit.pvalues[0]]
    )
    tested = table.dropna(subset="p_value")
    rejected, q, *_ = multipletests(tested["p_value"], 0.05, "fdr_bh")
    assert len(tested) > 20 and tested["q_value"].to_numpy() == pytest.approx(q)
    assert tested["discovery"].tolist() == rejected.tolist()


def test_coverage_correlations_and_what_it_adds_agree_with_pandas(study, sheet):
    panel = study.table("factor_panel")
    covered = panel["book_yield"].notna().groupby(panel["month"]).mean()
    assert sheet.monthly["coverage"].to_numpy() == pytest.approx(covered.to_numpy()[:-1])

    found = sheet.correlations.set_index(["kind", "other"])["correlation"]
    styles = panel.merge(study.table("risk_model", columns=["month", "ticker", "momentum"]))
    for key in (("factor", "earnings_surprise"), ("style", "momentum")):
        rows = styles if key[0] == "style" else panel
        assert found[key] == pytest.approx(monthly_spearman(rows, "book_yield", key[1]).mean())

    def added(month):
        ranks = month[["book_yield", "score", "total_return"]].rank()
        line = np.polyfit(ranks["score"], ranks["book_yield"], 1)
        return (ranks["book_yield"] - np.polyval(line, ranks["score"])).corr(ranks["total_return"])

    scores = study.scores().assign(month=lambda rows: rows["month"] + pd.DateOffset(months=1))
    expected = with_next_returns(study, "book_yield").merge(scores).groupby("month").apply(added).mean()
    assert sheet.beyond_score.set_index("measure").loc["added_ic", "rank_ic"] == pytest.approx(expected)


def test_net_returns_pay_the_costs_on_either_side(study, sheet):
    flat = {"spread_bps": 100, "impact": 0, "borrow_bps": 0}
    dear = study.scenario(costs=flat).factor("book_yield").quantiles.set_index("quantile")
    assert (dear["gross_return"] - dear["net_return"]).to_numpy() == pytest.approx(12 * 0.01 * dear["turnover"])
    assert dear["gross_return"].to_numpy() == pytest.approx(sheet.quantiles["gross_return"])
    # A name is bought at the first close of the month in which it earns, so the first month has no first day.
    rows = with_next_returns(study, "book_yield")
    first = rows[rows["month"] == rows["month"].min()].merge(study.table("monthly_returns"))
    top = first[pd.qcut(first["book_yield"], 5, labels=False) == 4]
    found = sheet.monthly_quantiles.query("quantile == '5'")["gross_return"].iloc[0]
    assert found == pytest.approx(top["rest_return"].mean())


def test_a_hold_out_hides_its_returns_even_before_it_is_run(study, small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gbm.toml").write_text('[evaluation]\nholdout = "2021-06"\n')
    ics = monthly_spearman(with_next_returns(study, "roe"), "roe", "total_return")[:"2021-05"]
    row = csv_of("factor", "roe", "--data-dir", small.snapshot.root).iloc[0]
    assert (row["months"], row["rank_ic"]) == pytest.approx((len(ics), ics.mean()))
    assert study.scenario(last="2021-05").factor("roe").summary["rank_ic"][0] == pytest.approx(ics.mean())
    assert "from 2021-06 on are held out" in invoke("factor", "--data-dir", small.snapshot.root).stdout


def test_the_sheet_has_every_part_in_the_terminal_and_in_a_notebook(small, sheet):
    printed = invoke("factor", "book_yield", "--data-dir", small.snapshot.root).stdout
    for part in ("Synthetic", "by year", "by size", "by quantile", "Decay", "Risk styles", "adds to the ensemble"):
        assert part in printed and part in sheet._repr_html_()
    assert {"ic_rolling", "quantiles", "spread_growth", "decay", "coverage"} <= set(sheet.figures())


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda study: study.factor("mom_12_2"), "did you mean 'mom_12_"),
        (lambda study: study.factor("vixcls_level"), "same for every stock"),
        (lambda study: study.factor("roe", quantiles=1), "from 2 to 20"),
        (lambda study: study.factor(3), "not int"),
        (lambda study: study.factor(lambda window: 0), "give it one"),
        (lambda study: study.scenario("2030-01", "2030-05").factor("roe"), "no month can be judged"),
    ],
)
def test_a_mistake_is_named(study, ask, words):
    with pytest.raises(GbmError, match=words):
        ask(study)


@pytest.mark.slow
def test_before_any_run_it_fits_nothing_and_agrees_with_a_run_that_uses_the_set(small_source, tmp_path):
    given = "--source", small_source, "--data-dir", tmp_path / "data"
    found = csv_of("factor", "illiquidity", "mom_12_1", *given).set_index("factor")
    assert not {"active.json", "trials"} & {path.name for path in (tmp_path / "data").iterdir()}
    assert not (tmp_path / "data/objects/fits").exists()
    assert "ensemble has no scores" in invoke("factor", "illiquidity", *given).stdout
    run = published(small_source, tmp_path / "data", features={"sets": ["core", "extras"]})
    expected = monthly_spearman(with_next_returns(run, "illiquidity"), "illiquidity", "total_return").mean()
    assert found.loc["illiquidity", "rank_ic"] == pytest.approx(expected)


@pytest.mark.slow
def test_an_own_factor_is_judged_as_its_file_stands_and_leaves_the_run_alone(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, trials = (root / "active.json").read_bytes(), gbm_pipeline.open(root).trials
    (tmp_path / "mine.py").write_text(UP_DAYS.replace("SIGN", ""))
    ic = csv_of("factor", "mine.py:up_days")["rank_ic"][0]
    (tmp_path / "mine.py").write_text(UP_DAYS.replace("SIGN", "-"))
    (tmp_path / "gbm.toml").write_text('[features]\nfunctions = ["mine.py:up_days"]\n')
    assert csv_of("factor", "up_days")["rank_ic"][0] == pytest.approx(-ic)
    assert {"up_days", "illiquidity", "roe"} <= set(csv_of("factor", "--all")["factor"])
    (tmp_path / "gbm.toml").unlink()
    csv_of("factor", "roe", "--source", gbm_pipeline.open(root).settings.source, "--set", "costs.spread_bps=40")
    assert (root / "active.json").read_bytes() == before and len(list(root.glob("trials/*/*.json"))) == trials


@pytest.mark.slow
def test_a_frame_that_knows_the_future_is_called_out_and_a_flag_has_two_quantiles(root):
    study = gbm_pipeline.open(root)
    returns = study.table("monthly_returns")
    early = returns["month"] - pd.Timedelta(days=10)
    frame = pd.DataFrame({"ticker": returns["ticker"], "date": early, "rose": (returns["total_return"] > 0) * 1.0})
    sheet = study.factor(frame)
    assert "rose seems to know the future" in sheet._repr_html_()
    assert sheet.monthly_quantiles.query("quantile == 'top less bottom'")["mean_return"].min() > 0


@pytest.mark.slow
def test_a_new_factor_is_refused_once_the_prices_are_no_longer_the_runs(source_copy, tmp_path):
    published(source_copy, tmp_path / "data")
    study = gbm_pipeline.open(tmp_path / "data")
    edit_prices(source_copy, lambda prices: prices[prices["ticker"] != prices["ticker"][0]])
    assert study.factor("roe").names == ["roe"]
    with pytest.raises(GbmError, match="prices have changed"):
        study.factor("illiquidity")
