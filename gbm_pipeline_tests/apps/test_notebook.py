import shutil
import subprocess
import sys

import pandas as pd
import pytest

import gbm_pipeline
from gbm_pipeline.config.loading import changed
from gbm_pipeline.errors import GbmError
from gbm_pipeline.report.tabs import TABS
from gbm_pipeline.results.profiles import cost_sensitivity
from gbm_pipeline_tests.support import ROOT, build_quickly


@pytest.fixture(scope="module")
def study(small):
    return gbm_pipeline.open(small.snapshot.root)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, gbm_pipeline; sys.exit(bool({'pandas', 'numpy', 'plotly', 'dagster'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_every_figure_passes_plotlys_validation_and_says_it_is_synthetic(study):
    figures = {name: figure for tab in TABS for name, figure in study.figures(tab.name).items()}
    figures |= study.stock_figures(study.picks()["ticker"][0])
    assert {"net_growth", "shap_rolling", "decile_returns", "ic_heat_map", "decay", "waterfall", "price"} <= set(
        figures
    )
    assert all("synthetic" in figure.layout.title.text for figure in figures.values())
    assert figures["net_growth"].data[0].y[-1] == pytest.approx((1 + study.monthly()["net_return"]).prod())


def test_a_scenario_equals_a_real_run_under_those_settings(study, small, tmp_path):
    changes = {"portfolio": {"side": "long_only", "top_n": 7, "exit_band": 2}, "costs": {"spread_bps": 35, "impact": 1}}
    root = shutil.copytree(small.snapshot.root, tmp_path / "data")
    real, _ = build_quickly(changed(small.settings, {"data_dir": root, **changes}))
    scenario = study.scenario(**changes)
    pd.testing.assert_frame_equal(scenario.monthly("ridge"), real.monthly("ridge"))
    assert scenario.baselines().keys() == real.baselines().keys()
    for name, rows in real.baselines().items():
        pd.testing.assert_frame_equal(scenario.baselines()[name], rows.reset_index(drop=True))
    assert scenario.summary().active == real.summary().active
    assert "not run" in scenario.limits()[-1]


def test_dates_narrow_every_statistic(study):
    narrow, rows = study.scenario("2021-02", "2021-07"), study.monthly().set_index("month").loc["2021-02":"2021-07"]
    assert narrow.summary().months == 6
    assert narrow.summary().signal.rank_ic.value == pytest.approx(rows["rank_ic"].mean())
    assert set(narrow.ic_breakdown().query("by == 'size'")["months"]) == {6}
    assert narrow.picks()["month"].max() == pd.Timestamp("2021-07")


def test_cost_sensitivity_agrees_with_the_ledger(study):
    fixed = {"method": "quantiles"}  # An optimised book would trade less at a higher cost.
    expected = study.scenario(portfolio=fixed, costs={"spread_bps": 60}).summary().net
    row = cost_sensitivity(study.scenario(portfolio=fixed).monthly(), [60]).iloc[0]
    assert (row["net_return"], row["sharpe"]) == pytest.approx((expected.mean_return.value, expected.sharpe.value))


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda study: study.scenario("2021-07", "2021-02"), "swap them"),
        (lambda study: study.scenario("July"), "YYYY-MM"),
        (lambda study: study.scenario("1990-01", "1990-05").scores(), "no scores in those months"),
        (lambda study: study.scenario(costs={"spread": 5}), "costs.spread_bps"),
        (lambda study: study.scenario(portfolio={"gates": [{"series": "NOPE", "above": 1}]}), "NOPE"),
        (lambda study: study.figures("shapp"), "did you mean 'shap'"),
        (lambda study: study.history("NOPE"), "unknown ticker"),
        (lambda study: gbm_pipeline.open(study.snapshot.root / "nothing"), "gbm run"),
    ],
)
def test_a_mistake_is_named(study, ask, words):
    with pytest.raises(GbmError, match=words):
        ask(study)


@pytest.mark.slow
def test_alphalens_takes_the_scores_as_given_and_finds_the_same_ic(study):
    import alphalens

    data = alphalens.utils.get_clean_factor_and_forward_returns(*study.alphalens(), periods=(1,), filter_zscore=None)
    theirs = alphalens.performance.factor_information_coefficient(data).iloc[:, 0].dropna()
    assert theirs.to_numpy() == pytest.approx(study.monthly()["rank_ic"].to_numpy())
