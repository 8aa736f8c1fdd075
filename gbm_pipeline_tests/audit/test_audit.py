"""Each leak test passes on a clean run and fails on a planted leak."""

from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from gbm_pipeline.assets import sources
from gbm_pipeline.assets.graph import asset_graph
from gbm_pipeline.engine.needs import SameMonth, Wanted
from gbm_pipeline.engine.stored_months import Months, partitions_of
from gbm_pipeline.models.data import TrainingSet
from gbm_pipeline.results.audit import audit
from gbm_pipeline.results.audit.permutation import permutation
from gbm_pipeline.results.audit.quick import too_good_to_be_true
from gbm_pipeline.results.audit.truncation import truncation
from gbm_pipeline_tests.support import build_quickly, gbm, settings_for


@pytest.fixture
def run(small_source, tmp_path):
    def with_settings(**sections):
        return build_quickly(settings_for(small_source, tmp_path / "data", **{"models": ["ridge"], **sections}))[0]

    return with_settings


def test_a_clean_run_passes(small):
    findings = list(audit(small, asset_graph(), samples=1, permutations=19))
    assert [finding.status for finding in findings] == ["pass"] * 5, findings
    assert sum(detail.startswith("Fold") for detail in findings[3].details) == 4


def test_truncation_catches_fundamentals_dated_by_period_end(run, monkeypatch):
    place = sources._by_month_known

    def by_period_end(context, table, column, wanted):
        if column == "filed":
            table = table.set_column(table.schema.get_field_index("filed"), "filed", table["end"].cast(pa.date32()))
        return place(context, table, column, wanted)

    monkeypatch.setattr(sources, "_by_month_known", by_period_end)
    assert truncation(run(), asset_graph(), 2).status == "fail"


@pytest.mark.slow
def test_truncation_catches_scaling_over_the_whole_sample(run, monkeypatch):
    def normalised_panel(wanted: Wanted, raw: Annotated[Months, SameMonth("factor_panel")]):
        rows = raw.read()
        ranks = rows.select_dtypes(float).rank(pct=True)
        return partitions_of([rows.assign(**ranks)], wanted)

    monkeypatch.setitem(
        asset_graph(), "normalised_panel", replace(asset_graph()["normalised_panel"], compute=normalised_panel)
    )
    assert truncation(run(), asset_graph(), 2).status == "fail"


@pytest.mark.parametrize("model", ["lightgbm", "ridge"])
def test_permutation_catches_the_scored_month_inside_the_training_set(run, monkeypatch, model):
    results, known = run(models=[model]), TrainingSet.known_months
    assert permutation(results).status == "pass"
    monkeypatch.setattr(TrainingSet, "known_months", lambda self, month, window=None: known(self, month + 1, window))
    assert permutation(results).status == "fail"


@pytest.mark.parametrize("by_absence", [False, True])
@pytest.mark.slow
def test_too_good_catches_a_feature_that_knows_next_months_return(run, small, tmp_path, by_absence):
    earned = small.table("monthly_returns")
    leak = pd.DataFrame({"ticker": earned["ticker"], "date": earned["month"] - pd.Timedelta(days=10)})
    leak["tip"] = np.random.default_rng(0).normal(size=len(leak)) if by_absence else earned["total_return"]
    leak[(earned["total_return"] > -0.08) | (not by_absence)].to_csv(tmp_path / "tips.csv", index=False)
    finding = too_good_to_be_true(run(features={"tables": [{"path": tmp_path / "tips.csv", "expiry_days": 20}]}))
    assert finding.status == "fail"
    assert finding.details[0].startswith("Names that lack tip" if by_absence else "tip has a mean rank IC of +1.00")

    if not by_absence:
        flags = ["--source", small.settings.source, "--data-dir", tmp_path / "data", "--model", "ridge"]
        done = gbm(
            "audit", *flags, "--samples", 1, "--set", f"features.tables=[{{path='{tmp_path}/tips.csv'}}]", check=False
        )
        assert done.returncode == 1 and "FAIL  Too good to be true" in done.stdout


@pytest.mark.slow
def test_the_audit_passes_on_real_data_and_names_its_survivorship(sp500):
    findings = list(audit(sp500, asset_graph(), samples=2, permutations=19))
    assert [finding.status for finding in findings] == ["pass"] * 5, findings
    assert len(findings[-1].details) == 3
