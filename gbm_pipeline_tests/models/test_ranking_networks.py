"""The networks' losses against their formulas. test_learners.py checks that each learns, and that its SHAP adds up."""

import sys
from itertools import permutations
from math import exp, log

import numpy as np
import pytest

from gbm_pipeline.assets.run import run
from gbm_pipeline.errors import GbmError
from gbm_pipeline.models.catalogue import MODELS
from gbm_pipeline.models.ranking_networks import draw_lists
from gbm_pipeline_tests.support import assert_same_tables, build_quickly, settings_for

SCORES = [[0.3, -1.2, 2.0, 0.1], [1.0, 0.5, -0.5, 4.0]]
LABELS = [[1.5, 0.2, -0.7, 0.9], [-1.0, 2.0, 0.4, 0.3]]


def loss(model, scores=SCORES, labels=LABELS):
    torch = pytest.importorskip("torch")
    return float(MODELS[model].learner.loss(torch.tensor(scores), torch.tensor(labels)))


def test_ranknet_is_the_logistic_loss_of_the_ordered_pairs():
    tied = [LABELS[0], [1.0, 1.0, 0.0, 2.0]]
    pairs = [
        log(1 + exp(scores[worse] - scores[better]))
        for scores, labels in zip(SCORES, tied, strict=True)
        for better, worse in permutations(range(4), 2)
        if labels[better] > labels[worse]
    ]
    assert len(pairs) == 11 and loss("ranknet", labels=tied) == pytest.approx(np.mean(pairs))
    assert loss("ranknet", labels=[[0.0] * 4] * 2) == 0


def test_listnet_is_the_cross_entropy_of_coming_first():
    wanted, given = (np.exp(each) / np.exp(each).sum(1, keepdims=True) for each in (LABELS, SCORES))
    assert loss("listnet") == pytest.approx(-(wanted * np.log(given)).sum() / 2)


def test_listmle_is_the_plackett_luce_likelihood_of_the_true_order():
    chance = 1.0
    for best_first in ([0.3, 0.1, -1.2, 2.0], [0.5, -0.5, 4.0, 1.0]):
        for place, score in enumerate(best_first):
            chance *= exp(score) / sum(map(exp, best_first[place:]))
    assert loss("listmle") == pytest.approx(-log(chance) / 8)


@pytest.mark.parametrize("sizes", [[500, 3, 41, 77], [5, 6, 1, 5]])
def test_a_list_holds_different_names_of_one_month(sizes):
    lists = draw_lists(np.array(sizes), np.random.default_rng(0))
    month = np.repeat(np.arange(4), sizes)
    assert (np.ptp(month[lists], axis=-1) == 0).all() and (np.diff(lists) > 0).all()
    assert len(np.unique(lists)) == sum(sizes) - min(sizes)


@pytest.mark.slow
def test_books_and_shap_are_the_same_for_any_worker_count_and_any_last_month(small_source, tmp_path):
    pytest.importorskip("torch")
    models = ["ranknet", "listnet", "listmle"]
    short, long = (
        build_quickly(settings_for(small_source, tmp_path / end, models=models, end=end, compute={"workers": n}))[0]
        for end, n in (("2020-11", 1), ("2021-01", 3))
    )
    assert all(len(short.table("holdings", model)) for model in models)
    assert_same_tables(short, long, "2020-11", ["oos_predictions", "shap_values", "holdings"])


def test_without_torch_the_run_stops_at_once_and_says_what_to_install(small_source, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(GbmError, match=r"^the model listnet needs torch: pip install 'gbm-pipeline\[torch\]'$"):
        run(settings_for(small_source, tmp_path, models=["mix"], blends={"mix": {"models": "ridge,listnet"}}))
    assert not (tmp_path / "objects").exists()
