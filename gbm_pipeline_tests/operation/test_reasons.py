import pytest

from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.common import months
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.errors import GbmError
from gbm_pipeline.portfolio import verdict
from gbm_pipeline.results.audit.quick import stability
from gbm_pipeline.results.cautions import about_book
from gbm_pipeline.results.picks import picks
from gbm_pipeline_tests.operation.helpers import LAST, quick_settings
from gbm_pipeline_tests.support import build_quickly


@pytest.fixture
def build(tiny_source, data_dir):
    return lambda **sections: build_quickly(quick_settings(tiny_source, data_dir, **sections))[0]


def test_equal_scores_and_a_shut_gate_are_put_in_words(build, undisturbed, monkeypatch):
    monkeypatch.setattr(verdict, "FEWEST_MONTHS", 3)
    shut = {"gates": [{"series": "VIXCLS", "above": 0, "exposure": 0}]}
    results = build(features={"sets": "macro"}, portfolio=shut)
    finding = stability(results)
    said = " ".join([*results.verdict().reasons, *finding.details])
    assert "nan" not in said and "same score" in said and finding.summary == "No fold has a rank IC."
    assert "tie-break" in about_book(results, None, LAST)[0] and not about_book(undisturbed, None, LAST)


def test_stability_counts_the_folds_it_has(undisturbed):
    assert stability(undisturbed).summary.endswith("of 2 folds.")


def test_a_hold_out_or_an_inception_is_named_as_the_cause(build):
    with pytest.raises(GbmError, match=r"evaluation\.holdout = 2020-01 hides every month"):
        build(evaluation={"holdout": "2020-01"}).monthly()
    with pytest.raises(GbmError, match=r"before portfolio\.inception = 2021-09"):
        picks(build(portfolio={"inception": "2021-09"}), month="2021-07")


def test_an_asset_is_not_its_own_reason_for_being_stale(tiny_source, data_dir):
    def why():
        return open_catalog(quick_settings(tiny_source, data_dir)).why_not_fresh(Node("oos_predictions", "ridge"), LAST)

    next((data_dir / "manifests/normalised_panel").glob(f"*/{months.shift(LAST, -1)}.json")).unlink()
    assert why() == "stale: normalised_panel is not up to date"
    next((data_dir / "manifests/fits").glob(f"*/{LAST}.json")).unlink()
    assert why() == "stale: fits (ridge) is missing"
