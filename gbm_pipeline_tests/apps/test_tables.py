import pytest

import gbm_pipeline
from gbm_pipeline.errors import GbmError


@pytest.mark.parametrize("first", ["2021-01", "2021-1", "2021-01-01"])
def test_months_are_parsed(small, first):
    assert small.table("portfolio_report", "ridge", first, "2021/3")["month"].dt.month.tolist() == [1, 2, 3]


def test_a_baseline_is_a_model_of_its_table(small):
    rows = small.table("baseline_report", "momentum", columns=["net_return"])
    assert rows.to_dict("list") == {"net_return": small.baselines()["momentum"]["net_return"].tolist()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("factor_panel", None, "junk"), "not a month"),
        (("factor_panel", "ridge"), "the same for every model"),
        (("baseline_report", "ridge"), "it has composite"),
    ],
)
def test_a_mistake_is_refused(small, arguments, message):
    with pytest.raises(GbmError, match=message):
        small.table(*arguments)


def test_open_expands_the_home_folder(small, monkeypatch):
    monkeypatch.setenv("HOME", str(small.snapshot.root.parent))
    assert gbm_pipeline.open(f"~/{small.snapshot.root.name}").snapshot.root == small.snapshot.root
