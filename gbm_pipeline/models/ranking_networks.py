"""RankNet, ListNet and ListMLE: the network of `mlp`, fitted by PyTorch to the order of names within a month.

Each loss takes scores and labels as lists by names. Scoring and SHAP are `Mlp`'s, and need no PyTorch.
"""

from abc import abstractmethod
from typing import Any

import numpy as np

from gbm_pipeline.models.data import NEUTRAL, TrainingSet
from gbm_pipeline.models.learner import FitOptions
from gbm_pipeline.models.mlp import HIDDEN, INPUT_SCALE, Mlp

STEPS = 100
LISTS_A_STEP = 32
LIST_NAMES = 32
"""Short lists keep a fit's cost the same on any market. A whole month of 1,000 names has half a million pairs."""
RATE = 0.02
WEIGHT_DECAY = 0.002
Tensor = Any


def draw_lists(month_sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Row numbers, as steps by lists by names. A list is of one month: a name from each of its equal runs of rows."""
    names = min(LIST_NAMES, int(np.median(month_sizes)))
    months = rng.choice(np.flatnonzero(month_sizes >= names), (STEPS, LISTS_A_STEP, 1))
    starts = month_sizes.cumsum() - month_sizes
    edges = starts[months] + month_sizes[months] * np.arange(names + 1) // names
    return rng.integers(edges[..., :-1], edges[..., 1:])


class RankingNetwork(Mlp):
    @staticmethod
    @abstractmethod
    def loss(scores: Tensor, labels: Tensor) -> Tensor: ...

    @classmethod
    def fit(cls, data: TrainingSet, rows: slice, options: FitOptions) -> tuple[bytes, np.ndarray]:
        import torch

        # One thread keeps sums in one order. PyTorch's own generator is shared by all threads, so it is not used.
        torch.set_num_threads(1)
        # On a wider scale than percentiles, ListNet's softmax would favour volatile names, which come first most often.
        rng, values, labels = np.random.default_rng(options.seed), data.values[rows], data.percentile[rows]
        initial = rng.normal(0, len(data.names) ** -0.5, (len(data.names), HIDDEN)), np.zeros(HIDDEN), np.zeros(HIDDEN)
        weights: list[Tensor] = [torch.tensor(each, dtype=torch.float32, requires_grad=True) for each in initial]
        inner, bias, outer = weights
        optimiser = torch.optim.Adam(weights, RATE, weight_decay=WEIGHT_DECAY, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, STEPS)
        for lists in draw_lists(data.group_sizes(rows), rng):
            inputs = torch.tensor((values[lists] - NEUTRAL) * INPUT_SCALE)
            optimiser.zero_grad()
            cls.loss((inputs @ inner + bias).relu() @ outer, torch.tensor(labels[lists])).backward()
            optimiser.step()
            schedule.step()
        # No loss here changes when every score rises alike, so there is no base value to learn.
        inner, bias, outer = (each.detach().double().numpy() for each in weights)
        return cls.save(data.names, values, inner, bias, outer, base=0.0)


class RankNet(RankingNetwork):
    @staticmethod
    def loss(scores: Tensor, labels: Tensor) -> Tensor:
        """The mean of -log sigmoid(the better name's score less the worse one's), over pairs whose labels differ."""
        import torch

        is_better = (labels[:, :, None] > labels[:, None, :]).float()
        surprise = -torch.nn.functional.logsigmoid(scores[:, :, None] - scores[:, None, :])
        return (is_better * surprise).sum() / is_better.sum().clamp(min=1)


class ListNet(RankingNetwork):
    @staticmethod
    def loss(scores: Tensor, labels: Tensor) -> Tensor:
        """The cross-entropy between the labels' and the scores' softmax: each name's chance of coming first."""
        return -(labels.softmax(1) * scores.log_softmax(1)).sum(1).mean()


class ListMle(RankingNetwork):
    @staticmethod
    def loss(scores: Tensor, labels: Tensor) -> Tensor:
        """Per name, -log of the chance that softmax draws without replacement come out in the labels' order."""
        worst_first = scores.gather(1, labels.argsort(dim=1, stable=True))
        return (worst_first.logcumsumexp(1) - worst_first).mean()
